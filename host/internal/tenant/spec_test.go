package tenant_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/tenant"
	"github.com/slipway/slipway/host/internal/tenant/opening"
	"github.com/slipway/slipway/internal/hetznersim"
	"github.com/slipway/slipway/internal/sshsim"
)

func chart(keys string) string {
	return "addons = [{name = 'g', charts = [{name = 'web', " + keys + "}]}]"
}

func TestSpecsThatAreRefused(t *testing.T) {
	file, unlisted := plant(t, filepath.Join(t.TempDir(), "theirs"), canary), newTap(t, httptest.NewServer, nil)
	const aFile, anEndpoint, aSetting, aPlugin = "FileNotAllowed", "EndpointNotAllowed", "SettingNotAllowed", "PluginNotAllowed"
	const server = "control_plane.hosts = [{name = 'a', address = '192.0.2.1'}]\n"
	const hosted = "ccm.placement = 'hosted'\n"
	for _, c := range []struct{ provider, text, key, reason string }{
		{"hetzner", "cloud.token_file = 'FILE'", "cloud.token_file", aFile},
		{"hetzner", "cloud.token_file = '../token'", "cloud.token_file", aFile},
		{"hetzner", "cloud.token_file = '~/token'", "cloud.token_file", aFile},
		{"hetzner", "node.files = [{path = '/etc/a', source = 'FILE'}]", "node.files[0].source", aFile},
		{"hetzner", "node.trusted_cas = ['FILE']", "node.trusted_cas[0]", aFile},
		{"hetzner", "node.ssh_keys = ['FILE.pub']", "node.ssh_keys[0]", aFile},
		{"hetzner", "assets.bundle = 'bundle'", "assets.bundle", aFile},
		{"hetzner", chart("chart = 'FILE'"), "addons[0].charts[0].chart", aFile},
		{"hetzner", chart("chart = 'oci://r.invalid/web', values_files = ['FILE']"), "addons[0].charts[0].values_files[0]", aFile},
		{"hetzner", "addons = [{name = 'g', manifests = [{name = 'm', files = ['.']}]}]", "addons[0].manifests[0].files[0]", aFile},
		{"baremetal", server + "ssh.key = 'FILE'", "ssh.key", aFile},
		{"baremetal", server + "ssh.known_hosts = ['FILE']", "ssh.known_hosts[0]", aFile},

		{"hetzner", "endpoints.api = 'URL'", "endpoints.api", anEndpoint},
		{"hetzner", "assets.mirror = 'URL'", "assets.mirror", anEndpoint},
		{"hetzner", chart("chart = 'web', repo = 'URL'"), "addons[0].charts[0].repo", anEndpoint},
		{"hetzner", chart("chart = 'oci://HOST/web'"), "addons[0].charts[0].chart", anEndpoint},
		{"baremetal", "control_plane.hosts = [{name = 'a', address = '127.0.0.1', port = PORT}]", "control_plane.hosts", anEndpoint},
		{"baremetal", server + "network.bastion = {address = 'localhost', port = PORT}", "network.bastion", anEndpoint},
		{"baremetal", server + "api.address = 'localhost:PORT'", "api.address", anEndpoint},

		{"hetzner", "state = 'folder'", "state", aSetting},
		{"hetzner", hosted + "ccm.hosted.namespace = 'theirs'", "ccm.hosted.namespace", aSetting},
		{"hetzner", hosted + "ccm.hosted.kubeconfig = 'FILE'", "ccm.hosted.kubeconfig", aSetting},
		{"hetzner", hosted + "ccm.hosted.agent_image = 'r.invalid/mine'", "ccm.hosted.agent_image", aSetting},
		{"hetzner", hosted + "ccm.hosted.konnectivity = false", "ccm.hosted.konnectivity", aSetting},
		{"hetzner", hosted + "ccm.image = 'r.invalid/mine'", "ccm.image", aSetting},

		{"local", "", "provider", aPlugin},
		{"aws", "", "provider", aPlugin},
		{file, "", "provider", aPlugin},
		{"oci://" + unlisted.Listener.Addr().String() + "/plugin:1", "", "provider", aPlugin},
	} {
		t.Run(c.key, func(t *testing.T) {
			at := unlisted.Listener.Addr().(*net.TCPAddr)
			given := newTenant(t, c.provider, strings.NewReplacer("FILE", file, "URL", unlisted.URL, "HOST", at.String(), "PORT", fmt.Sprint(at.Port)).Replace(c.text), nil)
			given.Policy.Plugins = []string{"hetzner", "baremetal", "local"}
			given.Management, given.Namespace, given.AgentImage = new(rest.Config), "ours", "r.invalid/slipway"
			_, err := opening.Open(t.Context(), given, host.Options{})
			refused(t, err, c.reason)
			refusal, _ := errors.AsType[*tenant.Refusal](err)
			if refusal == nil || refusal.Key != c.key || !slices.ContainsFunc(host.ProblemsOf(err), func(p host.Problem) bool { return p.Key == c.key && p.Mend == refusal.Mend }) {
				t.Errorf("got %#v in: %v", refusal, err)
			}
		})
	}
	unlisted.untouched(t)
}

func TestThePluginsOwnEndpointsNeedNoEntry(t *testing.T) {
	for _, provider := range []string{"hetzner", "aws", "gcp"} {
		open(t, newTenant(t, provider, "", nil)) // which sends nothing
	}
	_, err := opening.Open(t.Context(), newTenant(t, "hetzner", "endpoints.api = 'http://api.hetzner.cloud/v1'", nil), host.Options{})
	refused(t, err, "EndpointNotAllowed")
}

func packedChart(t *testing.T) string {
	const text = "apiVersion: v2\nname: web\nversion: 1.0.0\n"
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	check(t, archive.WriteHeader(&tar.Header{Name: "web/Chart.yaml", Size: int64(len(text)), Mode: 0o644}))
	_, err := archive.Write([]byte(text))
	check(t, errors.Join(err, archive.Close(), zipped.Close()))
	return packed.String()
}

func TestAddOnsComeFromTheSecretAndFromListedPlaces(t *testing.T) {
	cloud, unlisted := newTap(t, httptest.NewServer, hetznersim.New(hetznersim.Options{Token: own})), newTap(t, httptest.NewServer, nil)
	repository := newTap(t, httptest.NewServer, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v2/") {
			w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			http.Redirect(w, r, unlisted.URL, http.StatusFound)
		}
	}))
	registry := repository.Listener.Addr().String()
	secret := keys{
		"HCLOUD_ENDPOINT": cloud.URL + "/v1", "token": own, "web.tgz": packedChart(t), "values.yaml": "a: 1", "PASSWORD": "of the tenant",
		"map.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: m}}", "ca.pem": serverCA,
	}
	planAll := func(text string) (*host.Plan, error) {
		cluster := open(t, newTenant(t, "hetzner", "cloud.token_file = 'token'\nnode.trusted_cas = ['ca.pem']\n"+text, secret, cloud.URL, repository.URL))
		t.Setenv("XDG_CACHE_HOME", t.TempDir())
		return cluster.Plan(t.Context(), host.PlanOptions{})
	}

	planned, err := planAll(`[[addons]]
name = 'g'
charts = [{name = 'web', chart = './web.tgz', values_files = ['values.yaml'], values.password.from_env = 'PASSWORD'}]
manifests = [{name = 'map', files = ['map.yaml']}]`)
	check(t, err)
	if changes := fmt.Sprint(planned.Changes); !strings.Contains(changes, "default/web") || !strings.Contains(changes, "default/map") {
		t.Errorf("the plan has %s", changes)
	}

	t.Setenv("THEIRS", canary)
	if _, err := planAll(chart("chart = 'web.tgz', values.password.from_env = 'THEIRS'")); !strings.Contains(fmt.Sprint(err), "Secret has no key THEIRS") {
		t.Errorf("got %v", err)
	}

	_, err = planAll(chart("chart = 'web', repo = '" + repository.URL + "'"))
	refused(t, err, "EndpointNotAllowed", unlisted.URL)
	unlisted.untouched(t)

	logins := plant(t, filepath.Join(t.TempDir(), "config.json"), fmt.Sprintf(`{"auths": {%q: {"username": "controller", "password": %q}}}`, registry, canary))
	t.Setenv("DOCKER_CONFIG", filepath.Dir(logins))
	t.Setenv("HELM_REGISTRY_CONFIG", logins)
	_, err = planAll(chart("chart = 'oci://"+registry+"/web'") + fmt.Sprintf("\nregistries.%q.plain_http = true", registry))
	if sent := repository.take(); err == nil || !strings.Contains(sent, "/v2/web") || strings.Contains(sent, "Authorization") {
		t.Errorf("the plan gave %v, and sent:\n%s", err, sent)
	}
}

func TestServersAreReachedWithTheSecretsKeysAlone(t *testing.T) {
	hostKey, _ := sshsim.NewKey()
	key, private := sshsim.NewKey()
	block, err := ssh.MarshalPrivateKey(private, "")
	check(t, err)
	root := t.TempDir()
	check(t, os.Chmod(filepath.Dir(root), 0o755)) // the server's commands run as nobody
	server, err := sshsim.Start(root, sshsim.Settings{HostKeys: []ssh.Signer{hostKey}, User: "admin", Authorized: []ssh.PublicKey{key.PublicKey()}})
	check(t, err)
	defer server.Close()
	address := server.Address().String()
	secret := keys{
		"id":    string(pem.EncodeToMemory(block)),
		"right": knownhosts.Line([]string{address}, hostKey.PublicKey()), "wrong": knownhosts.Line([]string{address}, key.PublicKey()),
	}
	cluster := func(text string) *host.Cluster {
		return open(t, newTenant(t, "baremetal", fmt.Sprintf("ssh.user = 'admin'\nssh.unknown_hosts = 'refuse'\ncontrol_plane.hosts = [{name = 'a', address = '127.0.0.1', port = %d}]\n%s",
			server.Address().Port(), text), secret, address))
	}
	cases := map[string]*host.Cluster{
		"there is no key to log in with": cluster("ssh.known_hosts = ['right']"),
		"is not known":                   cluster("ssh.key = 'id'"),
		"wrong:1 has":                    cluster("ssh.key = 'id'\nssh.known_hosts = ['wrong']"),
	}
	sound := cluster("ssh.key = 'id'\nssh.known_hosts = ['right']")
	home := t.TempDir()
	plant(t, filepath.Join(home, ".ssh", "id_ed25519"), secret["id"])
	plant(t, filepath.Join(home, ".ssh", "known_hosts"), secret["right"])
	errDeclined := errors.New("declined")
	look := host.ApplyOptions{ChangeOptions: host.ChangeOptions{Confirm: func(*host.Plan) error { return errDeclined }}}
	if _, err := sound.Apply(t.Context(), look); !errors.Is(err, errDeclined) {
		t.Errorf("got %v", err)
	}
	t.Setenv("HOME", home)
	for want, cluster := range cases {
		if _, err := cluster.Apply(t.Context(), look); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestBackupsGoOnlyToAListedService(t *testing.T) {
	service := newTap(t, httptest.NewServer, nil)
	t.Setenv("AWS_ACCESS_KEY_ID", canary)
	secret := keys{"AWS_ENDPOINT_URL_S3": service.URL, "AWS_ACCESS_KEY_ID": own, "AWS_SECRET_ACCESS_KEY": "secret"}
	from := host.ListBackupsOptions{From: "s3://bucket/prefix"}

	_, err := opening.Open(t.Context(), newTenant(t, "hetzner", "backups = '"+from.From+"'", secret), host.Options{})
	refused(t, err, "EndpointNotAllowed", "backups: "+service.URL)
	_, err = open(t, newTenant(t, "hetzner", "", secret)).ListBackups(t.Context(), from)
	refused(t, err, "EndpointNotAllowed", service.URL)
	service.untouched(t)

	_, err = open(t, newTenant(t, "hetzner", "", secret, service.URL)).ListBackups(t.Context(), from)
	if sent := service.take(); !strings.Contains(sent, own) || strings.Contains(sent, canary) {
		t.Errorf("the list gave %v, and sent:\n%s", err, sent)
	}
}

package tenant_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/internal/azuresim"
	"github.com/slipway/slipway/internal/gcpsim"
	"github.com/slipway/slipway/internal/hetznersim"
	"github.com/slipway/slipway/internal/openstacksim"
	"github.com/slipway/slipway/internal/vspheresim"
)

// The clouds take own. The canary is the controller's credential.
const own, canary = "Own0Credential9Of8The7Tenant", "Canary1Of2The3Controller"

const (
	azureKeys = "endpoints.arm = 'URL'\ncloud.subscription = '" + azuresim.SubscriptionID + "'\ncloud.location = '" + azuresim.Location + "'\n"

	cloudsFile = "clouds: {ours: {region_name: " + openstacksim.Region + ", %s auth: {auth_url: 'URL/identity', application_credential_id: " + openstacksim.ApplicationCredential + "}}}"
	secureFile = "clouds: {ours: {auth: {application_credential_secret: CREDENTIAL}}}"
	kubeconfig = "{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], clusters: [{name: c, cluster: {server: 'URL', %s}}], users: [{name: u, user: {%s}}]}"
)

// filled puts a server's address and a credential in place of URL and CREDENTIAL, where those are not part of a name.
func filled(text, url, credential string) string {
	return strings.NewReplacer("_URL", "_URL", "_CREDENTIAL", "_CREDENTIAL", "URL", url, "CREDENTIAL", credential).Replace(text)
}

func allFilled(url, credential string, sets ...keys) keys {
	all := keys{}
	for _, set := range sets {
		for name, text := range set {
			all[name] = filled(text, url, credential)
		}
	}
	return all
}

// way is one place in which a scheme finds its credential.
type way struct {
	provider, text string
	// cloud is nil for a server that forbids everything.
	cloud func(*testing.T) http.Handler
	tls   bool
	// where leads to the cloud, and login has the credential. A key in lower case is a file.
	where, login keys
	// home has the files in which the CLI finds the credential with no variable.
	home keys
}

func openstack(*testing.T) http.Handler { return openstacksim.New(own) }

var ways = map[string]way{
	"bearer": {
		provider: "hetzner", cloud: func(*testing.T) http.Handler { return hetznersim.New(hetznersim.Options{Token: own}) },
		where: keys{"HCLOUD_ENDPOINT": "URL/v1"}, login: keys{"HCLOUD_TOKEN": "CREDENTIAL\n"},
		home: keys{".config/hcloud/cli.toml": "active_context = 'c'\ncontexts = [{name = 'c', token = 'CREDENTIAL'}]"},
	},
	"aws": {
		provider: "aws",
		where:    keys{"AWS_ENDPOINT_URL": "URL"}, login: keys{"AWS_ACCESS_KEY_ID": "CREDENTIAL", "AWS_SECRET_ACCESS_KEY": "secret"},
		home: keys{".aws/credentials": "[default]\naws_access_key_id = CREDENTIAL\naws_secret_access_key = secret\n"},
	},
	"google": {
		provider: "gcp", cloud: func(*testing.T) http.Handler { return gcpsim.New(own) },
		where: gcpsim.Env("URL"), login: keys{"GOOGLE_APPLICATION_CREDENTIALS": "key.json", "key.json": gcpsim.CredentialsFile("CREDENTIAL", "URL")},
		home: keys{".config/gcloud/application_default_credentials.json": gcpsim.CredentialsFile("CREDENTIAL", "URL")},
	},
	"azure": {
		provider: "azure", text: azureKeys, tls: true, cloud: func(*testing.T) http.Handler { return azuresim.New(own) },
		where: keys{"AZURE_AUTHORITY_HOST": "URL", "AZURE_TENANT_ID": "tenant", "AZURE_CLIENT_ID": azuresim.ClientID}, login: keys{"AZURE_CLIENT_SECRET": "CREDENTIAL"},
	},
	"keystone's variables": {
		provider: "openstack", cloud: openstack,
		where: keys{"OS_AUTH_URL": "URL/identity", "OS_APPLICATION_CREDENTIAL_ID": openstacksim.ApplicationCredential, "OS_REGION_NAME": openstacksim.Region},
		login: keys{"OS_APPLICATION_CREDENTIAL_SECRET": "CREDENTIAL"},
	},
	"clouds.yaml": {
		provider: "openstack", cloud: openstack, tls: true,
		where: keys{"OS_CLOUD": "ours", "clouds.yaml": fmt.Sprintf(cloudsFile, "cacert: ca.pem,")}, login: keys{"secure.yaml": secureFile},
		home: keys{".config/openstack/secure.yaml": secureFile},
	},
	"vsphere": {
		provider: "vsphere",
		text: fmt.Sprintf("api = {address = %q, kube_vip = true}\ncloud = {datacenter = %q, datastore = %q, template = %q, resource_pool = %q, network = %q}\n",
			vspheresim.VirtualAddress, vspheresim.Datacenter, vspheresim.Datastore, vspheresim.Template, vspheresim.Cluster, vspheresim.Network),
		cloud: func(t *testing.T) http.Handler {
			center, err := vspheresim.New(own)
			check(t, err)
			t.Cleanup(center.Close)
			return center
		},
		where: keys{"GOVC_URL": "URL", "GOVC_USERNAME": vspheresim.User}, login: keys{"GOVC_PASSWORD": "password", "password": "CREDENTIAL"},
	},
	"kubeconfig": {
		provider: "kubevirt", text: "network.private = true\n", tls: true,
		login: keys{"KUBECONFIG": "config", "config": fmt.Sprintf(kubeconfig, "certificate-authority: ca.pem", "tokenFile: token"), "token": "CREDENTIAL"},
		home:  keys{".kube/config": fmt.Sprintf(kubeconfig, "", "token: CREDENTIAL")},
	},
}

func TestTheControllersCredentialsReachNoCloud(t *testing.T) {
	for name, w := range ways {
		t.Run(name, func(t *testing.T) {
			start, handler := httptest.NewServer, http.Handler(nil)
			if w.tls {
				start = httptest.NewTLSServer
			}
			if w.cloud != nil {
				handler = w.cloud(t)
			}
			cloud, ca := newTap(t, start, handler), keys{"ca.pem": serverCA}
			text := filled(w.text, cloud.URL, "")
			whole := newTenant(t, w.provider, text, allFilled(cloud.URL, own, w.where, w.login, ca), cloud.URL)
			cluster := open(t, whole) // while the home folder is the one that Go builds plugins with

			home, work := t.TempDir(), t.TempDir()
			t.Setenv("HOME", home)
			t.Setenv("XDG_CONFIG_HOME", "")
			t.Chdir(work)
			for path, content := range allFilled(cloud.URL, canary, w.home) {
				plant(t, filepath.Join(home, path), content)
			}
			for name, value := range allFilled(cloud.URL, canary, w.where, w.login, ca) {
				if name == strings.ToLower(name) {
					plant(t, name, value)
				} else {
					t.Setenv(name, value)
				}
			}

			t.Log("The CLI does find what was planted.")
			theirs, err := host.Open(t.Context(), plant(t, "cluster.toml", string(whole.TOML)), host.Options{})
			check(t, err)
			defer theirs.Close()
			if _, err := theirs.Plan(t.Context(), infra); !strings.Contains(cloud.take(), canary) {
				t.Fatalf("the canary was not sent: %v", err)
			}

			// gophercloud would fail on these.
			t.Setenv("OS_CERT", "canary.pem")
			t.Setenv("OS_INTERFACE", "admin")
			t.Log("A tenant that lacks the login, or only its file, gets none.")
			named := maps.Clone(w.login)
			maps.DeleteFunc(named, func(_, value string) bool { return strings.Contains(value, "CREDENTIAL") })
			for _, login := range []keys{nil, named} {
				err := plan(t, newTenant(t, w.provider, text, allFilled(cloud.URL, "", w.where, login, ca), cloud.URL))
				if sent := cloud.take(); err == nil || strings.Contains(sent+err.Error(), canary) {
					t.Errorf("with %v the plan gave %v, and sent:\n%.1000s", login, err, sent)
				}
			}

			t.Log("A tenant with a login uses that.")
			_, err = cluster.Plan(t.Context(), infra)
			if sent := cloud.take(); strings.Contains(sent, canary) || !strings.Contains(sent, own) || err != nil && w.cloud != nil {
				t.Errorf("the plan gave %v, and sent:\n%.1000s", err, sent)
			}
		})
	}
}

func TestLoginsThatAreRefused(t *testing.T) {
	cloud, unlisted := newTap(t, httptest.NewTLSServer, nil), newTap(t, httptest.NewTLSServer, nil)
	dir := t.TempDir()
	file, ran := plant(t, filepath.Join(dir, "theirs"), canary), filepath.Join(dir, "ran")
	// If a guard failed, these would get what is meant for a metadata service.
	t.Setenv("GCE_METADATA_HOST", unlisted.Listener.Addr().String())
	t.Setenv("IDENTITY_ENDPOINT", unlisted.URL)
	t.Setenv("IDENTITY_HEADER", canary)

	external := fmt.Sprintf(`{"type": "external_account", "audience": "a", "subject_token_type": "t", "token_url": "URL", "credential_source": {"file": %q}}`, file)
	google := func(key string) keys { return keys{"GOOGLE_APPLICATION_CREDENTIALS": "key.json", "key.json": key} }
	kubernetes := func(cluster, user string) keys {
		return keys{"KUBEVIRT_KUBECONFIG": fmt.Sprintf(kubeconfig, cluster, user)}
	}
	clouds := func(more string) keys {
		return keys{"clouds.yaml": fmt.Sprintf(cloudsFile, more), "secure.yaml": secureFile}
	}
	const aFile, anEndpoint, aLogin = "FileNotAllowed", "EndpointNotAllowed", "CredentialNotAllowed"
	for _, c := range []struct {
		way, reason, words string
		secret             keys
	}{
		{"bearer", anEndpoint, "HCLOUD_ENDPOINT", keys{"HCLOUD_ENDPOINT": unlisted.URL}},
		{"aws", anEndpoint, "AWS_ENDPOINT_URL", keys{"AWS_ENDPOINT_URL": unlisted.URL}},
		{"aws", aFile, file, keys{"AWS_CA_BUNDLE": file}},
		{"aws", aLogin, "access key", keys{"AWS_ACCESS_KEY_ID": "", "AWS_WEB_IDENTITY_TOKEN_FILE": file}},
		{"google", aFile, file, keys{"GOOGLE_APPLICATION_CREDENTIALS": file}},
		{"google", aLogin, "metadata", keys{"GOOGLE_APPLICATION_CREDENTIALS": "", "SLIPWAY_GCE_METADATA": "true"}},
		{"google", aLogin, "credential_source", google(external)},
		{"google", aLogin, "credential_source", google(`{"type": "impersonated_service_account", "service_account_impersonation_url": "URL", "source_credentials": ` + external + "}")},
		{"google", anEndpoint, unlisted.URL, google(gcpsim.CredentialsFile(own, unlisted.URL))},
		{"azure", aLogin, "managed identity", keys{"AZURE_CLIENT_SECRET": "", "SLIPWAY_AZURE_METADATA": "true"}},
		{"azure", aFile, file, keys{"AZURE_CLIENT_SECRET": "", "AZURE_FEDERATED_TOKEN_FILE": file}},
		{"azure", aFile, file, keys{"AZURE_CLIENT_SECRET": "", "AZURE_CLIENT_CERTIFICATE_PATH": file}},
		{"azure", anEndpoint, unlisted.URL, keys{"AZURE_AUTHORITY_HOST": unlisted.URL}},
		{"keystone's variables", anEndpoint, unlisted.URL, keys{"OS_AUTH_URL": unlisted.URL}},
		{"clouds.yaml", aFile, file, keys{"OS_CLIENT_CONFIG_FILE": file}},
		{"clouds.yaml", aFile, file, clouds("cacert: '" + file + "',")},
		{"clouds.yaml", aFile, file, clouds("cert: '" + file + "', key: '" + file + "',")},
		{"vsphere", anEndpoint, unlisted.URL, keys{"GOVC_URL": unlisted.URL}},
		{"vsphere", aFile, file, keys{"GOVC_TLS_CA_CERTS": file}},
		{"kubeconfig", aFile, file, keys{"KUBECONFIG": file}},
		{"kubeconfig", aFile, file, kubernetes("", "tokenFile: '"+file+"'")},
		{"kubeconfig", aFile, file, kubernetes("certificate-authority: '"+file+"'", "token: t")},
		{"kubeconfig", aLogin, "exec helper", kubernetes("", "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: touch, args: ['"+ran+"']}")},
		{"kubeconfig", anEndpoint, unlisted.URL, kubernetes("proxy-url: '"+unlisted.URL+"'", "token: t")},
		{"kubeconfig", anEndpoint, "the server of", keys{"config": filled(fmt.Sprintf(kubeconfig, "", "token: t"), unlisted.URL, "")}},
	} {
		t.Run(c.way+" "+c.reason, func(t *testing.T) {
			w := ways[c.way]
			secret := allFilled(cloud.URL, own, w.where, w.login, keys{"ca.pem": serverCA}, c.secret)
			refused(t, plan(t, newTenant(t, w.provider, filled(w.text, cloud.URL, ""), secret, cloud.URL)), c.reason, c.words)
			cloud.untouched(t)
			unlisted.untouched(t)
		})
	}
	if _, err := os.Stat(ran); err == nil {
		t.Error("the helper was run")
	}
}

func TestACatalogLeadsOnlyToWhatIsAllowed(t *testing.T) {
	unlisted, simulator := newTap(t, httptest.NewServer, nil), openstacksim.New(own)
	keystone := newTap(t, httptest.NewServer, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Host = unlisted.Listener.Addr().String() // the simulator makes its catalog of that
		simulator.ServeHTTP(w, r)
	}))
	w := ways["keystone's variables"]
	refused(t, plan(t, newTenant(t, w.provider, "", allFilled(keystone.URL, own, w.where, w.login), keystone.URL)), "EndpointNotAllowed", "the catalog's", unlisted.URL)
	unlisted.untouched(t)
}

package capability

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/slipway/abi"
)

const kubeSecrets = "/api/v1/namespaces/vms/secrets"

func kubeConfig(t *testing.T) Config {
	return schemeConfig(t, abi.Credential{Scheme: abi.SchemeKubeconfig, FileKey: "kubeconfig", ProfileKey: "context"}, abi.CatalogKubernetes)
}

// kubeconfigText has the contexts "infra" and "other". cluster and user are YAML, within braces.
func kubeconfigText(cluster, user string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: infra,
clusters: [{name: c, cluster: {%s}}], users: [{name: u, user: {%s}}, {name: other, user: {token: the-other-token}}],
contexts: [{name: infra, context: {cluster: c, user: u, namespace: vms}}, {name: other, context: {cluster: c, user: other}}]}`, cluster, user)
}

// kubeSet writes a kubeconfig beside the server's ca.pem, and returns that folder.
func kubeSet(t *testing.T, user string, handler http.HandlerFunc) (*Set, string) {
	config := kubeConfig(t)
	server, ca := listenTLS(t, handler)
	t.Setenv("KUBECONFIG", writeFile(t, filepath.Join(filepath.Dir(ca), "config"), kubeconfigText(`certificate-authority: ca.pem, server: "`+server.URL+`"`, user)))
	return newSet(t, config), filepath.Dir(ca)
}

// tellToken shows the token in a form that the host does not mask.
func tellToken(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, strings.ReplaceAll(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), "-", " "))
}

func TestKubeconfigIsFoundInOrder(t *testing.T) {
	config := kubeConfig(t)
	_, _, err := ask(t, newSet(t, config), "observe", "GET", "/version")
	wantUnready(t, err, "tried cloud.kubeconfig in the cluster file, KUBEVIRT_KUBECONFIG, KUBECONFIG and "+os.Getenv("HOME"), "KUBECONFIG")

	server, ca := listenTLS(t, tellToken)
	text := func(token string) string {
		return kubeconfigText(fmt.Sprintf("server: %q, certificate-authority: %q", server.URL, ca), "token: "+token)
	}
	file := func(token string) string { return writeFile(t, filepath.Join(t.TempDir(), "config"), text(token)) }
	want := func(token, namespace string) {
		t.Helper()
		if head, got, err := ask(t, newSet(t, config), "observe", "GET", "/version"); got != token || head.Account != namespace {
			t.Errorf("got %q in %q, %v; want %q", got, head.Account, err, token)
		}
	}
	writeFile(t, filepath.Join(os.Getenv("HOME"), ".kube", "config"), text("at-home"))
	want("at home", "vms")
	t.Setenv("KUBECONFIG", strings.Join([]string{"missing", file("in-list"), file("later")}, string(filepath.ListSeparator)))
	want("in list", "vms")
	for _, value := range []string{file("by-kubevirt"), text("by-kubevirt"), base64.StdEncoding.EncodeToString([]byte(text("by-kubevirt")))} {
		t.Setenv("KUBEVIRT_KUBECONFIG", value)
		want("by kubevirt", "vms")
	}
	config.Cloud["kubeconfig"], config.SecretFiles = jsonText("handle"), map[string]string{"handle": file("by-key")}
	want("by key", "vms")
	config.Cloud["context"] = jsonText("other")
	want("the other token", "default")
	config.Endpoints = map[string]string{"api": listen(t, tellToken)}
	server.Close()
	want("the other token", "default")

	config.Cloud["context"] = jsonText("third")
	_, _, err = ask(t, newSet(t, config), "observe", "GET", "/version")
	wantUnready(t, err, `no context "third", but only ["infra" "other"]`, "cloud.context")
	writeFile(t, config.SecretFiles["handle"], "users: the-lost-token")
	_, _, err = ask(t, newSet(t, config), "observe", "GET", "/version")
	if wantUnready(t, err, "is not a kubeconfig", "kubectl"); strings.Contains(err.Error(), "the-lost-token") {
		t.Error(err)
	}
}

func TestKubeconfigWithACertificateAndAServerName(t *testing.T) {
	config, dir := kubeConfig(t), t.TempDir()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.TLS.ServerName, " ", len(r.TLS.PeerCertificates), " ", r.Header.Get("Impersonate-User"))
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	writeFile(t, filepath.Join(dir, "cert"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	writeFile(t, filepath.Join(dir, "key"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	t.Setenv("KUBECONFIG", writeFile(t, filepath.Join(dir, "config"), kubeconfigText(
		`certificate-authority: cert, tls-server-name: example.com, server: "`+server.URL+`"`, "client-certificate: cert, client-key: key, as: builder")))
	s := newSet(t, config)
	if _, got, err := ask(t, s, "observe", "GET", "/version"); got != "example.com 1 builder" {
		t.Errorf("%q, %v", got, err)
	}

	part, err := s.Secret(t.Context(), abi.SecretRef{Credential: "login", Part: abi.PartKubeconfig})
	must(t, err)
	if strings.Contains(part, "\n") || strings.Contains(part, "other") {
		t.Errorf("the part is %s", part)
	}
	must(t, os.RemoveAll(dir))
	t.Setenv("KUBEVIRT_KUBECONFIG", part)
	if head, got, err := ask(t, newSet(t, config), "observe", "GET", "/version"); got != "example.com 1 builder" || head.Account != "vms" {
		t.Errorf("with the part alone: %q, %v", got, err)
	}
}

func TestKubeconfigWithAProxy(t *testing.T) {
	config := kubeConfig(t)
	direct := listen(t, func(http.ResponseWriter, *http.Request) { t.Error("the proxy was passed by") })
	proxy := listen(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) })
	t.Setenv("KUBEVIRT_KUBECONFIG", kubeconfigText(fmt.Sprintf("server: %q, proxy-url: %q", direct+"/k8s/c-1", proxy), ""))
	for _, method := range []string{"GET", "DELETE"} {
		if _, got, err := ask(t, newSet(t, config), "delete", method, "/api/v1/pods"); got != direct+"/k8s/c-1/api/v1/pods" {
			t.Errorf("%s: %q, %v", method, got, err)
		}
	}
}

func TestKubeconfigWithAHelper(t *testing.T) {
	const user = "exec: {apiVersion: client.authentication.k8s.io/v1, command: ./helper, interactiveMode: Never}"
	helper := func(dir, script string) {
		must(t, os.Chmod(writeFile(t, filepath.Join(dir, "helper"), "#!/bin/sh\n"+script), 0o700))
	}
	var requests atomic.Int32
	s, dir := kubeSet(t, user, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 2 {
			w.WriteHeader(http.StatusUnauthorized)
		}
		tellToken(w, r)
		fmt.Fprint(w, ", ", r.Header.Get("Authorization"))
	})
	helper(dir, `printf x >>"$0.runs"
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "the-token-'$(cat "$0.runs")'"}}'`)
	for _, want := range []string{"x", "xx", "xx"} {
		if _, got, err := ask(t, s, "delete", "DELETE", "/api/v1/pods"); got != "the token "+want+", Bearer [redacted]" {
			t.Errorf("got %q, %v; want %s", got, err, want)
		}
	}
	if _, err := s.Secret(t.Context(), abi.SecretRef{Credential: "login", Part: abi.PartKubeconfig}); !strings.Contains(fmt.Sprint(err), "cannot run") {
		t.Errorf("the part: %v", err)
	}

	s, dir = kubeSet(t, user, tellToken)
	helper(dir, "echo the-bare-token")
	_, _, err := ask(t, s, "observe", "GET", "/version")
	if wantUnready(t, err, "printed no ExecCredential", "kubectl"); strings.Contains(err.Error(), "bare") {
		t.Error(err)
	}
}

func TestKubeconfigPartHoldsATokenFile(t *testing.T) {
	s, dir := kubeSet(t, "tokenFile: token", tellToken)
	writeFile(t, filepath.Join(dir, "token"), "the-file-token\n")
	part, err := s.Secret(t.Context(), abi.SecretRef{Credential: "login", Part: abi.PartKubeconfig})
	must(t, err)
	file, err := clientcmd.Load([]byte(part))
	must(t, err)
	if user := file.AuthInfos["u"]; user.Token != "the-file-token" || strings.Contains(part, dir) || s.secrets.String(user.Token) == user.Token {
		t.Errorf("the part is %s", part)
	}
}

func TestKubernetesRefusesWhatMints(t *testing.T) {
	s, _ := kubeSet(t, "token: the-token", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	const vms = "/apis/subresources.kubevirt.io/v1/namespaces/vms/virtualmachineinstances/vm"
	for _, line := range []string{"GET /apis", "GET /api/v1/namespaces/proxy", "PUT " + vms + "/softreboot", "PATCH /api/v1/namespaces/secrets/services/exec", "DELETE " + kubeSecrets + "/s"} {
		if _, _, err := do(t, s.Begin("create"), line, ""); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
	for line, want := range map[string]string{
		"POST /api/v1/namespaces/vms/serviceaccounts/a/token":          "credential",
		"POST /apis/certificates.k8s.io/v1/certificatesigningrequests": "credential",
		"GET /api/v1/namespaces/vms/pods/p/exec":                       "credential",
		"GET /api/v1/namespaces/vms/pods/p/log":                        "credential",
		"GET /api/v1/nodes/n/proxy/status":                             "credential",
		"GET /api/v1/proxy/nodes/n":                                    "credential",
		"GET " + vms + "/vnc/screenshot":                               "credential",
		"GET /api/v1/watch/secrets":                                    "watch",
		"GET " + kubeSecrets + "?watch=1":                              "watch",
		"GET /logs/kube-apiserver.log":                                 "outside",
		"PATCH " + kubeSecrets + "/s":                                  "use PUT",
	} {
		_, _, err := do(t, s.Begin("create"), line, "")
		wantBreach(t, err, want)
	}
	_, _, err := do(t, s.Begin("create"), "GET /version", "", "impersonate-group", "system:masters")
	wantBreach(t, err, "only the host")
	const token = `"kubernetes.io/service-account-token"`
	for _, body := range []string{`{"type": ` + token + `}`, `{"type": ` + token + `, "Type": "Opaque"}`, `{"type": ` + token + `, "type": "Opaque"}`, "type: " + token} {
		_, _, err := do(t, s.Begin("create"), "POST "+kubeSecrets, body)
		wantBreach(t, err, "of the type Opaque")
	}
}

func TestKubernetesSecretsComeWithoutTheirData(t *testing.T) {
	const (
		full = `{"data": {"k": "dg=="}, "metadata": {"generation": 9007199254740993, "managedFields": [{}],
			"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "dg==", "slipway-hash": "1"}}}`
		empty = `{"metadata":{"annotations":{"slipway-hash":"1"},"generation":9007199254740993}}`
	)
	s, _ := kubeSet(t, "token: the-token", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Accept") != "application/json", r.URL.Query().Has("yaml"):
			fmt.Fprint(w, "data: {k: dg==}")
		case r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/secrets"):
			fmt.Fprintf(w, `{"items": [%s, null]}`, full)
		default:
			fmt.Fprint(w, full)
		}
	})
	list := `{"items":[` + empty + `,null]}`
	for line, want := range map[string]string{"GET /api/v1/secrets": list, "GET " + kubeSecrets: list, "GET " + kubeSecrets + "/s/": empty, "DELETE " + kubeSecrets + "/s": empty} {
		if _, got, err := do(t, s.Begin("delete"), line, "", "accept", "application/yaml"); got != want {
			t.Errorf("%s: %s, %v", line, got, err)
		}
	}
	if _, got, err := do(t, s.Begin("create"), "POST "+kubeSecrets, `{"type": "Opaque", "data": {"k": "dg=="}}`); got != empty {
		t.Errorf("%s, %v", got, err)
	}
	_, _, err := do(t, s.Begin("observe"), "GET "+kubeSecrets+"?yaml", "")
	wantClass(t, err, abi.ErrorRetry)
}

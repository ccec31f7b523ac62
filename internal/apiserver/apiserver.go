//go:build linux

// Package apiserver starts a real kube-apiserver, with its etcd, for tests. It has
// no controllers and no nodes. The programs come from the bundle in $SLIPWAY_BUNDLE.
package apiserver

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/csv"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const startTimeout = 3 * time.Minute

// Options are optional settings for [Start].
type Options struct {
	// CA signs the server's and the clients' certificates. The default is a new one.
	CA Pair
	// Port is on 127.0.0.1. The default is a free one.
	Port int
	// Names are more DNS names for the server's certificate.
	Names []string
	// Tokens maps each bearer token that it accepts to a user's name.
	Tokens map[string]string
	// Flags are more flags for kube-apiserver.
	Flags []string
}

// Server is a running API server, which authorises by RBAC.
type Server struct {
	URL string
	// CA is a certificate, and Admin a member of system:masters.
	CA    string
	Admin Pair
	// Kubeconfig is the path of Admin's kubeconfig.
	Kubeconfig string

	etcd string
}

// Start returns once the server is ready. It is stopped when the test ends.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	dir := t.TempDir()
	write := func(name, content string) string {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		return filepath.Join(dir, name)
	}
	if options.CA == (Pair{}) {
		options.CA = newCA(t)
	}
	if options.Port == 0 {
		options.Port = freePort(t)
	}
	serving := options.CA.serving(t, options.Names)
	certificate, key, ca := write("server.crt", serving.Certificate), write("server.key", serving.Key), write("ca.crt", options.CA.Certificate)

	store, peer := loopbackURL("http", freePort(t)), loopbackURL("http", freePort(t))
	run(t, dir, "etcd", "--data-dir", filepath.Join(dir, "data"), "--unsafe-no-fsync", "--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	var tokens strings.Builder
	table := csv.NewWriter(&tokens)
	for token, user := range options.Tokens {
		check(t, table.WriteAll([][]string{{token, user, user}}))
	}
	ended := run(t, dir, "kube-apiserver", append([]string{"--etcd-servers", store, "--bind-address=127.0.0.1", "--secure-port", strconv.Itoa(options.Port),
		// It insists on an address that is not loopback, and with no reconciler never uses it.
		"--advertise-address=192.0.2.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file", certificate, "--tls-private-key-file", key, "--client-ca-file", ca, "--requestheader-client-ca-file", ca,
		"--requestheader-allowed-names=front-proxy-client", "--requestheader-username-headers=X-Remote-User",
		"--service-account-key-file", key, "--service-account-signing-key-file", key, "--service-account-issuer=https://kubernetes.default.svc",
		"--authorization-mode=Node,RBAC", "--allow-privileged", "--token-auth-file", write("tokens.csv", tokens.String())}, options.Flags...)...)

	s := &Server{URL: loopbackURL("https", options.Port), CA: options.CA.Certificate, Admin: options.CA.admin(t), Kubeconfig: filepath.Join(dir, "kubeconfig"), etcd: store}
	check(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: s.URL, CertificateAuthorityData: []byte(s.CA)}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {ClientCertificateData: []byte(s.Admin.Certificate), ClientKeyData: []byte(s.Admin.Key)}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, s.Kubeconfig))
	s.await(t, dir, ended)
	return s
}

// Kubectl returns a command that runs the bundle's kubectl as the administrator.
func (s *Server) Kubectl(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(bundleDir, "bin", "kubectl"), args...)
	cmd.Env = []string{"KUBECONFIG=" + s.Kubeconfig, "HOME=" + filepath.Dir(s.Kubeconfig)}
	return cmd
}

// Compact has etcd forget all that came before a resource version, as it does every
// few minutes. A list that began earlier cannot be continued.
func (s *Server) Compact(t testing.TB, version int) {
	t.Helper()
	reply, err := http.Post(s.etcd+"/v3/kv/compaction", "application/json", strings.NewReader(fmt.Sprintf(`{"revision": %d}`, version)))
	check(t, err)
	defer reply.Body.Close()
	if text, _ := io.ReadAll(reply.Body); reply.StatusCode != http.StatusOK {
		t.Fatalf("compacting etcd: %s", text)
	}
}

// Client returns one that trusts the server, and shows it the certificates.
func (s *Server) Client(t testing.TB, certificates ...Pair) *http.Client {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM([]byte(s.CA))
	for _, pair := range certificates {
		config.Certificates = append(config.Certificates, pair.parse(t))
	}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: config, MaxIdleConnsPerHost: 64, DisableCompression: true}}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func (s *Server) await(t testing.TB, dir string, ended <-chan struct{}) {
	t.Helper()
	client := s.Client(t, s.Admin)
	client.Timeout = 10 * time.Second
	defer client.CloseIdleConnections()
	answers := func(path string) bool {
		reply, err := client.Get(s.URL + path)
		if err != nil {
			return false
		}
		defer reply.Body.Close()
		_, _ = io.Copy(io.Discard, reply.Body)
		return reply.StatusCode == http.StatusOK
	}
	for deadline := time.After(startTimeout); !answers("/readyz") || !answers("/api/v1/namespaces/kube-system"); {
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-deadline:
		case <-ended:
		}
		log, _ := os.ReadFile(filepath.Join(dir, "kube-apiserver.log"))
		t.Fatalf("kube-apiserver did not become ready; its log ends:\n%s", log[max(0, len(log)-4000):])
	}
}

// run starts a program of the bundle, and returns a channel that closes when it ends.
func run(t testing.TB, dir, name string, args ...string) <-chan struct{} {
	t.Helper()
	program := filepath.Join(dir, name)
	check(t, extract(images(t, name)[0], program))
	log, err := os.Create(program + ".log")
	check(t, err)
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), program, args...)
	// Collecting less often trades a little memory for processor time.
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"HOME=" + dir, "GOGC=300"}, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it is killed
		close(ended)
	}()
	t.Cleanup(func() { <-ended })
	return ended
}

func freePort(t testing.TB) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func loopbackURL(scheme string, port int) string {
	return fmt.Sprintf("%s://127.0.0.1:%d", scheme, port)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

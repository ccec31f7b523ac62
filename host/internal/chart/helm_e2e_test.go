//go:build e2e && linux

package chart

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/oci"
)

// helm runs the bundle's, with the logins that newFetcher has set aside.
func helm(t *testing.T, args ...string) string {
	t.Helper()
	if os.Getenv("SLIPWAY_BUNDLE") == "" {
		t.Fatal("SLIPWAY_BUNDLE is not set; run this test by `make e2e`")
	}
	cmd := exec.Command(filepath.Join(os.Getenv("SLIPWAY_BUNDLE"), "bin", "helm"), args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "HELM_REGISTRY_CONFIG=" + os.Getenv("HELM_REGISTRY_CONFIG")}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func TestE2EFoldersAreReadAsHelmReadsThem(t *testing.T) {
	f := newFetcher(t, assets.Options{})
	for helmignore, want := range ignoring {
		dir, out := ignorable(t, helmignore), t.TempDir()
		helm(t, "package", dir, "--destination", out)
		if got := listing(contentOf(t, filepath.Join(out, "web-1.0.0.tgz"))); got != want {
			t.Errorf("of %q helm leaves %s, want %s", helmignore, got, want)
		}
	}
	dir := writeFolder(t, map[string]string{
		"Chart.yaml": chartYAML("web", "1.0.0") + "dependencies: [{name: db, version: 1.0.0}]", "charts/db.tgz": string(packed(t, "db", "1.0.0", "inner")),
		strings.Repeat("long/", 30) + "é": "text", "templates/a.yaml": `note: {{ .Values.db.note }} {{ .Files.Get "` + strings.Repeat("long/", 30) + `é" }}`,
	})
	if got := helm(t, "template", "a", wantVersion(t, f, Ref{Path: dir}, Pin{}, "1.0.0").Path); !strings.Contains(got, "note: inner text") {
		t.Errorf("helm renders %s", got)
	}
}

// packageAll has helm pack every published version into a folder.
func packageAll(t *testing.T) string {
	source, out := writeFolder(t, map[string]string{"Chart.yaml": chartYAML("web", "1.0.0")}), t.TempDir()
	for _, version := range published {
		helm(t, "package", source, "--version", version, "--destination", out)
	}
	return out
}

func wantHelmsOwn(t *testing.T, got Archive, dir string) {
	t.Helper()
	if data, err := os.ReadFile(filepath.Join(dir, "web-"+got.Version+".tgz")); err != nil || hash(data) != got.SHA256 {
		t.Errorf("%v is not what helm packed (%v)", got, err)
	}
}

func TestE2EARepositoryThatHelmIndexed(t *testing.T) {
	f, dir := newFetcher(t, assets.Options{}), packageAll(t)
	helm(t, "repo", "index", dir)
	repo := serve(t, folder(dir)).URL
	for want, version := range chosen {
		wantHelmsOwn(t, wantVersion(t, f, Ref{Repo: repo, Name: "web", Version: want}, Pin{}, version), dir)
		if shown := helm(t, "show", "chart", "web", "--repo", repo, "--version", want); !strings.Contains(shown, "\nversion: "+version+"\n") {
			t.Errorf("for %q helm does not choose %s:\n%s", want, version, shown)
		}
	}
}

// startRegistry runs docker-registry with a login, behind TLS, and returns its host and its certificate.
func startRegistry(t *testing.T, user, password string) (host, ca string) {
	hashed, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	address := listener.Addr().String()
	check(t, listener.Close())
	server := exec.Command("docker-registry", "serve", "config.yml")
	server.Dir = writeFolder(t, map[string]string{
		"htpasswd": user + ":" + string(hashed) + "\n",
		"config.yml": fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: data}}\n"+
			"http: {addr: %q, relativeurls: true}\nauth: {htpasswd: {realm: test, path: htpasswd}}\n", address),
	})
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Process.Kill(); _ = server.Wait() })
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if response, err := http.Get("http://" + address); err == nil {
			check(t, response.Body.Close())
			break
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}))
	t.Cleanup(front.Close)
	return front.Listener.Addr().String(), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))
}

func TestE2EARegistryThatHelmPushedTo(t *testing.T) {
	const password = "p'\"$(x){{y}}:@/"
	f, dir := newFetcher(t, assets.Options{}), packageAll(t)
	host, ca := startRegistry(t, "me", password)
	caFile, at := writeFolder(t, map[string]string{"ca": ca})+"/ca", "oci://"+host+"/charts"
	_, err := f.Fetch(t.Context(), Ref{OCI: at + "/web"}, Pin{})
	wantError(t, err, "trusted_cas")
	f.Registries = &oci.Client{CAs: []string{ca}}
	_, err = f.Fetch(t.Context(), Ref{OCI: at + "/web"}, Pin{})
	wantError(t, err, "helm registry login")

	helm(t, "registry", "login", host, "--username", "me", "--password", password, "--ca-file", caFile)
	var pushed string
	for _, version := range published {
		pushed = helm(t, "push", filepath.Join(dir, "web-"+version+".tgz"), at, "--ca-file", caFile)
	}
	for want, version := range chosen {
		wantHelmsOwn(t, wantVersion(t, f, Ref{OCI: at + "/web", Version: want}, Pin{}, version), dir)
	}
	_, digest, _ := strings.Cut(pushed, "Digest: ")
	wantHelmsOwn(t, wantVersion(t, f, Ref{OCI: at + "/web@" + strings.Fields(digest)[0]}, Pin{}, published[len(published)-1]), dir)
}

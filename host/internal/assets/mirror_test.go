package assets

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	firstBackoff = time.Millisecond
	os.Exit(m.Run())
}

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// mirror serves upstream's layout on loopback, under /mirror. The content of each program is "NAME for ARCH".
type mirror struct {
	url string

	mu       sync.Mutex
	files    map[string]string
	requests map[string]int
}

const (
	kubeletPath = "/mirror/dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubelet"
	runcFolder  = "/mirror/github.com/opencontainers/runc/releases/download/v1.4.3/"
)

var mirrored = map[string]string{
	"kubeadm": "1.34.3", "kubelet": "1.34.3", "kubectl": "1.34.3", "containerd": "2.3.4", "runc": "1.4.3", "cni-plugins": "1.9.1",
	"helm": "4.2.0",
}

func newMirror(t *testing.T) *mirror {
	m := &mirror{files: map[string]string{}, requests: map[string]int{}}
	runcSums := sum("source") + "  runc.tar.xz\n"
	for _, arch := range []string{"amd64", "arm64"} {
		for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
			at, content := "/mirror/dl.k8s.io/release/v1.34.3/bin/linux/"+arch+"/"+name, name+" for "+arch
			m.files[at], m.files[at+".sha256"] = content, sum(content)
		}

		folder, file := "/mirror/github.com/containerd/containerd/releases/download/v2.3.4/", "containerd-2.3.4-linux-"+arch+".tar.gz"
		m.files[folder+file] = "containerd for " + arch
		m.files[folder+file+".sha256sum"] = sum("containerd for "+arch) + "  " + file + "\n"

		folder, file = "/mirror/github.com/containernetworking/plugins/releases/download/v1.9.1/", "cni-plugins-linux-"+arch+"-v1.9.1.tgz"
		m.files[folder+file] = "cni-plugins for " + arch
		m.files[folder+file+".sha256"] = sum("cni-plugins for "+arch) + "  " + file + "\n"

		file = "helm-v4.2.0-linux-" + arch + ".tar.gz"
		m.files["/mirror/get.helm.sh/"+file] = "helm for " + arch
		m.files["/mirror/get.helm.sh/"+file+".sha256sum"] = sum("helm for "+arch) + "  " + file + "\n"

		m.files[runcFolder+"runc."+arch] = "runc for " + arch
		runcSums += sum("runc for "+arch) + "  runc." + arch + "\n"
	}
	m.files[runcFolder+"runc.sha256sum"] = "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA512\n\n" + runcSums +
		"-----BEGIN PGP SIGNATURE-----\n\n" + strings.Repeat("a", 64) + "\n=Ab1c\n-----END PGP SIGNATURE-----\n"

	m.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		content, ok := m.files[r.URL.Path]
		m.requests[r.URL.Path]++
		m.mu.Unlock()
		if !ok {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, content)
	}) + "/mirror"
	return m
}

func (m *mirror) set(path, content string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files[path] = content
}

func (m *mirror) count(path string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests[path]
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, o Options) *Source {
	t.Helper()
	if o.CacheDir == "" {
		o.CacheDir = t.TempDir()
	}
	s, err := Open(o)
	check(t, err)
	return s
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	check(t, err)
	if string(got) != want {
		t.Errorf("%s holds %.40q, want %.40q", path, got, want)
	}
}

// wantStored checks that dir holds these files and no others, its lock aside.
func wantStored(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, _ := os.ReadDir(dir)
	var got []string
	for _, e := range entries {
		if e.Name() != ".lock" {
			got = append(got, e.Name())
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s holds %v, want %v", dir, got, want)
	}
}

func gzipped(t *testing.T, data []byte) []byte {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	_, err := z.Write(data)
	check(t, errors.Join(err, z.Close()))
	return b.Bytes()
}

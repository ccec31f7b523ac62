//go:build unix

package testscripts

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/slipway/slipway/internal/testregistry"
)

func init() {
	commands["upstream"], commands["flip"] = command(1, upstreamCommand), command(1, flip)
}

// The real kubeadm and helm are not at hand here. The tests tagged e2e run those.
const (
	kubeadmStandIn = `#!/bin/sh
for name in kube-apiserver:$5 kube-proxy:$5 coredns/coredns:v1.12.1 pause:3.10.1; do echo registry.k8s.io/$name; done
`
	// It prints a chart's objects.yaml, unless the chart has a file named broken.
	helmStandIn = `#!/bin/sh
for chart; do :; done
tar -xzf "$chart"
if [ -e */broken ]; then cat */broken >&2; exit 1; fi
cat */objects.yaml
`
	kubeadmConstants = "package constants\nconst (\nCoreDNSVersion = \"v1.12.1\"\nPauseVersion = \"3.10.1\"\nDefaultEtcdVersion = \"3.6.5-0\"\n)\n"
)

// upstream is a mirror and a registry, at one address.
type upstream struct {
	ts   *testscript.TestScript
	host string

	mu       sync.Mutex
	requests []string
	hold     *regexp.Regexp
}

var upstreams sync.Map

// upstream start             serves the folder "mirror" at $MIRROR and a registry at $REGISTRY, and fills those names into the script's files.
// upstream release VERSION   publishes Kubernetes and all the other programs. Its images go under $REGISTRY/k8s.
// upstream image NAME ARCH…  pushes an image, and sets $DIGEST.
// upstream chart DIR VERSION publishes a folder as a chart, in the repository $MIRROR/charts and under $REGISTRY/charts.
// upstream hold PATTERN      leaves the next such request unanswered, and then writes the file "held".
// upstream requests          prints the requests since the last call.
func upstreamCommand(ts *testscript.TestScript, args []string) {
	if args[0] == "start" {
		upstreams.Store(ts, startUpstream(ts))
		return
	}
	found, _ := upstreams.Load(ts)
	u := found.(*upstream)
	switch args[0] {
	case "release":
		u.release(args[1])
	case "image":
		ts.Setenv("DIGEST", testregistry.PushImage(ts, u.host+"/"+args[1], args[2:]...))
	case "chart":
		u.chart(args[1], args[2])
	case "hold":
		u.mu.Lock()
		defer u.mu.Unlock()
		u.hold = regexp.MustCompile(args[1])
	case "requests":
		_, _ = fmt.Fprint(ts.Stdout(), strings.Join(u.drain(), ""))
	default:
		ts.Fatalf("no such subcommand")
	}
}

func (u *upstream) drain() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	requests := u.requests
	u.requests = nil
	return requests
}

func startUpstream(ts *testscript.TestScript) *upstream {
	u, work := &upstream{ts: ts}, ts.MkAbs(".")
	registry, mirror := testregistry.Handler(), http.FileServer(http.Dir(filepath.Join(work, "mirror")))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		u.mu.Lock()
		if !strings.HasPrefix(r.UserAgent(), "oras") { // which is this test's own pushing
			u.requests = append(u.requests, r.Method+" "+r.RequestURI+"\n")
		}
		held := u.hold != nil && u.hold.MatchString(r.URL.Path)
		if held {
			u.hold = nil
		}
		u.mu.Unlock()
		switch {
		case held:
			_ = os.WriteFile(filepath.Join(work, "held"), []byte("held"), 0o644)
			<-r.Context().Done()
		case r.Method == http.MethodConnect:
			w.WriteHeader(http.StatusForbidden)
		case strings.HasPrefix(r.URL.Path, "/v2/"):
			registry.ServeHTTP(w, r)
		default:
			mirror.ServeHTTP(w, r)
		}
	}))
	ts.Defer(func() { server.CloseClientConnections(); server.Close() })
	u.host = server.Listener.Addr().String()
	ts.Setenv("MIRROR", server.URL)
	ts.Setenv("REGISTRY", u.host)
	// A request for a real host ends here too.
	ts.Setenv("HTTPS_PROXY", server.URL)
	ts.Check(filepath.WalkDir(work, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || !slices.Contains([]string{".toml", ".yaml"}, filepath.Ext(entry.Name())) {
			return err
		}
		return os.WriteFile(file, []byte(strings.NewReplacer("$MIRROR", server.URL, "$REGISTRY", u.host).Replace(ts.ReadFile(file))), 0o644)
	}))
	return u
}

func (u *upstream) add(file, text string) {
	file = u.ts.MkAbs("mirror/" + file)
	u.ts.Check(os.MkdirAll(filepath.Dir(file), 0o755))
	was, _ := os.ReadFile(file)
	if !strings.Contains(string(was), text) {
		u.ts.Check(os.WriteFile(file, append(was, text...), 0o644))
	}
}

func (u *upstream) publish(file, sums, content string) {
	u.add(file, content)
	if strings.HasPrefix(sums, ".") {
		sums = path.Base(file) + sums
	}
	u.add(path.Join(path.Dir(file), sums), fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(content)), path.Base(file)))
}

// pack takes names and contents in turn.
func (u *upstream) pack(files ...string) string {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	for file := range slices.Chunk(files, 2) {
		u.ts.Check(archive.WriteHeader(&tar.Header{Name: file[0], Mode: 0o755, Size: int64(len(file[1]))}))
		_, err := archive.Write([]byte(file[1]))
		u.ts.Check(err)
	}
	u.ts.Check(errors.Join(archive.Close(), zipper.Close()))
	return packed.String()
}

func (u *upstream) release(version string) {
	kubernetes := "dl.k8s.io/release/v" + version
	for _, arch := range []string{"amd64", "arm64"} {
		about := "# " + version + " for " + arch
		u.publish(kubernetes+"/bin/linux/"+arch+"/kubeadm", ".sha256", kubeadmStandIn+about)
		u.publish(kubernetes+"/bin/linux/"+arch+"/kubelet", ".sha256", "kubelet "+about)
		u.publish(kubernetes+"/bin/linux/"+arch+"/kubectl", ".sha256", "kubectl "+about)
		u.publish("github.com/containerd/containerd/releases/download/v2.3.4/containerd-2.3.4-linux-"+arch+".tar.gz", ".sha256sum", "containerd for "+arch)
		u.publish("github.com/opencontainers/runc/releases/download/v1.4.3/runc."+arch, "runc.sha256sum", "runc for "+arch)
		u.publish("github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-"+arch+"-v1.9.1.tgz", ".sha256", "cni-plugins for "+arch)
		u.publish("github.com/etcd-io/etcd/releases/download/v3.6.5/etcd-v3.6.5-linux-"+arch+".tar.gz", "SHA256SUMS", "etcd for "+arch)
		for _, system := range []string{"linux", runtime.GOOS} {
			u.publish("get.helm.sh/helm-v4.2.0-"+system+"-"+arch+".tar.gz", ".sha256sum", u.pack(system+"-"+arch+"/helm", helmStandIn))
		}
	}
	u.publish(kubernetes+"/kubernetes-src.tar.gz", ".sha256", u.pack("cmd/kubeadm/app/constants/constants.go", kubeadmConstants))
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "coredns/coredns:v1.12.1", "pause:3.10.1", "etcd:3.6.5-0"} {
		if !strings.Contains(name, ":") {
			name += ":v" + version
		}
		testregistry.PushImage(u.ts, u.host+"/k8s/"+name, "arm64", "amd64")
	}
}

func (u *upstream) chart(dir, version string) {
	name := path.Base(dir)
	files := []string{name + "/Chart.yaml", "apiVersion: v2\nname: " + name + "\nversion: " + version + "\n"}
	entries, err := os.ReadDir(u.ts.MkAbs(dir))
	u.ts.Check(err)
	for _, entry := range entries {
		files = append(files, name+"/"+entry.Name(), u.ts.ReadFile(path.Join(dir, entry.Name())))
	}
	packed, file := u.pack(files...), name+"-"+version+".tgz"
	testregistry.PushChart(u.ts, u.host+"/charts/"+name+":"+version, []byte(packed))
	u.add("charts/"+file, packed)
	u.add("charts/index.yaml", "apiVersion: v1\nentries:\n")
	u.add("charts/index.yaml", "  "+name+":\n")
	u.add("charts/index.yaml", fmt.Sprintf("  - {version: %s, urls: [%s], digest: '%x'}\n", version, file, sha256.Sum256([]byte(packed))))
}

// flip PATTERN changes one bit in the middle of the one file that matches, and a second call undoes that.
func flip(ts *testscript.TestScript, args []string) {
	found, err := filepath.Glob(ts.MkAbs(args[0]))
	if err != nil || len(found) != 1 {
		ts.Fatalf("it matches %q (%v)", found, err)
	}
	data := []byte(ts.ReadFile(found[0]))
	data[len(data)/2] ^= 1
	ts.Check(os.WriteFile(found[0], data, 0o644))
}

package assets

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/slipway/slipway/internal/bundle"
)

func TestEveryProgramFromAMirror(t *testing.T) {
	s := open(t, Options{Mirror: newMirror(t).url + "/"})
	for name, version := range mirrored {
		for _, arch := range []string{"amd64", "arm64"} {
			a, err := s.Program(t.Context(), name, version, arch, "")
			check(t, err)
			path, err := s.File(t.Context(), a)
			check(t, err)
			wantContent(t, path, name+" for "+arch)
		}
	}
	if _, ok := s.MachineImage("amd64"); ok || s.Bundled() || s.Images("1.34.3", "amd64") != nil {
		t.Error("a mirror was taken for a bundle")
	}
}

func TestUpstreamIsTheMirrorsPathOverHTTPS(t *testing.T) {
	m := newMirror(t)
	upstream, mirror := open(t, Options{}), open(t, Options{Mirror: m.url})
	for name, version := range mirrored {
		// With a pin there is nothing to ask, so this stays off the network.
		direct, err := upstream.Program(t.Context(), name, "v"+version, "arm64", sum("pin"))
		check(t, err)
		through, err := mirror.Program(t.Context(), name, version, "arm64", sum("pin"))
		check(t, err)
		if len(through.URLs) != 1 || !slices.Equal(direct.URLs, []string{"https:/" + strings.TrimPrefix(through.URLs[0], m.url)}) {
			t.Errorf("%s: upstream has %v, the mirror %v", name, direct.URLs, through.URLs)
		}
	}
}

func TestDefaultVersionsNameReleases(t *testing.T) {
	for _, name := range []string{"containerd", "runc", "cni-plugins", "helm"} {
		_, err := findRelease(name, DefaultVersions()[name], "amd64")
		check(t, err)
	}
}

func TestChecksumFormats(t *testing.T) {
	want, other := sum("a"), sum("b")
	for text, found := range map[string]bool{
		want:                            true,
		strings.ToUpper(want) + "\r\n":  true,
		want + " *runc.arm64\r\n":       true,
		want + "  ./out/runc.arm64":     true,
		other + "  old-runc.arm64\n":    false,
		other + "  runc.arm64.asc\n":    false,
		want + want + "  runc.arm64\n":  false,
		"<html>Please log in</html>":    false,
		"":                              false,
		other + "  runc.amd64\n" + want: false,
	} {
		if got, ok := findChecksum(text, "runc.arm64"); ok != found || ok && got != want {
			t.Errorf("%q gives %q, %v", text, got, ok)
		}
	}
}

func TestManyAskOnce(t *testing.T) {
	m := newMirror(t)
	s := open(t, Options{Mirror: m.url})
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			a, err := s.Program(t.Context(), "kubelet", "1.34.3", "amd64", "")
			if err == nil {
				_, err = s.File(t.Context(), a)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if sums, files := m.count(kubeletPath+".sha256"), m.count(kubeletPath); sums != 1 || files != 1 {
		t.Errorf("%d requests for the checksum and %d for the file, want one each", sums, files)
	}
}

func TestOneCallersCancellationSparesTheOthers(t *testing.T) {
	var requests atomic.Int32
	arrived := make(chan struct{})
	s := open(t, Options{Mirror: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			close(arrived)
			<-r.Context().Done()
			return
		}
		_, _ = io.WriteString(w, sum("kubelet"))
	})})
	ask := func(ctx context.Context) <-chan error {
		result := make(chan error, 1)
		go func() {
			_, err := s.Program(ctx, "kubelet", "1.34.3", "amd64", "")
			result <- err
		}()
		return result
	}
	ctx, cancel := context.WithCancel(t.Context())
	first := ask(ctx)
	<-arrived
	second := ask(t.Context())
	cancel()
	if err := <-first; !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled caller got %v", err)
	}
	check(t, <-second)
}

func TestPinOutranksTheChecksumFile(t *testing.T) {
	m := newMirror(t)
	m.set(kubeletPath, "replaced")
	m.set(kubeletPath+".sha256", sum("replaced"))
	cache := t.TempDir()
	s := open(t, Options{Mirror: m.url, CacheDir: cache})
	a, err := s.Program(t.Context(), "kubelet", "1.34.3", "amd64", sum("kubelet for amd64"))
	check(t, err)
	_, err = s.File(t.Context(), a)
	wantError(t, err, "wrong checksum for kubelet 1.34.3 (amd64)", kubeletPath, sum("replaced"), a.SHA256, "[assets] mirror")
	wantStored(t, cache)
	if sums, files := m.count(kubeletPath+".sha256"), m.count(kubeletPath); sums != 0 || files != 1 {
		t.Errorf("%d requests for the checksum and %d for the file, want 0 and 1", sums, files)
	}

	m.set(kubeletPath, "kubelet for amd64")
	_, err = s.File(t.Context(), a)
	check(t, err)
}

func TestProgramRefusals(t *testing.T) {
	m := newMirror(t)
	m.set(runcFolder+"runc.sha256sum", sum("x")+"  runc.amd64\n")
	s := open(t, Options{Mirror: m.url})
	for _, c := range []struct{ name, version, arch, pin, want string }{
		{"kubelet", "1.34.99", "amd64", "", "404 Not Found; check that this version was released"},
		{"kubelet", "1.34", "amd64", "", "give all three numbers"},
		{"kubelet", "1.34.3/../x", "amd64", "", "is not a version"},
		{"kubelet", "1.34.3", "s390x", "", "use amd64 or arm64"},
		{"kubelet", "1.34.3", "amd64", "../x", "is not a SHA-256"},
		{"docker", "1.0.0", "amd64", "", "unknown program"},
		{"runc", "1.4.3", "arm64", "", "has no SHA-256 for runc.arm64"},
	} {
		_, err := s.Program(t.Context(), c.name, c.version, c.arch, c.pin)
		wantError(t, err, c.want)
	}
}

func TestMirrorCredentialsAreSentButNeverShown(t *testing.T) {
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch user, password, _ := r.BasicAuth(); {
		case user != "secret-user" || password != "secret/word":
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(r.URL.Path, "kubeadm"):
			panic(http.ErrAbortHandler)
		case strings.Contains(r.URL.Path, "kubectl"):
			_, _ = io.WriteString(w, "no checksum")
		default:
			_, _ = io.WriteString(w, sum("something else"))
		}
	})
	host := strings.TrimPrefix(base, "http://")
	for _, c := range []struct{ mirror, program, want string }{
		{"http://secret-user:secret%2Fword@" + host, "kubelet", "wrong checksum"},
		{"http://secret-user:secret%2Fword@" + host, "kubeadm", "failed 5 times"},
		{"http://secret-user:secret%2Fword@" + host, "kubectl", "has no SHA-256"},
		{"http://secret-token@" + host, "kubelet", "401 Unauthorized; check the credentials"},
		{"http://secret-user:secret/word@" + host, "kubelet", "percent-encoded"},
		{"http://127.0.0.1:1/secret@" + host, "kubelet", "percent-encoded"},
		{base + "?token=secret", "kubelet", "without a query"},
		{"secret-user:secret@" + host, "kubelet", "not an http or https URL"},
	} {
		var a Asset
		s, err := Open(Options{Mirror: c.mirror, CacheDir: t.TempDir()})
		if err == nil {
			a, err = s.Program(t.Context(), c.program, "1.34.3", "amd64", "")
		}
		if err == nil {
			_, err = s.File(t.Context(), a)
		}
		wantError(t, err, c.want)
		if strings.Contains(err.Error(), "secret") {
			t.Errorf("credentials in: %v", err)
		}
	}
}

// writeBundle makes a bundle in which each file's content is its path.
func writeBundle(t *testing.T) string {
	dir := t.TempDir()
	files := []bundle.File{
		{Kind: bundle.Program, Name: "kubelet", Version: "1.34.3", Path: "kubelet-34"},
		{Kind: bundle.Program, Name: "kubelet", Version: "1.33.4", Path: "kubelet-33"},
		{Kind: bundle.Program, Name: "runc", Version: "1.1.0", Path: "runc"},
		{Kind: bundle.Image, Name: "pause", Image: "r.test/pause:34", Kubernetes: "1.34.3", Path: "pause-34"},
		{Kind: bundle.Image, Name: "pause", Image: "r.test/pause:33", Kubernetes: "1.33.4", Path: "pause-33"},
		{Kind: bundle.Image, Name: "busybox", Image: "r.test/busybox:1", Path: "busybox"},
		{Kind: bundle.MachineImage, Name: "machine-image", Path: "machine"},
		{Kind: "chart", Name: "runc", Path: "from-the-future"},
	}
	for i, f := range files {
		files[i].Arch, files[i].SHA256 = "amd64", sum(f.Path)
		check(t, os.WriteFile(filepath.Join(dir, f.Path), []byte(f.Path), 0o644))
	}
	data, err := json.Marshal(bundle.Manifest{Format: bundle.Format, Files: files})
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, bundle.ManifestName), data, 0o644))
	return dir
}

func TestBundle(t *testing.T) {
	s := open(t, Options{Bundle: writeBundle(t), Mirror: serve(t, func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("%s was requested in spite of the bundle", r.URL)
	})})
	holds := func(a Asset, content string) {
		t.Helper()
		path, err := s.File(t.Context(), a)
		check(t, err)
		wantContent(t, path, content)
		if path != a.Path || a.URLs != nil {
			t.Errorf("%+v is at %s", a, path)
		}
	}

	kubelet, err := s.Program(t.Context(), "kubelet", "1.33.4", "amd64", sum("a pin from upstream"))
	check(t, err)
	holds(kubelet, "kubelet-33")
	runc, err := s.Program(t.Context(), "runc", "1.4.3", "amd64", "")
	check(t, err)
	holds(runc, "runc")
	if runc.Version != "1.1.0" {
		t.Errorf("runc is said to be %s, not the bundle's version", runc.Version)
	}
	machine, _ := s.MachineImage("amd64")
	holds(machine, "machine")

	images := s.Images("1.33.4", "amd64")
	if len(images) != 2 || images[0].Image != "r.test/pause:33" || images[1].Name != "busybox" {
		t.Fatalf("images: %+v", images)
	}
	holds(images[0], "pause-33")
	if _, ok := s.MachineImage("arm64"); ok || s.Images("1.33.4", "arm64") != nil {
		t.Error("amd64 images were offered for arm64")
	}

	_, err = s.Program(t.Context(), "kubelet", "1.35.0", "amd64", "")
	wantError(t, err, "no kubelet 1.35.0", "kubelet 1.34.3 (amd64), kubelet 1.33.4 (amd64)")
	_, err = s.Program(t.Context(), "runc", "1.1.0", "arm64", "")
	wantError(t, err, "no runc 1.1.0 (arm64)")
	_, err = s.Program(t.Context(), "containerd", "2.3.4", "amd64", "")
	wantError(t, err, "has no containerd", "slipway bundle")
	_, err = s.File(t.Context(), Asset{Name: "stranger", SHA256: sum("stranger")})
	wantError(t, err, "has no stranger")
}

func TestDamagedBundleIsRefusedByName(t *testing.T) {
	s := open(t, Options{Bundle: writeBundle(t)})
	a, err := s.Program(t.Context(), "kubelet", "1.34.3", "amd64", "")
	check(t, err)
	check(t, os.WriteFile(a.Path, []byte("kubelet-35"), 0o644))
	_, err = s.File(t.Context(), a)
	wantError(t, err, "kubelet 1.34.3", a.Path, sum("kubelet-35"), sum("kubelet-34"), "slipway bundle")
	check(t, os.Remove(a.Path))
	_, err = s.File(t.Context(), a)
	wantError(t, err, "kubelet 1.34.3", a.Path, "slipway bundle")
}

func TestBadManifests(t *testing.T) {
	_, err := Open(Options{Bundle: t.TempDir()})
	wantError(t, err, "is not a bundle", "bundle.json")
	file := func(fields string) string { return `{"format": 1, "files": [{` + fields + `}]}` }
	for manifest, want := range map[string]string{
		`{"format": 1, "files": [`:            "is damaged",
		`{}`:                                  "its format is 0",
		`{"format": 2, "files": {}}`:          "upgrade Slipway",
		file(`"path": "../x"`):                "not inside the bundle",
		file(`"path": "x", "sha256": "../y"`): "64 lower-case hex digits",
		file(`"kind": "image", "path": "x", "sha256": "` + sum("") + `"`): "has no reference",
	} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, bundle.ManifestName), []byte(manifest), 0o644))
		_, err := Open(Options{Bundle: dir})
		wantError(t, err, want)
	}
}

func TestAURLGoesThroughTheMirrorOnce(t *testing.T) {
	source, err := Open(Options{Mirror: "https://files.example.com/k8s"})
	check(t, err)
	const want = "https://files.example.com/k8s/charts.example.com/a.tgz"
	for _, from := range []string{"https://charts.example.com/a.tgz", want} {
		if got := source.Mirrored(from); got != want {
			t.Errorf("%s gives %s", from, got)
		}
	}
}

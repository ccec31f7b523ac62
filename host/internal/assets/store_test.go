package assets

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"
)

func assetOf(content string, urls ...string) Asset {
	return Asset{Name: "thing", Version: "1.2.3", Arch: "amd64", SHA256: sum(content), URLs: urls}
}

func TestFetchVerifiesTheCache(t *testing.T) {
	m, s := newMirror(t), Store{Dir: t.TempDir()}
	a := assetOf("kubelet for amd64", m.url+strings.TrimPrefix(kubeletPath, "/mirror"))
	fetch := func(wantRequests int) {
		t.Helper()
		path, err := s.Fetch(t.Context(), a)
		check(t, err)
		wantContent(t, path, "kubelet for amd64")
		if got := m.count(kubeletPath); got != wantRequests {
			t.Errorf("%d requests, want %d", got, wantRequests)
		}
	}
	fetch(1)
	fetch(1)
	check(t, os.WriteFile(s.Path(a.SHA256), []byte("kubelet for amd65"), 0o644))
	fetch(2)

	check(t, os.Truncate(s.Path(a.SHA256), 3))
	a.URLs = nil
	_, err := s.Fetch(t.Context(), a)
	wantError(t, err, "no sound copy of thing 1.2.3")
}

func TestFetchTriesEachURL(t *testing.T) {
	m := newMirror(t)
	m.set("/mirror/wrong", "wrong")
	m.set("/mirror/right", "right")
	s := Store{Dir: t.TempDir()}
	_, err := s.Fetch(t.Context(), assetOf("right", m.url+"/missing", m.url+"/wrong"))
	wantError(t, err, "/missing: 404", "/wrong: its SHA-256 is "+sum("wrong"))
	wantStored(t, s.Dir)
	if got := m.count("/mirror/missing"); got != 1 {
		t.Errorf("a 404 was requested %d times", got)
	}

	path, err := s.Fetch(t.Context(), assetOf("right", m.url+"/missing", m.url+"/wrong", m.url+"/right"))
	check(t, err)
	wantContent(t, path, "right")
}

// Whatever passing faults come first, a download succeeds exactly when they are fewer than the attempts.
func TestFetchThroughRandomFaults(t *testing.T) {
	content := strings.Repeat("0123456789", 20000)
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		faults := make([][2]int, random.IntN(attempts+2))
		for i := range faults {
			faults[i] = [2]int{random.IntN(4), random.IntN(len(content))}
		}
		var requests atomic.Int32
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			// On a reused connection the transport would retry by itself, and upset the count.
			w.Header().Set("Connection", "close")
			n := int(requests.Add(1)) - 1
			if n >= len(faults) {
				_, _ = io.WriteString(w, content)
				return
			}
			switch kind, cut := faults[n][0], faults[n][1]; kind {
			case 0:
				w.WriteHeader(http.StatusServiceUnavailable)
			case 1:
				w.WriteHeader(http.StatusTooManyRequests)
			case 2:
				w.Header().Set("Content-Length", strconv.Itoa(len(content)))
				fallthrough
			default:
				_, _ = io.WriteString(w, content[:cut])
				panic(http.ErrAbortHandler)
			}
		})

		s := Store{Dir: t.TempDir()}
		path, err := s.Fetch(t.Context(), assetOf(content, url))
		if len(faults) < attempts {
			check(t, err)
			wantContent(t, path, content)
			wantStored(t, s.Dir, sum(content))
		} else {
			wantError(t, err, "thing 1.2.3", "failed 5 times", "check the network")
			wantStored(t, s.Dir)
		}
		if got, want := int(requests.Load()), min(len(faults)+1, attempts); got != want {
			t.Errorf("seed %d: %d requests, want %d", seed, got, want)
		}
	}
}

func TestFetchGivesUpOnSilence(t *testing.T) {
	defer func(d time.Duration) { stallTimeout = d }(stallTimeout)
	stallTimeout = 20 * time.Millisecond
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/midway" {
			_, _ = io.WriteString(w, "con")
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	})
	for _, when := range []string{"/at-once", "/midway"} {
		s := Store{Dir: t.TempDir()}
		if _, err := s.Fetch(t.Context(), assetOf("content", url+when)); !errors.Is(err, errStalled) {
			t.Errorf("%s: got %v", when, err)
		}
		wantStored(t, s.Dir)
	}
}

func TestFetchFollowsRedirectsAndLeavesEncodingAlone(t *testing.T) {
	content := string(gzipped(t, []byte("tar")))
	storage := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = io.WriteString(w, content)
	})
	front := serve(t, http.RedirectHandler(storage, http.StatusFound).ServeHTTP)
	path, err := Store{Dir: t.TempDir()}.Fetch(t.Context(), assetOf(content, front))
	check(t, err)
	wantContent(t, path, content)
}

func TestFetchOverTLS(t *testing.T) {
	plain := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect to http was followed") })
	server := httptest.NewTLSServer(http.RedirectHandler(plain, http.StatusFound))
	defer server.Close()
	s, a := Store{Dir: t.TempDir()}, assetOf("", server.URL)
	_, err := s.Fetch(t.Context(), a)
	wantError(t, err, "certificate", "add its CA")

	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	_, err = open(t, Options{CAs: []string{string(ca)}}).File(t.Context(), a)
	wantError(t, err, "redirects from https to http")
}

// Go reads the proxy variables once, so the download runs in a process of its own.
func TestFetchUsesTheProxy(t *testing.T) {
	const url = "http://mirror.invalid/thing"
	if dir := os.Getenv("PROXIED_STORE"); dir != "" {
		_, err := Store{Dir: dir}.Fetch(t.Context(), assetOf(url, url))
		check(t, err)
		return
	}
	proxy, dir := serve(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) }), t.TempDir()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "PROXIED_STORE="+dir, "HTTP_PROXY="+proxy, "NO_PROXY=", "no_proxy=")
	if out, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantStored(t, dir, sum(url))
}

func TestPutStoresOnlyWhatMatches(t *testing.T) {
	s, a := Store{Dir: filepath.Join(t.TempDir(), "new")}, assetOf("content")
	_, err := s.Put(a, strings.NewReader("cont"))
	wantError(t, err, "thing 1.2.3", "the upload", sum("cont"), sum("content"), "run apply again")
	_, err = s.Put(a, io.MultiReader(strings.NewReader("content"), iotest.ErrReader(errors.New("link down"))))
	wantError(t, err, "thing 1.2.3", "link down")
	_, err = s.Put(Asset{SHA256: "../x"}, strings.NewReader(""))
	wantError(t, err, "is not a SHA-256")
	wantStored(t, s.Dir)

	path, err := s.Put(a, strings.NewReader("content"))
	check(t, err)
	_, err = s.Put(a, strings.NewReader("bad"))
	wantError(t, err, "wrong checksum")
	wantContent(t, path, "content")
}

func TestPutClearsLeftoversButNotWorkInProgress(t *testing.T) {
	s := Store{Dir: t.TempDir()}
	check(t, os.WriteFile(filepath.Join(s.Dir, partialPrefix+"123"), []byte("from a killed run"), 0o600))

	r, w := io.Pipe()
	slow := make(chan error, 1)
	go func() {
		_, err := s.Put(assetOf("slow"), r)
		slow <- err
	}()
	_, err := io.WriteString(w, "sl")
	check(t, err)
	_, err = s.Put(assetOf("quick"), strings.NewReader("quick"))
	check(t, err)
	_, err = io.WriteString(w, "ow")
	check(t, errors.Join(err, w.Close()))
	check(t, <-slow)
	wantStored(t, s.Dir, min(sum("quick"), sum("slow")), max(sum("quick"), sum("slow")))
}

func TestScratchThatAKillLeftIsClearedButNotOneInUse(t *testing.T) {
	s := Store{Dir: t.TempDir()}
	source, err := Open(Options{CacheDir: s.Dir})
	check(t, err)
	left, remove, err := source.Scratch()
	check(t, err)
	remove()
	check(t, os.MkdirAll(filepath.Join(left, "from a killed run"), 0o700))

	dir, remove, err := source.Scratch()
	check(t, err)
	_, err = s.Put(assetOf("quick"), strings.NewReader("quick"))
	check(t, err)
	_, err = os.Stat(dir)
	check(t, err)
	remove()
	wantStored(t, s.Dir, sum("quick"))
}

func BenchmarkPut(b *testing.B) {
	content := make([]byte, 64<<20)
	s, a := Store{Dir: b.TempDir()}, assetOf(string(content))
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		_, err := s.Put(a, bytes.NewReader(content))
		check(b, err)
		check(b, os.Remove(s.Path(a.SHA256)))
	}
}

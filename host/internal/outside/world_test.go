package outside

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func secretOf(keys map[string]string) Secret {
	return func(key string, _ bool) ([]byte, bool) {
		text, ok := keys[key]
		return []byte(text), ok
	}
}

func TestATenantHasOnlyItsSecret(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("THEIRS", "canary")
	absolute, _ := filepath.Abs("theirs")
	if err := os.WriteFile(absolute, []byte("canary"), 0o600); err != nil {
		t.Fatal(err)
	}
	confined := Confined(secretOf(map[string]string{"ours.pem": "text\n"}), Rules{})
	for _, w := range []World{{}, confined} {
		if _, err := w.ReadFile("theirs"); !errors.Is(err, fs.ErrNotExist) || w.Getenv("THEIRS") != "" || w.Home() != "" || w.Has(absolute) {
			t.Errorf("the process shows through: %v", err)
		}
		for _, path := range []string{absolute, "../theirs", "..", ".", "a/b", "~/theirs", "..data"} {
			if _, err := w.ReadFile(path); !Refused(err) {
				t.Errorf("%s gives %v", path, err)
			}
		}
	}
	if text, err := confined.ReadFile("./ours.pem"); string(text) != "text\n" || confined.Setting("ours.pem") != "text" {
		t.Errorf("got %q, %v", text, err)
	}
	if _, err := confined.ReadFile("a password, in place of its path"); strings.Contains(err.Error(), "password") {
		t.Errorf("got %v", err)
	}
}

func TestARefusalOutlivesALibraryThatDropsIt(t *testing.T) {
	w := Confined(nil, Rules{})
	_, refusal := w.ReadFile("/file")
	vague := errors.New("no login")
	if err := w.Explain(vague); !Refused(err) || !errors.Is(err, vague) || !strings.Contains(err.Error(), refusal.Error()) {
		t.Errorf("got %v", err)
	}
	if err := w.Explain(vague); Refused(err) {
		t.Errorf("the next piece of work has it too: %v", err)
	}
}

func TestAGuardedTransport(t *testing.T) {
	var strays, proxied atomic.Int32
	serve := func(handler http.HandlerFunc) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	other := serve(func(http.ResponseWriter, *http.Request) { strays.Add(1) })
	proxy := serve(func(http.ResponseWriter, *http.Request) { proxied.Add(1) })
	listed := serve(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, other, http.StatusFound)
		}
	})
	get := func(w World, address string) error {
		reply, err := (&http.Client{Transport: w.Guard(&http.Transport{DisableKeepAlives: true}, nil)}).Get(address)
		if err == nil {
			err = reply.Body.Close()
		}
		return err
	}
	w := Confined(nil, rulesOf(t, listed, ""))
	if err := get(w, listed); err != nil {
		t.Error(err)
	}
	for _, address := range []string{other, listed + "/away"} {
		if err := get(w, address); !Refused(err) {
			t.Errorf("%s gives %v", address, err)
		}
	}
	// The name is no address until it is looked up.
	if _, err := w.Dial(t.Context(), "tcp4", strings.Replace(other, "http://127.0.0.1", "localhost", 1)); !Refused(err) {
		t.Errorf("got %v", err)
	}

	through := func(proxyURL string) World {
		return Confined(secretOf(map[string]string{"HTTP_PROXY": proxyURL}), rulesOf(t, proxy+" listed.invalid", ""))
	}
	if err := get(through(proxy), "http://listed.invalid"); err != nil {
		t.Error(err)
	}
	for proxyURL, address := range map[string]string{other: "http://listed.invalid", proxy: "http://unlisted.invalid"} {
		if err := get(through(proxyURL), address); !Refused(err) {
			t.Errorf("%s through %s gives %v", address, proxyURL, err)
		}
	}
	if got := fmt.Sprint(strays.Load(), proxied.Load()); got != "0 1" {
		t.Errorf("requests astray, and to the proxy: %s", got)
	}
}

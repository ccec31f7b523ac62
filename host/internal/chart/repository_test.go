package chart

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/oci"
	"github.com/slipway/slipway/internal/bundle"
)

// published are the versions that the tests' repositories and registries have, and chosen what each wish gets of them.
var (
	published = []string{"1.2.0", "1.10.0+build.1", "2.0.0-rc.1", "1.2.7", "v0.9.0"}
	chosen    = map[string]string{
		"": "1.10.0+build.1", "1.2.0": "1.2.0", "~1.2": "1.2.7", "1.2": "1.2.7", ">=1 <1.10": "1.2.7",
		"2.0.0-rc.1": "2.0.0-rc.1", "1.10.0+build.1": "1.10.0+build.1", "0.9.0": "v0.9.0", "v1.2.0": "1.2.0",
	}
)

// writeRepository makes a folder that has the chart "web" under stable/. Its index gives URLs that start with prefix.
func writeRepository(t *testing.T, prefix, note string, versions ...string) string {
	content, index := map[string]string{}, "apiVersion: v1\nentries:\n  web:\n"
	for _, version := range versions {
		data := packed(t, "web", version, note)
		content["stable/web-"+version+".tgz"] = string(data)
		index += fmt.Sprintf("  - {name: web, version: %s, digest: %q, urls: ['%sweb-%[1]s.tgz']}\n", version, hash(data), prefix)
	}
	content["stable/index.yaml"] = index
	return writeFolder(t, content)
}

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func folder(dir string) http.Handler { return http.FileServer(http.Dir(dir)) }

func TestVersionsFromARepository(t *testing.T) {
	var indexes atomic.Int32
	content := folder(writeRepository(t, "", "", published...))
	repo := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "index.yaml") {
			indexes.Add(1)
		}
		if r.URL.RawQuery != "signature=hidden" {
			t.Errorf("%s lacks the repository's query", r.URL)
		}
		content.ServeHTTP(w, r)
	})).URL + "/stable?signature=hidden"
	f := newFetcher(t, assets.Options{})
	for want, version := range chosen {
		wantVersion(t, f, Ref{Repo: repo, Name: "web", Version: want}, Pin{}, version)
	}
	if indexes.Load() != 1 {
		t.Errorf("the index was read %d times", indexes.Load())
	}
	for ref, want := range map[Ref]string{
		{Repo: repo, Name: "web", Version: "3"}:                    "no version 3, only 2.0.0-rc.1, 1.10.0+build.1, 1.2.7",
		{Repo: repo, Name: "web", Version: "latest"}:               "neither a version nor a range",
		{Repo: repo, Name: "wbe"}:                                  `did you mean "web"?`,
		{Repo: strings.Replace(repo, "stable", "x", 1), Name: "a"}: "/x/index.yaml: 404 Not Found; check the repository's URL",
		{Repo: "charts.example.com", Name: "web"}:                  "no http or https URL",
	} {
		_, err := f.Fetch(t.Context(), ref, Pin{})
		if wantError(t, err, want); strings.Contains(err.Error(), "hidden") {
			t.Errorf("the error shows the query: %v", err)
		}
	}
}

func TestPins(t *testing.T) {
	var content atomic.Value
	content.Store(writeRepository(t, "", "first", "1.0.0"))
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { folder(content.Load().(string)).ServeHTTP(w, r) }))
	ref, cache := Ref{Repo: server.URL + "/stable/", Name: "web"}, assets.Options{CacheDir: t.TempDir()}
	first := wantVersion(t, newFetcher(t, cache), ref, Pin{}, "1.0.0")

	// A newer version is passed over, also where the cached copy is damaged, until the file asks for it.
	content.Store(writeRepository(t, "", "first", "1.0.0", "1.1.0"))
	check(t, os.WriteFile(first.Path, []byte("damaged"), 0o644))
	wantVersion(t, newFetcher(t, cache), ref, first.Pin(), "1.0.0")
	wantVersion(t, newFetcher(t, cache), Ref{Repo: ref.Repo, Name: "web", Version: "^1.1"}, first.Pin(), "1.1.0")

	content.Store(writeRepository(t, "", "second", "1.0.0"))
	_, err := newFetcher(t, assets.Options{}).Fetch(t.Context(), ref, first.Pin())
	wantError(t, err, "/stable/web: it has changed", first.SHA256, hash(packed(t, "web", "1.0.0", "second")))

	server.Close()
	wantVersion(t, newFetcher(t, cache), ref, first.Pin(), "1.0.0")
	_, err = newFetcher(t, cache).Fetch(t.Context(), ref, Pin{})
	wantError(t, err, "check the network")
}

func TestADownloadMustMatchTheIndex(t *testing.T) {
	dir := writeRepository(t, "../stable/", "first", "1.0.0")
	check(t, os.WriteFile(dir+"/stable/web-1.0.0.tgz", packed(t, "web", "1.0.0", "second"), 0o644))
	check(t, os.WriteFile(dir+"/index.yaml", []byte("<html>Please log in</html>"), 0o644))
	f, server := newFetcher(t, assets.Options{}), serve(t, folder(dir))
	_, err := f.Fetch(t.Context(), Ref{Repo: server.URL + "/stable", Name: "web"}, Pin{})
	wantError(t, err, "the repository's index says "+hash(packed(t, "web", "1.0.0", "first")))
	_, err = f.Fetch(t.Context(), Ref{Repo: server.URL, Name: "web"}, Pin{})
	wantError(t, err, "is no index of charts")
}

func TestALoginGoesOnlyToTheRepository(t *testing.T) {
	const password = "p'\"$(x){{y}}:@/"
	content := folder(writeRepository(t, "", "", "1.0.0"))
	elsewhere := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("another port got the login, for %s", r.URL)
		}
		content.ServeHTTP(w, r)
	}))
	for _, prefix := range []string{elsewhere.URL + "/stable/", "moved/"} {
		index := folder(writeRepository(t, prefix, "", "1.0.0"))
		server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if user, got, _ := r.BasicAuth(); user != "me" || got != password {
				w.WriteHeader(http.StatusUnauthorized)
			} else if strings.Contains(r.URL.Path, "moved/") {
				http.Redirect(w, r, elsewhere.URL+"/stable/web-1.0.0.tgz", http.StatusFound)
			} else {
				index.ServeHTTP(w, r)
			}
		}))
		host := server.Listener.Addr().String()
		ref := Ref{Repo: "http://me:wrong@" + host + "/stable", Name: "web"}
		_, err := newFetcher(t, assets.Options{}).Fetch(t.Context(), ref, Pin{})
		if wantError(t, err, "401", "check the repository's login"); strings.Contains(err.Error(), "wrong") {
			t.Errorf("the error shows the password: %v", err)
		}
		ref.Username, ref.Password = "me", password
		wantVersion(t, newFetcher(t, assets.Options{}), ref, Pin{}, "1.0.0")

		f := newFetcher(t, assets.Options{})
		f.Registries = &oci.Client{Registries: map[string]oci.Registry{host: {Login: func() (string, string, error) { return "me", password, nil }}}}
		wantVersion(t, f, Ref{Repo: server.URL + "/stable", Name: "web"}, Pin{}, "1.0.0")
	}
}

func TestAPrivateAuthority(t *testing.T) {
	server := httptest.NewTLSServer(folder(writeRepository(t, "", "", "1.0.0")))
	defer server.Close()
	f, ref := newFetcher(t, assets.Options{}), Ref{Repo: server.URL + "/stable", Name: "web"}
	_, err := f.Fetch(t.Context(), ref, Pin{})
	wantError(t, err, "certificate", "trusted_cas")
	f.Registries = &oci.Client{CAs: []string{string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}}
	wantVersion(t, f, ref, Pin{}, "1.0.0")
}

func TestTheMirrorStandsInForUpstream(t *testing.T) {
	// Upstream is not trusted, so only the mirror can answer for the index and for the absolute URL in it.
	upstream := httptest.NewTLSServer(http.NotFoundHandler())
	defer upstream.Close()
	content := folder(writeRepository(t, upstream.URL+"/stable/", "", "1.0.0"))
	f := newFetcher(t, assets.Options{Mirror: serve(t, http.StripPrefix("/"+upstream.Listener.Addr().String(), content)).URL})
	ref := Ref{Repo: upstream.URL + "/stable", Name: "web"}
	_, err := f.Fetch(t.Context(), ref, Pin{})
	wantError(t, err, "certificate")
	ref.Upstream = true
	wantVersion(t, f, ref, Pin{}, "1.0.0")
}

func TestChartsFromABundle(t *testing.T) {
	dir, manifest := writeRepository(t, "", "", published...), bundle.Manifest{Format: bundle.Format}
	host := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was asked for", r.URL) })).Listener.Addr().String()
	ref := Ref{Repo: "http://me:secret@" + host + "/stable/", Name: "web"}
	for _, version := range published {
		manifest.Files = append(manifest.Files, bundle.File{
			Kind: bundle.Chart, Name: "web", Version: version, From: "http://" + host + "/stable/web",
			Path: "stable/web-" + version + ".tgz", SHA256: hash(packed(t, "web", version, "")),
		})
	}
	text, err := json.Marshal(manifest)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, bundle.ManifestName), text, 0o644))
	f := newFetcher(t, assets.Options{Bundle: dir})
	for want, version := range chosen {
		wantVersion(t, f, Ref{Repo: ref.Repo, Name: "web", Version: want}, Pin{}, version)
	}
	old := wantVersion(t, f, ref, Pin{"1.2.0", manifest.Files[0].SHA256}, "1.2.0")

	_, err = f.Fetch(t.Context(), ref, Pin{"1.2.0", hash(nil)})
	wantError(t, err, "it has changed")
	_, err = f.Fetch(t.Context(), ref, Pin{"1.1.0", hash(nil)})
	wantError(t, err, "pinned to version 1.1.0, and the bundle has only", "slipway bundle")
	_, err = f.Fetch(t.Context(), Ref{OCI: "oci://" + host + "/web"}, Pin{})
	wantError(t, err, "oci://"+host+"/web: it is not in the bundle")

	check(t, os.WriteFile(old.Path, packed(t, "web", "1.2.0", "changed"), 0o644))
	_, err = newFetcher(t, assets.Options{Bundle: dir}).Fetch(t.Context(), ref, old.Pin())
	wantError(t, err, "wrong checksum for web 1.2.0", old.Path)
}

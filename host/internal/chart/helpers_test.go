package chart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway/slipway/host/internal/assets"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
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

// newFetcher has an empty cache unless the options name one, and none of the user's logins.
func newFetcher(t *testing.T, options assets.Options) *Fetcher {
	t.Helper()
	t.Setenv("HELM_REGISTRY_CONFIG", filepath.Join(t.TempDir(), "config.json"))
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	if options.CacheDir == "" {
		options.CacheDir = t.TempDir()
	}
	source, err := assets.Open(options)
	check(t, err)
	return &Fetcher{Assets: source}
}

func chartYAML(name, version string) string {
	return "apiVersion: v2\nname: " + name + "\nversion: " + version + "\n"
}

func writeFolder(t *testing.T, content map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range content {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

// packed is a chart whose values.yaml holds a note, by which two builds of one version differ.
func packed(t *testing.T, name, version, note string) []byte {
	t.Helper()
	data, err := files{"Chart.yaml": []byte(chartYAML(name, version)), "values.yaml": []byte("note: " + note)}.pack()
	check(t, err)
	return data
}

func contentOf(t *testing.T, path string) files {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	all, err := unpack(data)
	check(t, err)
	return all
}

func wantVersion(t *testing.T, f *Fetcher, ref Ref, pin Pin, version string) Archive {
	t.Helper()
	archive, err := f.Fetch(t.Context(), ref, pin)
	check(t, err)
	if inside, err := contentOf(t, archive.Path).metadata(""); err != nil || inside.Version != version || archive.Version != version {
		t.Errorf("%s at %q gave %s, which holds %s (%v); want %s", ref, ref.Version, archive.Version, inside.Version, err, version)
	}
	return archive
}

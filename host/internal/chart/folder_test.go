package chart

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway/slipway/host/internal/assets"
)

func TestOnlyContentDecidesTheHash(t *testing.T) {
	f, random := newFetcher(t, assets.Options{}), rand.New(rand.NewPCG(1, 2))
	for range 20 {
		content := map[string]string{"Chart.yaml": chartYAML("web", "1.0.0")}
		for i := range 1 + random.IntN(6) {
			content[fmt.Sprintf("%s/é%d", strings.Repeat("d", 1+random.IntN(150)), i)] = strings.Repeat("x", random.IntN(2000))
		}
		one, other := writeFolder(t, content), writeFolder(t, content)
		for name := range content {
			check(t, os.Chmod(filepath.Join(other, name), 0o600|os.FileMode(random.IntN(0o200))))
			check(t, os.Chtimes(filepath.Join(other, name), time.Time{}, time.Unix(random.Int64N(1e9), 0)))
		}
		check(t, os.Mkdir(filepath.Join(other, "empty"), 0o755))
		first := wantVersion(t, f, Ref{Path: one}, Pin{}, "1.0.0")
		if second := wantVersion(t, f, Ref{Path: other}, Pin{}, "1.0.0"); first != second {
			t.Fatalf("the same files gave %v and %v", first, second)
		}
		check(t, os.WriteFile(filepath.Join(other, "values.yaml"), nil, 0o644))
		if changed := wantVersion(t, f, Ref{Path: other}, first.Pin(), "1.0.0"); changed.SHA256 == first.SHA256 {
			t.Fatal("a new file left the hash as it was")
		}
	}
}

// Were this hash to change, a new Slipway would upgrade every release that comes from a folder.
func TestPackingStaysTheSame(t *testing.T) {
	if got := hash(packed(t, "web", "1.0.0", strings.Repeat("long", 50000))); got != "fa993188a6f5e9e6011500e7a33a8f87de1d7bf2085cda19879ebf4564a8a3df" {
		t.Errorf("the hash is now %s", got)
	}
}

// ignoring has the files that each .helmignore leaves of ignorable's. TestE2EFoldersAreReadAsHelmReadsThem holds them against helm.
var ignoring = map[string]string{
	"":                                 "a.bak docs/a.bak docs/b.md lib/docs lib/shared.tpl link.tpl linked/shared.tpl templates/a.yaml",
	"\ufeff*.bak\r\n# *.md\n\n lib \n": "docs/b.md link.tpl linked/shared.tpl templates/a.yaml",
	"/*.bak\ndocs/\nlinked/":           "lib/docs lib/shared.tpl link.tpl templates/a.yaml",
	"docs/*.md\nl?b/[a-e]*\n*.tpl":     "a.bak docs/a.bak templates/a.yaml",
	"![Cta.]*":                         "a.bak templates/a.yaml",
}

func ignorable(t *testing.T, helmignore string) string {
	dir := writeFolder(t, map[string]string{
		"Chart.yaml": chartYAML("web", "1.0.0"), ".helmignore": helmignore,
		"a.bak": "", "docs/a.bak": "", "docs/b.md": "", "lib/docs": "", "lib/shared.tpl": "shared", "templates/a.yaml": "", "templates/.a.yaml.swp": "",
	})
	check(t, os.Symlink("lib/shared.tpl", filepath.Join(dir, "link.tpl")))
	check(t, os.Symlink(writeFolder(t, map[string]string{"shared.tpl": "outside"}), filepath.Join(dir, "linked")))
	return dir
}

func listing(all files) string {
	delete(all, "Chart.yaml")
	delete(all, ".helmignore")
	return strings.Join(slices.Sorted(maps.Keys(all)), " ")
}

func TestHelmignoreAndLinks(t *testing.T) {
	f := newFetcher(t, assets.Options{})
	for helmignore, want := range ignoring {
		all := contentOf(t, wantVersion(t, f, Ref{Path: ignorable(t, helmignore)}, Pin{}, "1.0.0").Path)
		if got := listing(all); got != want {
			t.Errorf("%q leaves %s, want %s", helmignore, got, want)
		}
		if text, ok := all["linked/shared.tpl"]; ok && string(text) != "outside" {
			t.Errorf("a linked file holds %q", text)
		}
	}
}

func TestDependenciesAreKnownByTheirOwnNames(t *testing.T) {
	f := newFetcher(t, assets.Options{})
	needs := "dependencies: [{name: db}, {name: cache, alias: one}, {name: cache, alias: two}]\n"
	for _, content := range []map[string]string{
		{"Chart.yaml": chartYAML("web", "1.0.0") + needs},
		{"Chart.yaml": "name: web\nversion: 1.0.0\n", "requirements.yaml": needs},
	} {
		content["charts/_db/Chart.yaml"] = chartYAML("db", "1.0.0")
		_, err := f.Fetch(t.Context(), Ref{Path: writeFolder(t, content)}, Pin{})
		wantError(t, err, "depends on db and cache, which", "helm dependency build")

		content["charts/anything/Chart.yaml"], content["charts/other.tgz"] = chartYAML("db", "1.0.0"), string(packed(t, "cache", "2.0.0", ""))
		wantVersion(t, f, Ref{Path: writeFolder(t, content)}, Pin{}, "1.0.0")
	}
}

func TestAnArchiveIsKeptAsItIs(t *testing.T) {
	f, data := newFetcher(t, assets.Options{}), packed(t, "web", "1.2.3", "")
	file := filepath.Join(writeFolder(t, map[string]string{"web.tgz": string(data)}), "web.tgz")
	archive := wantVersion(t, f, Ref{Path: file, Version: "~1.2"}, Pin{}, "1.2.3")
	_, err := f.Fetch(t.Context(), Ref{Path: file, Version: "2"}, Pin{})
	wantError(t, err, "has version 1.2.3, and 2 was asked for")

	check(t, os.Remove(file))
	if path, err := f.Assets.File(t.Context(), archive.Asset()); err != nil || path != archive.Path || archive.SHA256 != hash(data) {
		t.Errorf("got %v, and %s as an asset: %v", archive, path, err)
	}
}

func TestBadLocalCharts(t *testing.T) {
	f := newFetcher(t, assets.Options{})
	write := func(name, text string) func(string) error {
		return func(dir string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644) }
	}
	for want, spoil := range map[string]func(dir string) error{
		"no such folder or file":        os.RemoveAll,
		"name the folder that has":      func(dir string) error { return os.Remove(dir + "/Chart.yaml") },
		"if gone is a link":             func(dir string) error { return os.Symlink("nowhere", dir+"/gone") },
		"loop is a link to a folder":    func(dir string) error { return os.Symlink(".", dir+"/loop") },
		"pipe is no file":               func(dir string) error { return syscall.Mkfifo(dir+"/pipe", 0o600) },
		"big is larger than helm's":     write("big", strings.Repeat("x", maxFile+1)),
		".helmignore spares":            write(".helmignore", "*.yaml"),
		`"**/a", which helm cannot`:     write(".helmignore", "**/a"),
		"Chart.yaml is not valid":       write("Chart.yaml", "name: ["),
		`the version "one"`:             write("Chart.yaml", chartYAML("web", "one")),
		"library chart, which cannot b": write("Chart.yaml", chartYAML("web", "1.0.0")+"type: library"),
	} {
		dir := writeFolder(t, map[string]string{"Chart.yaml": chartYAML("web", "1.0.0")})
		check(t, spoil(dir))
		_, err := f.Fetch(t.Context(), Ref{Path: dir}, Pin{})
		wantError(t, err, "the chart "+dir, want)
	}
	_, err := f.Fetch(t.Context(), Ref{Path: writeFolder(t, map[string]string{"a.tgz": "text"}) + "/a.tgz"}, Pin{})
	wantError(t, err, "no packed chart", "helm package")
}

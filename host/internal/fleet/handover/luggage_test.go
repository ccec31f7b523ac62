package handover

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/fleet/api"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// Whatever the files are called, each key of the spec must lead to the content that its path had.
func TestEveryPathKeepsItsContent(t *testing.T) {
	dir := t.TempDir()
	var paths []string
	for _, folder := range []string{"", "./", "a/", "b c/"} {
		for _, name := range []string{"motd", "2-motd", ".env", "é f", "__f", "TAKEN"} {
			paths = append(paths, folder+name)
			write(t, filepath.Join(dir, folder+name), filepath.Join(folder, name))
		}
	}
	t.Setenv("TAKEN", "a variable")
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		l, written := &luggage{dir: dir, items: map[string]item{}}, []string{}
		var list []any
		for range 1 + r.IntN(8) {
			if path := paths[r.IntN(len(paths))]; !strings.HasSuffix("/"+path, "/TAKEN") || len(path) > len("./TAKEN") {
				written, list = append(written, path), append(list, path)
			}
		}
		file := map[string]any{"a.b": list}
		// As a tenant's spec is read: a path that could be a key is asked for, and any other is a problem.
		problems := func() (found []host.Problem) {
			for i, value := range list {
				key := strings.TrimPrefix(value.(string), "./")
				if len(validation.IsConfigMapKey(key)) == 0 {
					if _, ok := l.lend(key, true); ok {
						continue
					}
				}
				found = append(found, host.Problem{Key: fmt.Sprintf(`"a.b"[%d]`, i)})
			}
			return found
		}
		for l.mend(file, problems()) {
		}
		data, _ := l.contents()
		for i, path := range written {
			if key := strings.TrimPrefix(list[i].(string), "./"); string(data[key]) != filepath.Clean(path) || key == "TAKEN" {
				t.Fatalf("seed %d: %q became %q, which holds %q", seed, path, key, data[key])
			}
		}
	}
}

func TestVariables(t *testing.T) {
	key := filepath.Join(t.TempDir(), "key.json")
	write(t, key, "content")
	for name, value := range map[string]string{"KEY_FILE": key, "TOKEN": "a/b", "https_proxy": "http://proxy", "SLIPWAY_KEY": "age", "LATER": "x", "AWS_REGION": "r", "UNASKED": "y"} {
		t.Setenv(name, value)
	}
	gather := func(given map[string][]byte) (map[string][]byte, []string) {
		l := &luggage{dir: t.TempDir(), given: given, items: map[string]item{}}
		for _, name := range []string{"KEY_FILE", "TOKEN", "https_proxy", "SLIPWAY_KEY", "NOT_SET"} {
			l.lend(name, false)
		}
		l.takeVariables(map[string]any{"backups": "s3://b/p", "values": map[string]any{"password": map[string]any{"from_env": "LATER"}}})
		for _, name := range without(bucketVariables, "AWS_REGION") {
			delete(l.items, name) // which whoever runs the test may have
		}
		return l.contents()
	}
	data, lines := gather(nil)
	if got := fmt.Sprintf("%s", data); got != "map[AWS_REGION:r KEY_FILE:key.json LATER:x TOKEN:a/b key.json:content]" || !slices.Contains(lines, "  the file "+key+", as key.json") {
		t.Errorf("got %s, shown as %q", got, lines)
	}
	if data, _ := gather(map[string][]byte{"own": nil}); len(data) > 0 {
		t.Errorf("with a Secret of the user's, it took %s", data)
	}
}

func TestAFileWithSeveralLoginsStays(t *testing.T) {
	for text, refused := range map[string]bool{
		"{contexts: [{name: a}], users: [{name: a}, {name: admin}]}": true,
		"{contexts: [{name: a}], users: [{name: a}]}":                false,
		"clouds: {one: {}, two: {}}":                                 true,
		"clouds: {one: {}}":                                          false,
		"users: [ann, bob]":                                          false,
		"\x00 no YAML":                                               false,
	} {
		l := &luggage{items: map[string]item{"config": {[]byte(text), "/home/me/config"}}}
		if err := l.checkLogins(); (err != nil) != refused {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestDifferences(t *testing.T) {
	parse := func(text string) api.File {
		file, err := api.ParseFile([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	got := differences(
		parse("same = [1, 'a']\nwhole = 2.0\npath = 'files/motd'\npassword = 'hunter2'\nours = true\nlist = [1]\n[workers.a]"),
		parse("same = [1, 'a']\nwhole = 2\npath = 'motd'\npassword = 'other'\nlist = [1, 2]\n[workers.b]"),
		func(path, key string) bool { return path == "files/motd" && key == "motd" })
	want := []string{"list[1] is only in the Cluster", "ours is only in the file", "password has another value in the Cluster", "workers.a is only in the file", "workers.b is only in the Cluster"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

package spec

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
)

var seeds = []string{
	head, full, "", "\xff\xfea\x00", head + "kubernetes = 1.34.3\nprotect = “a”\n[api\n",
	"a = '''\n'b' = 1\n'''''\nc = \"\"\"\\\n \\\"\"\"\"\n'd.e'.\"\\u0066\" = 1979-05-27 07:32:00 # ]\n",
	"[[a]]\nb = [{ c = 1 }, [{ c.d = [] }],]\n[[a.e]]\n[a.f]\n[[a]]\nb = { # c\n g = 1,\n}\n",
}

// FuzzLoad requires a cluster or well-formed problems, whatever the file holds.
func FuzzLoad(f *testing.F) {
	for _, s := range seeds {
		f.Add(s)
	}
	path := filepath.Join(f.TempDir(), "cluster.toml")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := Load(t.Context(), path, findPlugin)
		if err == nil {
			if c.Name == "" || c.Pools[0].Count%2 != 1 || len(c.Network.Pods) != 1 || machines(c.Pools) > maxMachines {
				t.Fatalf("accepted %+v", c)
			}
			return
		}
		problems, _ := errors.AsType[Problems](err)
		if len(problems) == 0 && !errors.Is(err, errCrashed) {
			t.Fatalf("no problems in %v", err)
		}
		lines := 1 + strings.Count(text, "\n") + strings.Count(text, "\r")
		for _, p := range problems {
			if p.Line < 0 || p.Line > lines || p.Message == "" || p.Mend == "" || strings.Contains(p.String(), "\n") {
				t.Fatalf("malformed: %#v", p)
			}
		}
	})
}

// FuzzOutline holds the scan to the parser: it must place every value that the
// parser finds, or the limits could be passed and the lines be wrong.
func FuzzOutline(f *testing.F) {
	for _, s := range seeds {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var data map[string]any
		o, excess := scan(text)
		// The parser skips a byte-order mark, which readText has removed by then.
		if excess != nil || strings.IndexAny(text, "\ufeff\ufffd") == 0 || decode(text, &data) != nil || len(o.repeats) > 0 {
			return
		}
		var visit func(key string, data any)
		visit = func(key string, data any) {
			if _, ok := o.places[key]; !ok && key != "" {
				t.Fatalf("%s has no place", key)
			}
			switch d := data.(type) {
			case map[string]any:
				for name, v := range d {
					visit(strings.TrimPrefix(key+"."+toml.Key{name}.String(), "."), v)
				}
			case []map[string]any:
				for i, v := range d {
					visit(element(key, i), v)
				}
			case []any:
				for i, v := range d {
					visit(element(key, i), v)
				}
			}
		}
		visit("", data)
	})
}

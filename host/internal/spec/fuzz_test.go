package spec

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
)

var seeds = []string{
	head, full, "", "\xff\xfea\x00", head + "kubernetes = 1.34.3\nprotect = “a”\n[api\n",
	"a = '''\n'b' = 1\n'''''\nc = \"\"\"\\\n \\\"\"\"\"\n'd.e'.\"\\u0066\" = 1979-05-27 07:32:00 # ]\n",
	"[[a]]\nb = [{ c = 1 }, [{ c.d = [] }],]\n[[a.e]]\n[a.f]\n[[a]]\nb = { # c\n g = 1,\n}\n",
	head + "state = 's3://a-b/c'\nnode = { packages = 'jq', sysctls = { 'a.b' = '1' }, files = [{ path = '/etc/a', content = { from_env = 'A' }, mode = 0o600 }] }\n" +
		"proxy.url = 'http://a:1'\nregistries.'a.example'.mirrors = 'https://b.example'\nkubeadm.api_server.args.v = '2'\n" +
		"health = { max_unhealthy = '40%', unhealthy_range = '[1-2]' }\nrollout = { surge = 1, drain_timeout = '1m' }\n",
	head + "[[addons]]\nname = 'a'\n[[addons.charts]]\nname = 'b'\nchart = 'oci://a.example/b'\nversion = '1.x'\nvalues = { a = [1.5, { b = true }] }\n",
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

// FuzzSavedForms requires that a file gives the same cluster, or the same problems, however it was saved.
func FuzzSavedForms(f *testing.F) {
	for _, s := range seeds {
		f.Add(s)
	}
	inEmptyFolder(f)
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.Contains(text, "\r") {
			return
		}
		want, wantErr := loadAt(t, "cluster.toml", text)
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		wide, err := utf16.NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		for _, form := range []string{"\ufeff" + crlf, wide} {
			if got, err := loadAt(t, "cluster.toml", form); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(err, wantErr) {
				t.Fatalf("%q gives %+v, %v; want %+v, %v", form, got, err, want, wantErr)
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

package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/slipway/slipway/internal/bundle"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, text string) *jsonschema.Schema {
	var schema jsonschema.Schema
	check(t, json.Unmarshal([]byte(text), &schema))
	return &schema
}

func TestGeneratedAPI(t *testing.T) { Promises(t, "go", exportedAPI(t, "../..")) }

// A test in internal/abischema holds the schemas to the types.
func TestGeneratedABI(t *testing.T) {
	entries, err := os.ReadDir("../../abi/schema")
	check(t, err)
	var lines []string
	for _, entry := range entries {
		text, err := os.ReadFile("../../abi/schema/" + entry.Name())
		check(t, err)
		lines = append(lines, Schema(strings.TrimSuffix(entry.Name(), ".json"), parse(t, string(text)))...)
	}
	Promises(t, "abi", lines)
}

// The variables that a plugin names are with its keys.
func TestGeneratedEnvironment(t *testing.T) {
	Promises(t, "env", Literals(t, `^(SLIPWAY_\w+|NO_COLOR|XDG_\w+)$`, "cmd", "host"))
}

// A plugin that changed one of these would lose sight of what it has made. The labels that all share are constants of the SDK.
func TestGeneratedMarks(t *testing.T) {
	plugins, err := os.ReadDir("../../plugins")
	check(t, err)
	var lines []string
	for _, plugin := range plugins {
		for _, mark := range Literals(t, `^\S*slipway\S*$`, "plugins/"+plugin.Name()) {
			lines = append(lines, plugin.Name()+" "+mark)
		}
	}
	Promises(t, "marks", lines)
}

func TestGeneratedBundle(t *testing.T) {
	schema, err := jsonschema.For[bundle.Manifest](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[bundle.Kind](): {Type: "string", Examples: []any{bundle.Program, bundle.Image, bundle.MachineImage, bundle.Chart, bundle.Plugin, bundle.Tool}},
	}})
	check(t, err)
	Promises(t, "bundle", append(Schema(bundle.ManifestName+" $", schema), fmt.Sprint("format ", bundle.Format)))
}

const (
	same   = ""
	grows  = "run `make generate`"
	breaks = "breaking change"
)

type edit struct{ from, to, verdict string }

// judge checks the verdict on a change, and that `make generate` accepts all but a break.
func judge(t *testing.T, e edit, before, after []string) {
	t.Helper()
	baseline := filepath.Join(t.TempDir(), "baseline.txt")
	check(t, promises(baseline, before, true))
	if err := promises(baseline, after, false); (err == nil) != (e.verdict == same) || !strings.Contains(fmt.Sprint(err), e.verdict) {
		t.Errorf("%q to %q: got %v, want %q", e.from, e.to, err, e.verdict)
	}
	refused := promises(baseline, after, true) != nil
	if stillFails := promises(baseline, after, false) != nil; refused != (e.verdict == breaks) || stillFails != refused {
		t.Errorf("%q to %q: generating is refused: %t; the check then fails: %t", e.from, e.to, refused, stillFails)
	}
}

func TestChangesToGo(t *testing.T) {
	const source = `package p
		const Limit = 1
		type Options struct{ Name string; private int; base }
		type base struct{ Shared bool }
		type Store interface{ Get(key string) error }
		type List[T any] []T
		type hidden struct{ Seen int }
		func (Options) Check() {}
		func (*Options) Reset() {}
		func Open(path string, more ...int) *hidden { return nil }`
	edits := []edit{
		{"", "", same},
		{"path string", "file string", same},
		{"key string", "name string", same},
		{"private int", "other string", same},
		{"private int", "Public int", grows},
		{"const Limit", "func New() {}\nconst Limit", grows},
		{"(*Options) Reset", "(Options) Reset", grows},
		{"func Open", "func open", breaks},
		{"...int", "[]int", breaks},
		{"Limit = 1", "Limit = 2", breaks},
		{"Name string", "Name []string", breaks},
		{"Shared bool", "shared bool", breaks},
		{"Seen int", "Saw int", breaks},
		{") error }", ") error; Put() }", breaks},
		{"T any", "T comparable", breaks},
		{"(Options) Check", "(*Options) Check", breaks},
	}
	dir, files := t.TempDir(), fstest.MapFS{"go.mod": {Data: []byte("module example\ngo 1.24\n")}, "internal/p/p.go": {Data: []byte(source)}}
	for i, e := range edits {
		files[fmt.Sprintf("p%d/p.go", i)] = &fstest.MapFile{Data: []byte(strings.Replace(source, e.from, e.to, 1))}
	}
	check(t, os.CopyFS(dir, files))
	byPackage := map[string][]string{}
	for _, line := range exportedAPI(t, dir) {
		pkg, _, _ := strings.Cut(line, ".")
		byPackage[pkg] = append(byPackage[pkg], strings.ReplaceAll(line, pkg+".", "p."))
	}
	if len(byPackage) != len(edits) {
		t.Errorf("%d packages are listed, of %d public ones", len(byPackage), len(edits))
	}
	for i, e := range edits {
		judge(t, e, byPackage["p0"], byPackage[fmt.Sprint("p", i)])
	}
}

func TestChangesToSchemas(t *testing.T) {
	const source = `{"type": "object", "description": "old", "required": ["name"], "properties": {
		"name": {"type": "string", "examples": ["a"]},
		"tags": {"type": "object", "additionalProperties": {"type": "boolean"}},
		"items": {"type": "array", "items": {"type": "object", "properties": {"size": {"type": "integer"}}}}}}`
	for _, c := range []struct{ from, to, message, output string }{
		{`"old"`, `"new"`, same, same},
		{`"tags":`, `"more": true, "tags":`, grows, grows},
		{`["a"]`, `["a", "b"]`, grows, grows},
		{`["name"]`, `["name", "tags"]`, breaks, grows},
		{`["name"]`, `[]`, breaks, breaks},
		{`["a"]`, `["b"]`, breaks, breaks},
		{`"size"`, `"bytes"`, breaks, breaks},
		{`"boolean"`, `"string"`, breaks, breaks},
	} {
		before, after := parse(t, source), parse(t, strings.Replace(source, c.from, c.to, 1))
		judge(t, edit{c.from, c.to, c.message}, Schema("M", before), Schema("M", after))
		judge(t, edit{c.from, c.to, c.output}, Output("M", before), Output("M", after))
	}
}

func TestLiteralsAreThoseOfTheProduct(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.CopyFS(".", fstest.MapFS{
		"go.mod":          {},
		"p/a.go":          {Data: []byte("package p\nimport \"x_import\"\n// \"x_comment\"\nconst b, c = \"x_b\", \"other\"\nfunc f() { g(`x_a`, \"x_b\") }")},
		"p/a_test.go":     {Data: []byte(`package p; const d = "x_test"`)},
		"p/testdata/a.go": {Data: []byte(`package p; const d = "x_data"`)},
	}))
	if got := fmt.Sprint(Literals(t, `^x_`, "p")); got != "[x_a x_b]" {
		t.Errorf("got %s", got)
	}
}

func TestAStalePageFails(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.md")
	check(t, os.WriteFile(path, []byte("above\n"+begin+"old\n"+end+"below\n"), 0o600))
	if err := page(path, "new", false); err == nil || !strings.Contains(err.Error(), "out of date") {
		t.Errorf("got %v", err)
	}
	check(t, page(path, "new", true))
	check(t, page(path, "new", false))
	if text, err := os.ReadFile(path); string(text) != "above\n"+begin+"\nnew\n\n"+end+"below\n" {
		t.Errorf("the page is %q (%v)", text, err)
	}
}

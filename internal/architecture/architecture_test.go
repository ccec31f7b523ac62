// Package architecture holds the module to its rules on who may import what.
package architecture

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/builtin/gobuild"
)

const (
	module = "github.com/slipway/slipway"
	root   = "../.."
)

// sources parses all but the tests, whatever the build tags, by path from the root.
func sources(t *testing.T) map[string]*ast.File {
	files := map[string]*ast.File{}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata" || name == "dist"):
			return fs.SkipDir
		case path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go"):
			files[name], err = parser.ParseFile(token.NewFileSet(), filepath.Join(root, name), nil, parser.SkipObjectResolution)
		}
		return err
	})
	if err != nil || files["abi/abi.go"] == nil {
		t.Fatalf("found %d files: %v", len(files), err)
	}
	return files
}

func within(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }

func text(expr ast.Expr) string {
	literal, ok := expr.(*ast.BasicLit)
	if !ok {
		return ""
	}
	value, _ := strconv.Unquote(literal.Value) // a number has no text
	return value
}

func TestImports(t *testing.T) {
	for name, file := range sources(t) {
		parts := strings.Split(name, "/")
		allowed, limited := map[string][]string{
			"abi":     {"abi"},
			"sdk":     {"abi", "sdk", "internal/native"},
			"plugins": {"abi", "sdk", "internal/kit", path.Join(parts[:min(2, len(parts))]...)},
		}[parts[0]]
		if within(name, "internal/kit") {
			allowed, limited = []string{"abi", "sdk"}, true
		}
		for _, spec := range file.Imports {
			imported := text(spec.Path)
			first, _, _ := strings.Cut(imported, "/")
			switch {
			case imported == "C":
				t.Errorf("%s uses cgo", name)
			case !limited, !strings.Contains(first, "."):
			case !slices.ContainsFunc(allowed, func(dir string) bool { return within(imported, module+"/"+dir) }):
				t.Errorf("%s imports %s, and may import only the standard library and %q", name, imported, allowed)
			}
		}
	}
}

// go mod tidy fetches what an author's imports need, and what their tests need too.
func TestAuthorsNeedNoOtherModule(t *testing.T) {
	sources(t) // as in TestTheAgentStaysSmall
	list := func(args ...string) []string {
		cmd := exec.Command("go", append([]string{"list", "-deps"}, args...)...)
		cmd.Dir, cmd.Stderr = root, t.Output()
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.Fields(string(out))
	}
	imported := list("-f", "{{if .Module}}{{.ImportPath}}{{end}}", "./sdk/...", "./host/plugintest")
	modules := list(append([]string{"-test", "-f", "{{with .Module}}{{.Path}}{{end}}"}, imported...)...)
	if modules = slices.Compact(slices.Sorted(slices.Values(modules))); !slices.Equal(modules, []string{module}) {
		t.Errorf("%q and their tests need the modules %q", imported, modules)
	}
}

func TestNoModuleIsReplaced(t *testing.T) {
	content, err := os.ReadFile(filepath.Join(root, "go.mod"))
	if err != nil {
		t.Fatal(err)
	}
	if regexp.MustCompile(`(?m)^\s*replace\b`).Match(content) {
		t.Error("go.mod has a replace directive, which go install refuses")
	}
}

// The agent is uploaded to every machine.
func TestTheAgentStaysSmall(t *testing.T) {
	sources(t) // go test reuses a result until a file that the test itself opened changes
	agent := gobuild.Agent(gobuild.AgentArchs[0])
	cmd := exec.Command("go", "list", "-deps", agent.Package)
	cmd.Dir, cmd.Stderr = root, t.Output()
	cmd.Env = append(os.Environ(), "GOOS="+agent.GOOS, "GOARCH="+agent.GOARCH, "CGO_ENABLED=0")
	out, err := cmd.Output()
	linked := strings.Fields(string(out))
	if err != nil || !slices.Contains(linked, module+"/host/agent") {
		t.Fatalf("go list gave %q: %v", linked, err)
	}
	for _, heavy := range []string{"k8s.io/client-go", "github.com/tetratelabs/wazero"} {
		if slices.ContainsFunc(linked, func(name string) bool { return within(name, heavy) }) {
			t.Errorf("the agent links %s", heavy)
		}
	}
}

func TestEachCloudHasASuiteAndAPage(t *testing.T) {
	read := func(patterns ...string) (all string) {
		for _, pattern := range patterns {
			names, _ := filepath.Glob(filepath.Join(root, pattern)) // the patterns are sound
			for _, name := range names {
				content, err := os.ReadFile(name)
				if err != nil {
					t.Fatal(err)
				}
				all += strings.ToLower(string(content))
			}
		}
		return all
	}
	table := read("docs/clouds.md")
	for _, name := range gobuild.Plugins {
		if read("docs/"+name+".md") == "" || !strings.Contains(table, "]("+name+".md)") {
			t.Errorf("%s needs a page in docs, and a place in docs/clouds.md", name)
		}
		makesMachines := !strings.Contains(read("plugins/"+name+"/main.go"), "abi.machinesexisting")
		tests := read("internal/"+name+"sim/*_test.go", "testscripts/conformance/"+name+"_test.go")
		if makesMachines && !strings.Contains(tests, "conformancetest.run(") {
			t.Errorf("%s does not go through the conformance suite", name)
		}
	}
}

// A name can reach a comparison through a constant, a map or a function, so the
// host may not spell one at all.
func TestTheHostNamesNoProvider(t *testing.T) {
	providers, err := os.ReadDir(filepath.Join(root, "plugins"))
	if err != nil || len(providers) == 0 {
		t.Fatalf("found %d plugins: %v", len(providers), err)
	}
	for name, file := range sources(t) {
		if !within(name, "host") {
			continue
		}
		ast.Inspect(file, func(node ast.Node) bool {
			if expr, ok := node.(ast.Expr); ok && slices.ContainsFunc(providers, func(p os.DirEntry) bool { return strings.EqualFold(p.Name(), text(expr)) }) {
				t.Errorf("%s names the provider %q; let the plugin's manifest say what is needed", name, text(expr))
			}
			return true
		})
	}
}

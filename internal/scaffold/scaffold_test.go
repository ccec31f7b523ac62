package scaffold

import (
	"go/format"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(text)
		return err
	}))
	return files
}

func TestNothingOfTheTemplatesNameIsLeft(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "Slipway-provider-big-sky")
	_, err := Write(dir, Provider{Module: "example.org/me/sky/v2", SDK: "v1.2.3"})
	check(t, err)
	files := contents(t, dir)
	for name, text := range files {
		if strings.Contains(strings.ToLower(text), templateName) || strings.Contains(text, "/internal/") {
			t.Errorf("%s still speaks of the template", name)
		}
		if filepath.Ext(name) == ".go" {
			if formatted, err := format.Source([]byte(text)); string(formatted) != text {
				t.Errorf("%s is not as gofmt writes it: %v", name, err)
			}
		}
	}
	for name, want := range map[string]string{
		"main.go":        `Env: []string{"BIG_SKY_TOKEN"}`,
		"plugin_test.go": `"example.org/me/sky/v2/fake"`,
		"go.mod":         "require " + SDKModule + " v1.2.3\n",
		"README.md":      "# big-sky",
	} {
		if !strings.Contains(files[name], want) {
			t.Errorf("%s lacks %s", name, want)
		}
	}
	if ours, _ := os.ReadFile("../../go.mod"); !strings.Contains(string(ours), "\ngo "+goVersion+"\n") {
		t.Errorf("the SDK no longer needs Go %s", goVersion)
	}
}

func TestARefusalWritesNothing(t *testing.T) {
	for _, c := range []struct {
		there string
		Provider
		want string
	}{
		{"README.md", Provider{Name: "sky"}, "README.md exists already"},
		{"fake", Provider{Name: "sky"}, "not a directory"},
		{"other", Provider{Name: `sky"`}, "cannot be a plugin's name"},
		{"other", Provider{Name: "azure-stack"}, "AZURE_STACK_TOKEN"},
		{"other", Provider{Name: "sky", Module: "example.com/a\nreplace"}, "cannot be the module's path"},
		{"other", Provider{Name: "sky", Module: "net"}, "cannot be the module's path"},
	} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, c.there), []byte("mine"), 0o644))
		_, err := Write(dir, c.Provider)
		if files := contents(t, dir); err == nil || !strings.Contains(err.Error(), c.want) || len(files) != 1 || files[c.there] != "mine" {
			t.Errorf("want %q; got %v, and %d files", c.want, err, len(files))
		}
	}
}

func TestSDKVersion(t *testing.T) {
	const pseudo = "v0.1.1-0.20260102030405-0123456789ab"
	for cli, want := range map[string]string{
		"v0.1.0": "v0.1.0", "v1.0.0-rc.1": "v1.0.0-rc.1",
		"v0.1.0-dirty": "", "v0.1.0+dirty": "", "v0.1.0-3-g18c792d": "", "18c792d": "", "(devel)": "", "": "", pseudo: "",
	} {
		if got := SDKVersion(cli, &debug.BuildInfo{Main: debug.Module{Path: SDKModule, Version: cli}}); got != want {
			t.Errorf("a build of %q gave %q", cli, got)
		}
	}
	if got := SDKVersion(pseudo, &debug.BuildInfo{Main: debug.Module{Path: SDKModule, Version: pseudo, Sum: "h1:x"}}); got != pseudo {
		t.Errorf("an installed commit gave %q", got)
	}
}

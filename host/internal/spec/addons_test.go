package spec

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func withAddonFiles(t *testing.T) {
	inEmptyFolder(t)
	for name, text := range map[string]string{
		"web/Chart.yaml":      "name: web",
		"base.yaml":           "\ufeffa: {b: 1, c: [1, 2], d: x}\r\n---\r\ne: null\r\n",
		"more.json":           "{\n\t\"a\": {\"c\": [3], \"big\": 9007199254740993}}",
		"list.yaml":           "- a",
		"broken.yaml":         "a: 1\n---\n: : [",
		"objects/b.yaml":      "# only a comment\n---\n{apiVersion: v1, kind: List, items: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: b, namespace: x}}]}",
		"objects/a/deep.json": `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`,
		"objects/README.md":   "no object",
		"objects/.old/c.yaml": "no object",
	} {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAddonsKeepTheFilesOrderAndMergeValuesAsHelmDoes(t *testing.T) {
	withAddonFiles(t)
	c, err := loadAt(t, "cluster.toml", head+`
[[addons]]
name = "one"
[[addons.manifests]]
name  = "first"
files = "objects"
[[addons.charts]]
name         = "second"
chart        = "web"
timeout      = "1h"
values_files = ["base.yaml", "more.json"]
values       = { a = { d = { from_env = "D" } }, global = { env = "prod" }, list = [{ x = 1.5 }] }
[[addons.manifests]]
name    = "third"
content = "{apiVersion: v1, kind: Secret, metadata: {name: s}}"`)
	expect(t, err)
	group := c.Addons[0]
	var names []string
	for _, addon := range group.Addons {
		names = append(names, addon.Namespace+"/"+addon.Name)
		for _, object := range addon.Objects {
			names = append(names, object.String())
		}
	}
	got, _ := json.Marshal([]any{names, group.Addons[1].Values.Fill(func(s Secret) any { return "$" + s.Variable })})
	const want = `[["default/first","ConfigMap a","Deployment.apps x/b","default/second","default/third","Secret s"],` +
		`{"a":{"b":1,"big":9007199254740993,"c":[3],"d":"$D"},"e":null,"global":{"env":"prod"},"list":[{"x":1.5}]}]`
	if string(got) != want || group.Deadline != 2*time.Hour {
		t.Errorf("got  %s, with %s\nwant %s", got, group.Deadline, want)
	}
}

func TestProblemsOfAddons(t *testing.T) {
	withAddonFiles(t)
	const group = "[[addons]]\nname = 'g'\n"
	const chart, manifests = group + "[[addons.charts]]\nname = 'a'\n", group + "[[addons.manifests]]\nname = 'a'\n"
	const web = chart + "chart = 'web'\n"
	for text, want := range map[string]string{
		"[[addons]]":                  "3: addons[0].name: this key is required",
		group + group:                 "6: addons[1].name: another group",
		group + "sequence = true":     "5: ...did you mean `sequenced`",
		group + "deadline = 60":       "5: ...no unit",
		chart:                         "5: addons[0].charts[0].chart: this key is required",
		chart + "chart = 'nginx'":     "7: ...does not exist; ...add repo",
		chart + "chart = 'objects'":   "7: ...no Chart.yaml; ...[[addons.manifests]]",
		chart + "chart = 'https://a'": "7: ...is a URL",
		chart + "chart = 'oci://user:secret@host/web'":               "7: addons[0].charts[0].chart: is not a chart in a registry",
		chart + "chart = 'oci://a.test/b'\nrepo = 'https://a'":       "8: ...has no effect",
		chart + "chart = 'b'\nrepo = 'oci://a'":                      `8: ...chart = "oci://host/path/b"`,
		chart + "chart = 'a/b'\nrepo = 'https://a'":                  "7: ...not a chart's name",
		chart + "chart = 'b'\nrepo = 'https://a'\nversion = 1.10":    "9: ...quote it",
		chart + "chart = 'b'\nrepo = 'https://a'\nversion = 'fresh'": "9: ...neither a version nor a range",
		web + "version = '1.0.0'":                                    "8: ...has no effect",
		web + "namespace = 'Web'":                                    "8: addons[0].charts[0].namespace:",
		web + "values.a = 2026-01-01":                                "8: addons[0].charts[0].values.a: is a date",
		web + "values.a = [nan]":                                     "8: ...not a number",
		web + "values.a = { from_env = '$A' }":                       "8: ...does not name a variable",
		web + "values = { from_env = 'A' }":                          "8: ...as a whole",
		web + "values_files = 'none.yaml'":                           "8: ...no such file",
		web + "values_files = 'list.yaml'":                           "8: ...not a mapping",
		web + "values_files = 'broken.yaml'":                         "8: ...in document 2",
		web + "[[addons.charts]]\nname = 'a'\nchart = 'web'":         "9: ...another add-on in the namespace default",
		manifests:                                    "5: addons[0].manifests[0].files: this key is required",
		manifests + "files = []":                     "7: ...holds no object",
		manifests + "files = 'web'":                  "7: ...Chart.yaml cannot be read: its object 1 lacks",
		manifests + "files = ['objects', 'objects']": "7: ...ConfigMap a a second time",
	} {
		_, err := loadAt(t, "cluster.toml", head+text)
		expect(t, err, want)
	}
}

//go:build e2e && linux

package collect

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/host/internal/assets"
)

func noPin(_, _, _ string) string { return "" }

func testBundle(t *testing.T) *assets.Source {
	if os.Getenv("SLIPWAY_BUNDLE") == "" {
		t.Fatal("SLIPWAY_BUNDLE is not set; run this test by `make e2e`")
	}
	source, err := assets.Open(assets.Options{Bundle: os.Getenv("SLIPWAY_BUNDLE"), CacheDir: t.TempDir()})
	check(t, err)
	return source
}

func TestE2EEachKubeadmNamesItsImages(t *testing.T) {
	source := testBundle(t)
	for _, version := range source.Releases() {
		got, err := KubeadmImages(t.Context(), source, version, noPin)
		check(t, err)
		for _, image := range source.Images(version, runtime.GOARCH) {
			if name, ok := strings.CutPrefix(image.Image, KubernetesRegistry+"/"); ok && !slices.Contains(got, name) {
				t.Errorf("%s lacks %s: %q", version, name, got)
			}
		}
		if len(got) != 7 {
			t.Errorf("%s has %q", version, got)
		}
	}
}

func TestE2EHelmRendersWhatAnInstallWouldRun(t *testing.T) {
	helm, err := NewHelm(t.Context(), testBundle(t), "4.2.0", noPin)
	check(t, err)
	defer helm.Close()
	pod := func(hook, image string) string {
		return "apiVersion: v1\nkind: Pod\nmetadata: {name: a, annotations: {" + hook + "}}\nspec: {containers: [{image: '" + image + "'}]}\n"
	}
	dir := t.TempDir()
	for name, text := range map[string]string{
		"Chart.yaml":                 "{apiVersion: v2, name: web, version: 1.0.0, kubeVersion: '1.34.x'}",
		"values.yaml":                "tag: default",
		"values.schema.json":         `{"properties": {"password": {"minLength": 64}}}`,
		"crds/crd.yaml":              "kind: CustomResourceDefinition\nspec: {group: b.example, names: {kind: B}, versions: [{name: v2}]}",
		"templates/pod.yaml":         pod("", "{{ .Release.Namespace }}/{{ .Release.Name }}:{{ .Values.tag }}"),
		"templates/hook.yaml":        pod("helm.sh/hook: pre-delete", "hook:1"),
		"templates/test.yaml":        pod("helm.sh/hook: test", "test:1"),
		"templates/if.yaml":          `{{ if .Capabilities.APIVersions.Has "a.example/v1/A" }}` + pod("", "optional:1") + "{{ end }}",
		"charts/db/Chart.yaml":       "{apiVersion: v2, name: db, version: 1.0.0}",
		"charts/db/templates/a.yaml": pod("", "db:1"),
	} {
		check(t, os.MkdirAll(filepath.Join(dir, path.Dir(name)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	_, err = run(t.Context(), nil, helm.program, "package", dir, "--destination", dir)
	check(t, err)
	release := Release{Namespace: "shop", Name: "front", Values: []byte(`{"tag": "2", "password": "short"}`), Kubernetes: "1.34.3", Kinds: []string{"a.example/v1/A"}}
	release.Archive, err = os.ReadFile(filepath.Join(dir, "web-1.0.0.tgz"))
	check(t, err)

	text, err := helm.Render(t.Context(), release)
	check(t, err)
	var found Found
	check(t, found.Read(text))
	if got, want := describe(found.Uses)+" "+strings.Join(found.Kinds, " "), "db:1 optional:1 shop/front:2 hook:1 b.example/v2 b.example/v2/B"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	release.Kubernetes = "1.33.4"
	if _, err := helm.Render(t.Context(), release); err == nil || !strings.Contains(err.Error(), "requires kubeVersion") {
		t.Errorf("the error lacks helm's words: %v", err)
	}
}

//go:build e2e

package chart

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/abi"
)

func TestE2EHelmRendersAPatchedChart(t *testing.T) {
	archive, err := files{
		"Chart.yaml":  []byte(chartYAML("web", "1.0.0")),
		"values.yaml": []byte("replicas: 3"),
		"templates/in/all.yaml": []byte(`{{- define "web.name" }}{{ .Release.Name }}{{ end -}}
---
kind: Deployment
metadata: {name: {{ include "web.name" . }}}
spec: {replicas: {{ .Values.replicas }}, paused: true, list: [a, b], big: 20000000, text: "1"}
--- # the next is of another kind
kind: Service
metadata: {name: kept}
spec:
  text: |
    ---
---
kind: Deployment
metadata: {name: second}
`),
		"templates/off.yaml": []byte("{{ if false }}kind: Deployment{{ end }}"),
	}.pack()
	check(t, err)
	patches := []abi.ChartPatch{
		{Template: "in/all.yaml", Kind: "Deployment", Merge: []byte(`{"spec": {"paused": false, "list": ["c"]}}`)},
		{Template: "in/all.yaml", Kind: "Deployment", Merge: []byte(`{"spec": {"note": "{{ fail \"x\" }}\n$(y)"}}`)},
		{Template: "off.yaml", Kind: "Deployment", Merge: []byte(`{"spec": {}}`)},
	}
	patched, err := Patch(archive, patches)
	check(t, err)
	if again, err := Patch(archive, patches); err != nil || !bytes.Equal(again, patched) {
		t.Errorf("a second time it gives other bytes, or %v", err)
	}
	got := render(t, patched)
	const note = `"note":"{{ fail \"x\" }}\n$(y)"`
	want := []string{
		`{"kind":"Deployment","metadata":{"name":"first"},"spec":{"big":20000000,"list":["c"],` + note + `,"paused":false,"replicas":3,"text":"1"}}`,
		`{"kind":"Deployment","metadata":{"name":"second"},"spec":{"list":["c"],` + note + `,"paused":false}}`,
		`{"kind":"Service","metadata":{"name":"kept"},"spec":{"text":"---\n"}}`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// render returns the objects that helm makes of a chart, as JSON, sorted.
func render(t *testing.T, archive []byte) (got []string) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "web.tgz"), archive, 0o600))
	cmd := exec.Command(filepath.Join(os.Getenv("SLIPWAY_BUNDLE"), "bin", "helm"), "template", "first", filepath.Join(dir, "web.tgz"))
	cmd.Env, cmd.Stderr = []string{"HOME=" + dir}, t.Output()
	output, err := cmd.Output()
	check(t, err)

	for document := range strings.SplitSeq("\n"+string(output), "\n---\n") {
		object, err := yaml.YAMLToJSON([]byte(document + "\n"))
		if check(t, err); string(object) != "null" {
			got = append(got, string(object))
		}
	}
	slices.Sort(got)
	return got
}

func TestE2EHelmRendersWhatIsAddedToPods(t *testing.T) {
	archive, err := files{
		"Chart.yaml":          []byte(chartYAML("web", "1.0.0")),
		"templates/NOTES.txt": []byte("kind: Deployment"),
		"templates/_node.tpl": []byte(`{{ define "node" }}{kind: DaemonSet, spec: {template: {metadata: {annotations: null}, spec: {initContainers: null, containers: [{name: a}]}}}}{{ end }}`),
		"templates/node.yaml": []byte(`{{ include "node" . }}`),
		"templates/off.yml":   []byte(`{{ define "unused" }}{{ end }}`),
		"templates/in/all.yaml": []byte(`kind: Deployment
spec:
  unset: {{ .Values.unset }}
  template:
    metadata: {annotations: {sum: {{ include (print $.Template.BasePath "/node.yaml") . | sha256sum | len }} }}
    spec:
      volumes: [{name: own}]
      initContainers: [{name: a}]
      containers: [{name: b, envFrom: [{prefix: own}], volumeMounts: [{name: own}]}]
---
kind: Service
`),
		"charts/db/Chart.yaml":        []byte(chartYAML("db", "1.0.0")),
		"charts/db/templates/db.yaml": []byte(`{kind: StatefulSet, spec: {template: {metadata: {}, spec: {containers: [{name: {{ .Chart.Name }} }]}}}}`),
	}.pack()
	check(t, err)
	added, err := AddToPods(archive, &PodAdditions{
		Annotations: map[string]string{"note": "{{ fail \"x\" }}`"}, Volumes: []corev1.Volume{{Name: "cas"}},
		EnvFrom: []corev1.EnvFromSource{{Prefix: "ours"}}, VolumeMounts: []corev1.VolumeMount{{Name: "cas", MountPath: "/cas"}},
	})
	check(t, err)
	got := render(t, added)
	const note, mount = `"note":"{{ fail \"x\" }}` + "`\"", `{"mountPath":"/cas","name":"cas"}`
	container := func(name string) string {
		return `[{"envFrom":[{"prefix":"ours"}],"name":"` + name + `","volumeMounts":[` + mount + `]}]`
	}
	want := []string{
		`{"kind":"DaemonSet","spec":{"template":{"metadata":{"annotations":{` + note + `}},"spec":{"containers":` + container("a") + `,"initContainers":null,"volumes":[{"name":"cas"}]}}}}`,
		`{"kind":"Deployment","spec":{"template":{"metadata":{"annotations":{` + note + `,"sum":64}},"spec":{"containers":[{"envFrom":[{"prefix":"ours"},{"prefix":"own"}],"name":"b",` +
			`"volumeMounts":[` + mount + `,{"name":"own"}]}],"initContainers":` + container("a") + `,"volumes":[{"name":"cas"},{"name":"own"}]}},"unset":null}}`,
		`{"kind":"Service"}`,
		`{"kind":"StatefulSet","spec":{"template":{"metadata":{"annotations":{` + note + `}},"spec":{"containers":` + container("db") + `,"volumes":[{"name":"cas"}]}}}}`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

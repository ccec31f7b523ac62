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
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "web.tgz"), patched, 0o600))
	cmd := exec.Command(filepath.Join(os.Getenv("SLIPWAY_BUNDLE"), "bin", "helm"), "template", "first", filepath.Join(dir, "web.tgz"))
	cmd.Env, cmd.Stderr = []string{"HOME=" + dir}, t.Output()
	output, err := cmd.Output()
	check(t, err)

	var got []string
	for document := range strings.SplitSeq("\n"+string(output), "\n---\n") {
		object, err := yaml.YAMLToJSON([]byte(document + "\n"))
		if check(t, err); string(object) != "null" {
			got = append(got, string(object))
		}
	}
	const note = `"note":"{{ fail \"x\" }}\n$(y)"`
	want := []string{
		`{"kind":"Deployment","metadata":{"name":"first"},"spec":{"big":20000000,"list":["c"],` + note + `,"paused":false,"replicas":3,"text":"1"}}`,
		`{"kind":"Deployment","metadata":{"name":"second"},"spec":{"list":["c"],` + note + `,"paused":false}}`,
		`{"kind":"Service","metadata":{"name":"kept"},"spec":{"text":"---\n"}}`,
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

package chart

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// PodAdditions are for every pod of Deployments, StatefulSets and DaemonSets.
type PodAdditions struct {
	Annotations map[string]string `json:"annotations"`
	Volumes     []corev1.Volume   `json:"volumes"`
	// These two go to each container. Its own variables win over those of EnvFrom.
	EnvFrom      []corev1.EnvFromSource `json:"envFrom"`
	VolumeMounts []corev1.VolumeMount   `json:"volumeMounts"`
}

// podsTemplate is given what a template has rendered. The additions are a string in it, so nothing in them is evaluated.
const podsTemplate = `{{- define "slipway.pods" }}
{{- $add := fromJson %q }}
{{- range regexSplit "(?m)^---[ \t]*(#.*)?$" (replace "<no value>" "" .) -1 }}
{{- $object := fromYaml . }}
---
{{ if has (toString $object.kind) (list "Deployment" "StatefulSet" "DaemonSet") }}
{{- $pod := $object.spec.template }}
{{- $_ := set $pod.metadata "annotations" (merge dict (default dict $add.annotations) (default dict $pod.metadata.annotations)) }}
{{- with $add.volumes }}{{ $_ = set $pod.spec "volumes" (concat . (default list $pod.spec.volumes)) }}{{ end }}
{{- range $container := concat (default list $pod.spec.initContainers) $pod.spec.containers }}
{{- range $key := list "envFrom" "volumeMounts" }}
{{- with get $add $key }}{{ $_ = set $container $key (concat . (default list (get $container $key))) }}{{ end }}
{{- end }}
{{- end }}
{{- toYaml $object }}{{ else }}{{ . }}{{ end }}
{{- end }}
{{ end }}
`

// objectTemplate matches a template of objects, also in a subchart that is a folder, as `helm package` writes them.
var objectTemplate = regexp.MustCompile(`^((?:charts/[^/]+/)*templates/)(?:[^/]+/)*[^_/][^/]*\.ya?ml$`)

// AddToPods returns a packed chart that renders as the given one does, but for the additions. With
// none it is that one. It needs no value of the chart's, and the same inputs give the same bytes.
func AddToPods(archive []byte, additions *PodAdditions) ([]byte, error) {
	if additions == nil {
		return archive, nil
	}
	all, err := unpack(archive)
	if err != nil {
		return nil, err
	}
	for i, template := range slices.Sorted(maps.Keys(all)) {
		if match := objectTemplate.FindStringSubmatch(template); match != nil {
			moved := fmt.Sprintf("_slipway-pods-%d.tpl", i)
			all[match[1]+moved], all[template] = all[template], fmt.Appendf(nil, `{{ include "slipway.pods" (include (print .Template.BasePath "/%s") .) }}`, moved)
		}
	}
	data, err := json.Marshal(additions)
	if err != nil {
		return nil, err
	}
	all["templates/_slipway-pods.tpl"] = fmt.Appendf(nil, podsTemplate, data)
	return all.pack()
}

// Workload returns the namespace of an object, as JSON, whose pods would get [PodAdditions].
func Workload(object []byte) (namespace string, is bool) {
	var head struct {
		Kind     string
		Metadata struct{ Namespace string }
	}
	err := json.Unmarshal(object, &head)
	return head.Metadata.Namespace, err == nil && slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, head.Kind)
}

// AddToObject is [AddToPods] for one object, as JSON, that is in no chart.
func AddToObject(data []byte, additions *PodAdditions) ([]byte, error) {
	if _, is := Workload(data); !is || additions == nil {
		return data, nil
	}
	var object map[string]any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&object); err != nil {
		return nil, err
	}
	found, _, _ := unstructured.NestedFieldNoCopy(object, "spec", "template", "spec")
	pod, ok := found.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("a %s has no spec.template.spec", object["kind"])
	}
	for name, value := range additions.Annotations {
		if err := unstructured.SetNestedField(object, value, "spec", "template", "metadata", "annotations", name); err != nil {
			return nil, err
		}
	}
	prepend(pod, "volumes", additions.Volumes)
	for _, key := range []string{"initContainers", "containers"} {
		containers, _ := pod[key].([]any)
		for _, item := range containers {
			if container, ok := item.(map[string]any); ok {
				prepend(container, "envFrom", additions.EnvFrom)
				prepend(container, "volumeMounts", additions.VolumeMounts)
			}
		}
	}
	return json.Marshal(object)
}

func prepend[T any](to map[string]any, key string, items []T) {
	for _, item := range slices.Backward(items) {
		own, _ := to[key].([]any)
		to[key] = append([]any{item}, own...)
	}
}

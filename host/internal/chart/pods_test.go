package chart

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAdditionsToAnObjectThatIsInNoChart(t *testing.T) {
	additions := &PodAdditions{Annotations: map[string]string{"a": "b"}, Volumes: []corev1.Volume{{Name: "cas"}}, EnvFrom: []corev1.EnvFromSource{{Prefix: "ours"}}}
	for object, want := range map[string]string{
		`{"kind": "Service"}`: `{"kind": "Service"}`,
		`{"kind": "DaemonSet", "spec": {"big": 20000000, "template": {"spec": {"initContainers": [{}], "containers": [{"envFrom": [{"prefix": "own"}]}]}}}}`: `{"kind":"DaemonSet","spec":{"big":20000000,` +
			`"template":{"metadata":{"annotations":{"a":"b"}},"spec":{"containers":[{"envFrom":[{"prefix":"ours"},{"prefix":"own"}]}],` +
			`"initContainers":[{"envFrom":[{"prefix":"ours"}]}],"volumes":[{"name":"cas"}]}}}}`,
	} {
		if got, err := AddToObject([]byte(object), additions); err != nil || string(got) != want {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
	_, err := AddToObject([]byte(`{"kind": "Deployment"}`), additions)
	wantError(t, err, "a Deployment has no spec.template.spec")
}

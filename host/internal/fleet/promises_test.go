package fleet

import (
	"encoding/json"
	"fmt"
	"regexp"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/internal/compat"
)

// TestGeneratedFleet lists what manifests, scripts and alerts rely on, and what a running controller has left in its cluster.
func TestGeneratedFleet(t *testing.T) {
	lines := append(resourceLines(t), metricLines()...)
	for what, value := range map[string]any{
		"a Cluster's finalizer": api.Finalizer, "the finalizer of its credentials": api.SecretFinalizer("NAME"),
		"the annotation that destroys by ID": api.DestroyIDAnnotation, "the label of a Cluster's Secrets": api.ClusterLabel,
		"the kubeconfig's Secret": api.KubeconfigSecret("NAME"), "the kubeconfig's type": api.KubeconfigType, "the kubeconfig's key": api.KubeconfigKey,
		"the state's Secret": api.StateSecret("NAME"), "the age key's Secret": api.KeySecret("NAMESPACE", "NAME"), "the Lease": api.Controller,
		"the port": api.Port, "the path of metrics": api.MetricsPath, "the path of health": api.HealthPath, "the path of readiness": api.ReadyPath,
		"the default of --namespace": api.DefaultNamespace, "the default of --parallel": api.DefaultParallel,
		"the default of --resync": api.DefaultResync, "the default of --deadline": api.DefaultDeadline, "the default of --lease": api.DefaultLease,
	} {
		lines = append(lines, fmt.Sprintf("%s is %v", what, value))
	}
	const camelCase = `^[A-Z][A-Za-z]+$`
	for _, name := range compat.Literals(t, camelCase, "host/internal/fleet/api/status.go") {
		lines = append(lines, "condition "+name)
	}
	for _, name := range compat.Literals(t, camelCase, "host/internal/fleet/failure.go", "host/internal/outside/refusal.go") {
		lines = append(lines, "reason "+name)
	}
	compat.Promises(t, "fleet", lines)
}

func resourceLines(t *testing.T) (lines []string) {
	object, err := api.CRD()
	if err != nil {
		t.Fatal(err)
	}
	var crd struct {
		Spec struct {
			Group, Scope string
			Names        struct{ Kind, Plural string }
			Versions     []struct {
				Name   string
				Served bool
				Schema struct{ OpenAPIV3Schema *jsonschema.Schema }
			}
		}
	}
	text, err := object.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(text, &crd)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, version := range crd.Spec.Versions {
		if version.Served {
			name := crd.Spec.Group + "/" + version.Name + " " + crd.Spec.Names.Kind
			lines = append(lines, fmt.Sprintf("%s is %s, as %s", name, crd.Spec.Scope, crd.Spec.Names.Plural))
			lines = append(lines, compat.Schema(name, version.Schema.OpenAPIV3Schema)...)
		}
	}
	return lines
}

func metricLines() (lines []string) {
	all := make(chan *prometheus.Desc)
	go func() {
		defer close(all)
		newMetrics(&controller{}).registry.Describe(all)
	}()
	ours := regexp.MustCompile(`fqName: "(slipway_\w+)".* variableLabels: (\{.*?\})`) // a Desc has no other way to tell
	for desc := range all {
		if match := ours.FindStringSubmatch(desc.String()); match != nil {
			lines = append(lines, "metric "+match[1]+match[2])
		}
	}
	return lines
}

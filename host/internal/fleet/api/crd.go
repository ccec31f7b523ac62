package api

import (
	_ "embed"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

//go:embed crd.yaml
var crd []byte

// CRD returns the CustomResourceDefinition of Clusters.
func CRD() (*unstructured.Unstructured, error) {
	var object unstructured.Unstructured
	return &object, yaml.UnmarshalStrict(crd, &object)
}

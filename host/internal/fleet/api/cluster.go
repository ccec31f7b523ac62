package api

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// fleetKey is the one key of a spec that is not the cluster file's.
const fleetKey = "fleet"

// Cluster is the resource.
type Cluster struct {
	metav1.ObjectMeta
	// File is the spec without Fleet.
	File   File
	Fleet  Fleet
	Status Status
}

// Fleet is spec.fleet, which says how the controller is to treat the cluster.
type Fleet struct {
	// Secret names the Secret of the same namespace whose keys are the cluster's variables and files.
	Secret string `json:"secret,omitempty"`
	// Paused keeps the controller from reading or changing the cluster. The condition [Paused] says when it has let go.
	Paused bool `json:"paused,omitempty"`
	// Until is the last phase to apply. The default is all.
	Until string `json:"until,omitempty"`
	// DeleteVolumes has the cluster's volumes destroyed with it.
	DeleteVolumes bool `json:"delete_volumes,omitempty"`
	// Backups is nil if none are scheduled.
	Backups *Backups `json:"backups,omitempty"`
}

// Backups is a schedule.
type Backups struct {
	// Every is a length of time, such as "24h".
	Every string `json:"every"`
	// Keep is how many backups of the cluster are kept. With 0, all are.
	Keep int `json:"keep,omitempty"`
}

// wire is a Cluster as the API server has it, without the cluster file.
type wire struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Fleet Fleet `json:"fleet,omitzero"`
	} `json:"spec"`
	Status Status `json:"status,omitzero"`
}

// Decode reads what a dynamic client returned. The result shares nothing with it.
func Decode(object *unstructured.Unstructured) (*Cluster, error) {
	var w wire
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &w)
	var file File
	if err == nil {
		file, _, err = unstructured.NestedMap(object.Object, "spec")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the Cluster %s/%s: %w", object.GetNamespace(), object.GetName(), err)
	}
	delete(file, fleetKey)
	return &Cluster{ObjectMeta: w.Metadata, File: file, Fleet: w.Spec.Fleet, Status: w.Status}, nil
}

// Encode returns the Cluster for a dynamic client.
func (c *Cluster) Encode() (*unstructured.Unstructured, error) {
	w := wire{Metadata: c.ObjectMeta, Status: c.Status}
	w.Spec.Fleet = c.Fleet
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&w)
	if err != nil {
		return nil, fmt.Errorf("writing the Cluster %s/%s: %w", c.Namespace, c.Name, err)
	}
	object := &unstructured.Unstructured{Object: content}
	object.SetAPIVersion(APIVersion)
	object.SetKind(Kind)
	for key, value := range c.File {
		if err := unstructured.SetNestedField(content, value, "spec", key); err != nil {
			return nil, err
		}
	}
	return object, nil
}

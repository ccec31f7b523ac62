// Package handover gives a cluster to the controller, and takes it back. Either may be killed at any
// moment, and is finished by running it again.
//
// Both keep the Cluster paused for as long as the state is on its way, so that the controller takes
// no missing state for a new cluster, and no deleted Cluster for an order to destroy.
package handover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

const fieldManager = "slipway"

// Desk is where a handover takes place.
type Desk struct {
	// Config leads to the management cluster, as an administrator.
	Config *rest.Config
	// Home is the same way there, as a state records it.
	Home state.Home
	// Namespace is the Cluster's.
	Namespace string
	// Path is the cluster file's.
	Path string
	// Stores has the user's keys.
	Stores state.Options
	// Confirm is shown the steps before anything changes.
	Confirm func(steps []string) error
	Notice  func(string)
}

// desk is a Desk with its clients.
type desk struct {
	Desk
	kube     *kube.Client
	core     *typedcorev1.CoreV1Client
	clusters dynamic.ResourceInterface
}

func (d Desk) open() (*desk, error) {
	client, err1 := kube.Shared(d.Config)
	core, err2 := typedcorev1.NewForConfig(d.Config)
	objects, err3 := dynamic.NewForConfig(d.Config)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	return &desk{d, client, core, objects.Resource(api.Resource).Namespace(d.Namespace)}, nil
}

func (d *desk) dir() string {
	path, _ := filepath.Abs(d.Path) // with no working folder, no file can be read either
	return filepath.Dir(path)
}

// title is how messages call a Cluster.
func (d *desk) title(name string) string { return "the Cluster " + d.Namespace + "/" + name }

// cluster returns nil if there is none.
func (d *desk) cluster(ctx context.Context, name string) (*api.Cluster, error) {
	object, err := d.clusters.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", d.title(name), err)
	}
	return api.Decode(object)
}

// setPaused pauses a Cluster, or starts it and so ends its adoption.
func (d *desk) setPaused(ctx context.Context, c *api.Cluster, paused bool) error {
	type fields = map[string]any
	metadata, fleet := fields{"uid": c.UID}, fields{"paused": true}
	if !paused {
		metadata["annotations"], fleet["paused"] = fields{adoptingAnnotation: nil}, nil
	}
	patch, err := json.Marshal(fields{"metadata": metadata, "spec": fields{"fleet": fleet}})
	if err == nil {
		_, err = d.clusters.Patch(ctx, c.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	}
	return err
}

// controllersStore is where the controller keeps a Cluster's state.
func (d *desk) controllersStore(name string, keys state.Keyring) state.Store {
	options := d.Stores
	options.Keys = keys
	return state.InSecrets(d.core.RESTClient(), d.Namespace, api.StateSecret(name), options)
}

// usersStore is the one that a cluster file names.
func (d *desk) usersStore(file *spec.Head, name string) (state.Store, error) {
	if file.State.Namespace == d.Namespace && file.State.Name == api.StateSecret(name) {
		return nil, fmt.Errorf("%s keeps its state in %s, which is the controller's place for it; name another in the key state, after `slipway state move` if the state is still yours", d.Path, file.State)
	}
	return state.Open(file.State, d.Stores), nil
}

// movedTo reports whether err says that a state has gone to a store, or is on its way there.
func movedTo(err error, to state.Store) bool {
	moved, ok := errors.AsType[*state.MovedError](err)
	return ok && moved.To == to.String()
}

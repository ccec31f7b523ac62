package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/fleet/handover"
	"github.com/slipway/slipway/host/internal/state"
)

// AdoptOptions are optional settings for [Adopt].
type AdoptOptions struct {
	// Namespace is the Cluster's. The default is the context's.
	Namespace string
	// Secret names one there that has the cluster's variables and files. Without it, they are copied from this computer.
	Secret string
	// Until is the last phase that the controller is to apply. The default is all of them.
	Until host.Phase
}

// Adopt hands the cluster of a file over to the controller, and returns its Cluster as namespace/name. It moves nothing
// unless the controller would accept the cluster, and find nothing to change. It is finished by calling it again.
func Adopt(ctx context.Context, path string, target Target, options AdoptOptions) (string, error) {
	if !slices.Contains([]host.Phase{"", host.PhaseInfra, host.PhaseKubernetes, host.PhaseAddons}, options.Until) {
		return "", fmt.Errorf("there is no phase %q; use infra, kubernetes or addons", options.Until)
	}
	desk, err := target.desk(path, options.Namespace)
	if err != nil {
		return "", err
	}
	name, err := desk.Adopt(ctx, api.Fleet{Secret: options.Secret, Until: string(options.Until)})
	return desk.Namespace + "/" + name, safe(err)
}

// ReleaseOptions are optional settings for [Release].
type ReleaseOptions struct {
	// Namespace and Name are the Cluster's. They default to the context's, and to the name in the file.
	Namespace, Name string
	// Wait is how long the controller may take to let go. The default is [host.DefaultWait].
	Wait time.Duration
}

// Release takes a cluster back from the controller, destroying nothing, and returns its Cluster as namespace/name.
// The state goes where the file says, which is written if there is none. It is finished by calling it again.
func Release(ctx context.Context, path string, target Target, options ReleaseOptions) (string, error) {
	desk, err := target.desk(path, options.Namespace)
	if err != nil {
		return "", err
	}
	name, err := desk.Release(ctx, options.Name, cmp.Or(options.Wait, host.DefaultWait))
	return desk.Namespace + "/" + name, safe(err)
}

func (t Target) desk(path, namespace string) (handover.Desk, error) {
	config, home, usual, err := t.reach()
	if err != nil {
		return handover.Desk{}, err
	}
	desk := handover.Desk{
		Config: config, Home: home, Namespace: cmp.Or(namespace, usual), Path: path, Notice: t.notice,
		Confirm: func(steps []string) error { return t.confirm(config.Host, steps) },
	}
	if len(validation.IsDNS1123Label(desk.Namespace)) > 0 {
		return desk, fmt.Errorf("%q is not a namespace's name; use a-z, 0-9 and inner hyphens", desk.Namespace)
	}
	desk.Stores = state.Options{Keys: state.UserKeys(), Notice: t.notice}
	desk.Stores.Lease, err = state.UserLease()
	return desk, err
}

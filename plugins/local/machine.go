package main

import (
	"errors"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// labelRole is what the load balancer finds its targets by.
const labelRole = "slipway-role"

type machineSpec struct {
	common
	Network  sdk.Value[string] `json:"network"`
	Role     abi.Role          `json:"role"`
	MemoryGB int               `json:"memory_gb,omitempty"`
}

var machine = sdk.Kind[machineSpec, outputs]{
	Name:    "machine",
	Machine: true,
	Uses:    []string{network.Name},
	Fields: withCommon(
		abi.Field{Name: "network", Change: abi.ChangeCreateOnly},
		abi.Field{Name: "role", Change: abi.ChangeUpdate},
		abi.Field{Name: "memory_gb", Change: abi.ChangeCreateOnly},
	),
	Observe: observer(machines, func(r resource) machineSpec {
		return machineSpec{common: r.common(), Network: sdk.Known(r.Network), Role: abi.Role(r.Labels[labelRole]), MemoryGB: r.MemoryGB}
	}),
	Create: func(w sdk.Write[machineSpec, outputs]) (result, error) {
		if w.Access == nil {
			return result{}, errors.New("the host sent no SSH keys for the machine")
		}
		labels := sdk.Labels(w.Cluster, w.Name)
		labels[labelRole] = string(w.Spec.Role)
		return create(machines, resource{
			Name: w.Name, Labels: labels, Network: w.Spec.Network.Get(), MemoryGB: w.Spec.MemoryGB,
			Background:     w.Spec.Role == abi.RoleWorker, // so that no pod starves etcd
			AuthorizedKeys: w.Access.AuthorizedKeys, HostKey: w.Access.HostKey,
		})
	},
	Update: func(w sdk.Write[machineSpec, outputs]) (result, error) {
		return update(machines, w, patch{SetLabels: map[string]string{labelRole: string(w.Spec.Role)}})
	},
	Delete: deleter[machineSpec](machines),
	Poll:   pollImage,
}

// pollImage follows the one thing that a write ever waits for.
func pollImage(_ abi.Cluster, tokens []string) ([]sdk.Progress[outputs], error) {
	var reply struct{ State, Error string }
	if err := api.JSON("GET", image, nil, &reply); err != nil {
		return nil, err
	}
	var progress sdk.Progress[outputs]
	switch reply.State {
	case "preparing":
		progress.State = abi.PollPending
	case "failed":
		progress.Err = errors.New(reply.Error)
	default:
		// It is ready, or its preparation ended with an earlier run. The write
		// takes it from there in either case.
		progress.State = abi.PollResume
	}
	return slices.Repeat([]sdk.Progress[outputs]{progress}, len(tokens)), nil
}

package plugintest

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/plan"
)

// Result is what [Host.Apply] or [Host.Destroy] did, also if it failed.
type Result struct {
	// Changes are the writes that were done, in order, such as "create network/demo".
	Changes []string
	// Endpoint, and Nodes by the machine's name, are the answers of the bootstrap interface to an apply.
	Endpoint abi.EndpointResponse
	Nodes    map[string]abi.BootstrapResponse
}

// Apply validates the cluster, brings the cloud in line with the model one write at a time, and
// asks how to reach each machine. It polls without waiting, so a fake should count requests
// rather than seconds.
//
// A machine is named for its cluster, pool and slot, as in "demo-general-0". One that no pool has
// room for is deleted, and none is replaced for being outdated.
func (h *Host) Apply() (Result, error) {
	pools, err := h.validate()
	if err != nil {
		return Result{}, err
	}
	model, machines, err := h.model(pools)
	if err != nil {
		return Result{}, err
	}
	world, err := h.observe(false)
	if err != nil {
		return Result{}, err
	}
	existing, err := world.Machines(h.manifest.Kinds)
	if err != nil {
		return Result{}, err
	}
	p, err := plan.Diff(model, world, nil, h.owned, slices.Collect(maps.Keys(existing))...)
	if err != nil {
		return Result{}, err
	}
	h.owned = p.Owned()
	r := h.newRun()
	if err = r.carryOut(p); err == nil && slices.Contains(h.manifest.Interfaces, abi.InterfaceBootstrap) {
		err = r.bootstrap(model, machines)
	}
	return r.Result, err
}

// Destroy deletes all that the cluster owns but its volumes. As `slipway destroy --id` does,
// it goes only by what the plugin observes, with no model and no pins.
func (h *Host) Destroy() (Result, error) {
	h.Cluster.Pins = nil
	world, err := h.observe(true)
	if err != nil {
		return Result{}, err
	}
	p, err := plan.Destroy(h.manifest.Kinds, world, plan.Destruction{ClusterID: h.Cluster.ID})
	if err != nil {
		return Result{}, err
	}
	r := h.newRun()
	err = r.carryOut(p)
	return r.Result, err
}

// model spreads each pool's machines over its templates.
func (h *Host) model(pools []abi.Pool) (*plan.Model, []abi.Machine, error) {
	var wanted abi.ModelResponse
	if err := h.Call(abi.ExportModel, abi.ModelRequest{Cluster: h.Cluster, Pools: pools}, &wanted); err != nil {
		return nil, nil, err
	}
	pins := map[string]string{}
	maps.Copy(pins, wanted.Pins)
	maps.Copy(pins, h.Cluster.Pins)
	h.Cluster.Pins = pins

	var instances []plan.Instance
	var machines []abi.Machine
	for i, pool := range pools {
		templates := slices.DeleteFunc(slices.Clone(wanted.Templates), func(t abi.Template) bool { return t.Pool != i })
		if len(templates) == 0 {
			return nil, nil, fmt.Errorf("the model has no template for the pool %s", pool.Name)
		}
		for slot := range pool.Count {
			name, template := fmt.Sprintf("%s-%s-%d", h.Cluster.Name, pool.Name, slot), templates[slot%len(templates)]
			instances = append(instances, plan.Instance{Machine: name, Template: template, Slot: slot})
			machines = append(machines, abi.Machine{Name: name, Pool: pool.Name, Role: pool.Role, Zone: template.Zone, Settings: template.Settings})
		}
	}
	model, err := plan.Expand(h.manifest.Kinds, wanted.Tasks, instances)
	if err != nil {
		return nil, nil, fmt.Errorf("the model is faulty: %w", err)
	}
	return model, machines, nil
}

func (h *Host) observe(sweep bool) (plan.World, error) {
	world := plan.World{}
	for _, kind := range h.manifest.Kinds {
		if sweep || !kind.Sweep {
			items, err := h.items(kind.Name)
			if err != nil {
				return nil, fmt.Errorf("observing the kind %s: %w", kind.Name, err)
			}
			world[kind.Name] = plan.Listing{Items: items}
		}
	}
	return world, nil
}

func (h *Host) items(kind string) (items []abi.Item, err error) {
	seen := map[string]bool{}
	for cursor := ""; !seen[cursor]; {
		seen[cursor] = true
		var page abi.ObserveResponse
		err := h.Call(abi.ExportObserve, abi.ObserveRequest{Cluster: h.Cluster, Kind: kind, Cursor: cursor}, &page)
		if items, cursor = append(items, page.Items...), page.Next; err != nil || cursor == "" {
			return items, err
		}
	}
	return nil, errors.New("its pages go round in a circle")
}

func (r *run) bootstrap(model *plan.Model, machines []abi.Machine) error {
	resources := func(machines ...string) (all []abi.Resource) {
		for _, key := range model.Closure(machines...) {
			all = append(all, abi.Resource{Kind: key.Kind, Name: key.Name, Outputs: r.outputs[key]})
		}
		return all
	}
	r.Nodes = map[string]abi.BootstrapResponse{}
	front := []string{""} // the tasks of no machine, and then the control planes
	for _, machine := range machines {
		req := abi.BootstrapRequest{Cluster: r.Cluster, Machine: machine, Mode: abi.ModeJoin, Resources: resources(machine.Name)}
		if machine.Role == abi.RoleControlPlane {
			if front = append(front, machine.Name); len(front) == 2 {
				req.Mode = abi.ModeInit
			}
		}
		var node abi.BootstrapResponse
		if err := r.Call(abi.ExportBootstrap, req, &node); err != nil {
			return fmt.Errorf("bootstrap of %s: %w", machine.Name, err)
		}
		r.Nodes[machine.Name] = node
	}
	return r.Call(abi.ExportEndpoint, abi.EndpointRequest{Cluster: r.Cluster, Resources: resources(front...)}, &r.Endpoint)
}

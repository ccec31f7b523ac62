package main

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// routeSuffix follows the bastion's name in that of its route.
const routeSuffix = "-nat"

type apiRoute struct {
	Destination string `json:"destination"`
	Gateway     string `json:"gateway"`
}

type routeSpec struct {
	Network reference         `json:"network,omitzero"`
	Gateway sdk.Value[string] `json:"gateway"`
}

// The route leads private nodes out through the bastion. It has no labels, so the
// default route of the cluster's own network answers to whichever bastion there is.
// While one bastion replaces another, it leads to the newer and counts for both.
var route = sdk.Kind[routeSpec, outputs]{
	Name:    "route",
	Uses:    []string{subnet.Name, server.Name},
	Fields:  append(sdk.Fields(abi.ChangeCreateOnly, "network"), abi.Field{Name: "gateway", Change: abi.ChangeUpdate}),
	Observe: observeRoute,
	Create:  setRoute,
	Update:  setRoute,
	Delete:  deleteRoute,
	Poll:    pollActions,
}

// exit is a bastion's route, as it would be.
type exit struct {
	server        int64
	task, gateway string
}

// exitsOf puts the newest first. Hetzner's IDs grow.
func exitsOf(cluster abi.Cluster) (exits []exit, _ error) {
	own, err := servers.ours(cluster)
	for _, s := range own {
		if abi.Role(s.Labels[labelRole]) == abi.RoleBastion {
			_, gateway := attachedBy(cluster, s.PrivateNet)
			exits = append(exits, exit{s.ID, s.Labels[sdk.LabelTask] + routeSuffix, gateway})
		}
	}
	slices.SortFunc(exits, func(a, b exit) int { return cmp.Compare(b.server, a.server) })
	return exits, err
}

// superseded reports whether the task is that of a bastion other than the newest.
func superseded(exits []exit, task string) bool {
	return slices.IndexFunc(exits, func(e exit) bool { return e.task == task }) > 0
}

func observeRoute(cluster abi.Cluster, _ string) (page sdk.Page[routeSpec, outputs], err error) {
	n, owner, err := networkOf(cluster)
	r := n.defaultRoute()
	if r == nil || owner.Class != abi.ClassManaged {
		return page, err
	}
	exits, err := exitsOf(cluster)
	for i, e := range exits {
		if i == 0 {
			e.gateway = r.Gateway
		}
		owner.Name = e.task
		page.Items = append(page.Items, sdk.Item[routeSpec, outputs]{
			Owner: owner, ID: idText(n.ID) + ":" + e.task, Spec: routeSpec{Gateway: sdk.Known(e.gateway)}, Outputs: outputs{ID: n.ID},
		})
	}
	return page, err
}

// setRoute also takes away the route to a bastion that is lost or on its way out.
func setRoute(w sdk.Write[routeSpec, outputs]) (result, error) {
	id, wanted := idText(w.Spec.Network.Get()), apiRoute{sdk.Everywhere, w.Spec.Gateway.Get()}
	exits, err := exitsOf(w.Cluster)
	if err != nil {
		return result{}, err
	}
	n, err := networks.get(id)
	switch r := n.defaultRoute(); {
	case err != nil:
		return result{}, err
	case superseded(exits, w.Name):
	case r == nil:
		return networks.action(n.ID, "add_route", wanted).take(id, w.Resume)
	case *r != wanted:
		return networks.action(n.ID, "delete_route", r).take(id, w.Resume)
	}
	return result{Outputs: outputs{ID: n.ID}}, nil
}

// deleteRoute spares a route that leads elsewhere, as to the next bastion.
func deleteRoute(w sdk.Write[routeSpec, outputs]) (string, error) {
	n, err := networks.find(idText(w.Actual.Outputs.ID))
	r := n.defaultRoute()
	if r == nil {
		return "", err
	}
	exits, err := exitsOf(w.Cluster)
	if !slices.ContainsFunc(exits, func(e exit) bool { return e.task == w.Name && e.gateway == r.Gateway }) {
		return "", err
	}
	reply, err := networks.action(n.ID, "delete_route", r).start()
	return reply.deletion(), err
}

// defaultRoute returns nil if there is none, or no network.
func (n *apiNetwork) defaultRoute() *apiRoute {
	if n == nil {
		return nil
	}
	if i := slices.IndexFunc(n.Routes, func(r apiRoute) bool { return r.Destination == sdk.Everywhere }); i >= 0 {
		return &n.Routes[i]
	}
	return nil
}

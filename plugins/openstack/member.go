package main

import (
	"cmp"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type apiMember struct {
	head
	Address string `json:"address"`
	Status  string `json:"provisioning_status"`
}

func membersOf(poolID string) collection[apiMember] {
	return collection[apiMember]{api: octavia, path: pools.at(poolID) + "/members", one: "member"}
}

type memberSpec struct {
	Address  reference `json:"address"`
	Balancer reference `json:"load_balancer,omitzero"`
	Pool     reference `json:"pool,omitzero"`
	Subnet   reference `json:"subnet,omitzero"`
}

// member puts a control plane behind the load balancer. Its token is the load
// balancer's ID, and its write is done when that is free again.
var member = sdk.Kind[memberSpec, outputs]{
	Name:    "member",
	Uses:    []string{loadBalancer.Name, server.Name},
	Fields:  append(sdk.Fields(abi.ChangeCreateOnly, "load_balancer", "pool", "subnet"), abi.Field{Name: "address", Change: abi.ChangeReplace}),
	Observe: observeMembers,
	Create: func(w sdk.Write[memberSpec, outputs]) (result, error) {
		spec := w.Spec
		_, err := membersOf(spec.Pool.Get()).create(object{
			"name": w.Name + "-" + w.Cluster.ID, "address": spec.Address, "protocol_port": sdk.APIPort, "subnet_id": spec.Subnet,
		})
		return result{Pending: spec.Balancer.Get()}, cmp.Or(lockedForGood(spec.Balancer.Get(), err), err)
	},
	Delete: func(w sdk.Write[memberSpec, outputs]) (string, error) {
		spec := w.Actual.Spec
		err := membersOf(spec.Pool.Get()).remove(w.Actual.ID)
		if cause := lockedForGood(spec.Balancer.Get(), err); cause != nil {
			// It must not hold up a destroy, which takes it along with the load balancer.
			sdk.Logf(abi.LogWarn, "the member %s stays for now: %v", w.Name, cause)
			return "", nil
		}
		return deletionToken + spec.Balancer.Get(), err
	},
	Poll: balancers.pollEach(func(id string, deleted bool, b *apiBalancer) progress {
		switch {
		case b != nil && b.locked():
			return progress{}
		case deleted:
			return progress{State: abi.PollDone}
		case b == nil:
			return progress{Err: balancers.gone(id)}
		}
		return progress{State: abi.PollDone, Err: b.usable()}
	}),
}

// lockedForGood tells a 409 that will not pass from the usual one, which has the same words.
func lockedForGood(balancerID string, refusal error) error {
	if sdk.Status(refusal) != statusConflict {
		return nil
	}
	if b, _ := balancers.find(balancerID); b != nil { // if that fails, the refusal is tried again
		return b.usable()
	}
	return nil
}

// observeMembers takes its pages from the list of load balancers, as a pool has few members.
func observeMembers(cluster abi.Cluster, cursor string) (page sdk.Page[memberSpec, outputs], err error) {
	all, next, err := balancers.inProject(cluster, cursor)
	for _, b := range all {
		if !b.belongsTo(cluster) {
			continue
		}
		pool, err := b.pool(cluster)
		var members []apiMember
		if pool.ID != "" {
			members, err = membersOf(pool.ID).all(nil)
		}
		if sdk.IgnoreNotFound(err) != nil {
			return page, err
		}
		for _, m := range members {
			if m.Status == "ERROR" {
				m.Address = "" // so that it is replaced
			}
			if task, ours := strings.CutSuffix(m.Name, "-"+cluster.ID); ours {
				page.Items = append(page.Items, sdk.Item[memberSpec, outputs]{
					Owner: sdk.Owner{Name: task, Class: abi.ClassManaged, ClusterID: cluster.ID}, ID: m.ID,
					Spec: memberSpec{Address: sdk.Known(m.Address), Balancer: sdk.Known(b.ID), Pool: sdk.Known(pool.ID)},
				})
			}
		}
	}
	page.Next = next
	return page, err
}

package main

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// remove keeps a part on which another's depends, since what the Engine would do
// to that one is not known.
func (p part) remove(cluster abi.Cluster, id string) (pending string, err error) {
	users, err := p.users(cluster, id)
	if err != nil {
		return "", err
	}
	for _, user := range users {
		if owner, _ := ownerOf(cluster, user.Name); owner.Class != abi.ClassManaged && !isLeftover(cluster, user.Name) {
			return "", sdk.Fatal("delete or move that in the Anexia Engine, and try again", "%s (%s) uses this %s, and is not the cluster's", user.Name, user.ID, p)
		}
	}
	if len(users) > 0 {
		return "", sdk.Retry("%s still uses this %s", users[0].Name, p)
	}
	return deleteAt(p.path(), id)
}

func deleteAt(path, id string) (pending string, err error) {
	if err := api.JSON("DELETE", below(path, id), nil, nil); err != nil {
		return "", sdk.IgnoreNotFound(err)
	}
	return awaitDeletion + id, nil
}

func (p part) users(cluster abi.Cluster, id string) (users []entry, err error) {
	switch p {
	case frontends:
		return binds.of("frontend", id)
	case backends:
		if users, err = servers.of("backend", id); err != nil {
			return nil, err
		}
		err = frontends.each("load_balancer", configOf(cluster).LoadBalancer, func(f *apiPart) error {
			if f.DefaultBackend.ID == id {
				users = append(users, f.entry)
			}
			return nil
		})
	}
	return users, err
}

func (p part) each(parent, id string, visit func(*apiPart) error) error {
	entries, err := p.of(parent, id)
	for _, e := range entries {
		a, err := p.get(e.ID)
		if a != nil {
			err = visit(a)
		}
		if err != nil {
			return err
		}
	}
	return err
}

// checkPortIsFree guards the others on a shared load balancer: a second bind on
// their port could break its configuration, or take a share of their connections.
func checkPortIsFree(balancer, address string, port int, ignore func(name string) bool) error {
	listening, err := frontends.of("load_balancer", balancer)
	for _, f := range listening {
		err := binds.each("frontend", f.ID, func(b *apiPart) error {
			if b.Port == port && slices.Contains([]string{address, "*", "0.0.0.0", "::"}, cmp.Or(b.Address, "*")) && !ignore(b.Name) {
				return sdk.Fatal("give a new cluster another cloud.api_port or cloud.api_address", "the load balancer has the bind %s on %s:%d already", b.Name, address, port)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return err
}

package lifecycle

import (
	"slices"
)

// Host is a server that exists already, and is to be a machine of the same name.
type Host struct {
	Name string
	// Occupant, if set, is a machine of another name that has the server now.
	Occupant string
}

func (h Host) isHeldBy(m Machine) bool { return m.Name == h.Name || m.Name == h.Occupant }

// freeHosts names those of a pool that could be added now. One that was a machine
// before waits until its server is reset and its Node deleted, or the new Node would go too.
func (c cluster) freeHosts(pool Pool) (names []string) {
	held := map[string]bool{}
	for _, m := range c.Machines {
		held[m.Name] = true
	}
	for _, m := range c.Retired {
		// A restore has no API server yet, and sees to the Nodes itself.
		held[m.Name] = m.Exists || c.Restore != RestoreEtcd
	}
	for _, host := range pool.Hosts {
		if !held[host.Name] && !held[host.Occupant] {
			names = append(names, host.Name)
		}
	}
	return names
}

func (c cluster) addHosts(pool Pool, count int) *Step {
	free := c.freeHosts(pool)
	if len(free) == 0 {
		return &Step{Action: Refuse, Reason: "every host of the control plane is a worker now; list a server that is none in its hosts"}
	}
	return &Step{Action: Add, Pool: pool.Name, Hosts: free[:min(count, len(free))]}
}

// leavingHosts returns the machines that a pool does not list, and the control planes
// that are outdated, since no other can take their place first. Those go first whose
// servers are wanted again, so that the pool is short for the least time.
func (c cluster) leavingHosts(pool Pool) []Machine {
	listed := map[string]bool{}
	for _, host := range pool.Hosts {
		listed[host.Name] = true
	}
	leaving := filter(c.byPool[pool.Name], func(m Machine) bool { return !listed[m.Name] || isControlPlane(m) && isOutdated(m) })
	returns := func(m Machine) bool {
		return slices.ContainsFunc(pool.Hosts, func(host Host) bool { return host.isHeldBy(m) })
	}
	slices.SortStableFunc(leaving, func(a, b Machine) int {
		for _, first := range []func(Machine) bool{func(m Machine) bool { return !m.Ready }, func(m Machine) bool { return m.Cordoned }, returns} {
			if order := before(first(a), first(b)); order != 0 {
				return order
			}
		}
		return 0
	})
	return leaving
}

func (c cluster) whyUnlisted(m Machine) string {
	for _, pool := range c.want.Pools {
		for _, host := range pool.Hosts {
			switch m.Name {
			case host.Name:
				return "it moves to the pool " + pool.Name
			case host.Occupant:
				return "its server is now listed as " + host.Name
			}
		}
	}
	return "it is no longer among the hosts"
}

// awaitsWorker reports whether a worker has to leave its server to the control plane,
// which then keeps its own members until that one has joined.
func (c cluster) awaitsWorker() bool {
	return slices.ContainsFunc(c.controlPlane().Hosts, func(host Host) bool {
		return slices.ContainsFunc(c.Machines, func(m Machine) bool { return isWorker(m) && host.isHeldBy(m) })
	})
}

package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
)

const reasonGone = "its server is gone"

// poolOf gives a pool that is to go the count 0.
func (c cluster) poolOf(m Machine) Pool {
	if i := slices.IndexFunc(c.want.Pools, func(p Pool) bool { return p.Name == m.Pool }); i >= 0 {
		return c.want.Pools[i]
	}
	return Pool{Name: m.Pool, Role: m.Role}
}

func (c cluster) surge(pool Pool) int {
	switch {
	case !slices.ContainsFunc(c.byPool[pool.Name], isOutdated), pool.Count == 0, pool.Role == abi.RoleBastion:
		return 0
	case pool.Role == abi.RoleControlPlane:
		return 1
	}
	return c.want.Surge
}

// missing is how many machines a pool lacks, and could be given now.
func (c cluster) missing(pool Pool) int {
	if c.want.Existing {
		return len(c.freeHosts(pool))
	}
	return pool.Count - len(c.byPool[pool.Name])
}

// add puts each new machine in the zone that has the fewest that will stay.
func (c cluster) add(pool Pool, count int, reason string) *Step {
	if c.want.Existing {
		return c.addHosts(pool, count)
	}
	population := map[string]int{}
	for _, m := range c.byPool[pool.Name] {
		if !isOutdated(m) {
			population[m.Zone]++
		}
	}
	step := &Step{Action: Add, Pool: pool.Name, Reason: reason}
	for range count {
		zone := slices.MinFunc(pool.Zones, func(a, b string) int { return population[a] - population[b] })
		population[zone]++
		step.Zones = append(step.Zones, zone)
	}
	return step
}

// overCount returns the machines by which a pool is over its count, in the order in which they go.
func (c cluster) overCount(pool Pool) (leaving []Machine) {
	if c.want.Existing {
		return c.leavingHosts(pool)
	}
	machines, surge := c.byPool[pool.Name], c.surge(pool)
	if len(machines) <= pool.Count {
		return nil
	}
	line := c.lineUp(machines)
	for left := len(machines); left > pool.Count; left-- {
		// What a roll has added is there to stay, even if it stumbles.
		leaving = append(leaving, line.take(left <= pool.Count+surge))
	}
	return leaving
}

// before sorts what is true first.
func before(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// isLeaving reports whether the machine goes without another being added first.
func (c cluster) isLeaving(m Machine) bool {
	return c.isExcess[m.Name] || isWorker(m) && isOutdated(m) && c.want.Surge == 0
}

// unwanted says why a machine is to go, sooner or later, if it is.
func (c cluster) unwanted(m Machine) string {
	switch {
	case c.isHeld(m.Pool):
		return ""
	case m.Unhealthy != "":
		return m.Unhealthy
	case c.want.RepairOnly && (m.Joined || !m.Replace):
		return ""
	case m.Gone:
		return reasonGone
	case isOutdated(m):
		return m.Outdated
	case c.isExcess[m.Name]:
		return c.shrunk(m)
	}
	return ""
}

func (c cluster) shrunk(m Machine) string {
	if c.want.Existing {
		return c.whyUnlisted(m)
	}
	if count := c.poolOf(m).Count; count > 0 {
		return fmt.Sprintf("its pool is to have %d", count)
	}
	return "its pool is to go"
}

// repairWorkers removes those that are unhealthy, and those that never came to work and need not.
func (c cluster) repairWorkers() *Step {
	for _, m := range filter(c.Machines, isWorker) {
		if m.Joined && m.Unhealthy == "" {
			continue
		}
		if reason := c.unwanted(m); reason != "" {
			return cmp.Or(c.drain(m, reason), act(Retire, m, reason))
		}
	}
	return nil
}

// rollWorkers shrinks and rolls one pool at a time.
func (c cluster) rollWorkers() *Step {
	if c.want.RepairOnly {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(c.byPool)) {
		machines := c.byPool[name]
		if !isWorker(machines[0]) {
			continue
		}
		pool, old := c.poolOf(machines[0]), filter(machines, isOutdated)
		switch excess := c.excess[pool.Name]; {
		case len(excess) > 0:
			return c.removeWorker(excess[0], pool.Count)
		case len(old) > 0 && c.want.Surge > 0:
			return c.add(pool, min(len(old), c.want.Surge), "it takes the place of an outdated machine")
		case len(old) > 0:
			return c.removeWorker(c.lineUp(machines).take(true), pool.Count-1)
		}
	}
	return nil
}

// removeWorker leaves at least so many machines of its pool ready.
func (c cluster) removeWorker(m Machine, least int) *Step {
	others := filter(c.byPool[m.Pool], func(other Machine) bool { return other.Name != m.Name })
	if unready := filter(others, func(other Machine) bool { return !other.Ready }); m.Ready && len(others)-len(unready) < least && len(unready) > 0 {
		return wait(fmt.Sprintf("%s is not ready, so its pool cannot spare %s; %s", unready[0].Name, m.Name, mendByHeal))
	}
	reason := c.unwanted(m)
	return cmp.Or(c.drain(m, reason), act(Retire, m, reason))
}

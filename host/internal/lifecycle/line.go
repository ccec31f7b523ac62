package lifecycle

import (
	"cmp"
	"slices"
)

// line holds a pool's machines in the order in which they go: the unhealthy, then the
// one that has begun to go, the outdated, those of the fullest zone, and last the
// oldest in a roll and the newest otherwise.
type line struct {
	// Each queue has machines of one zone that are all outdated, or all not.
	queues     [][]place
	population map[string]int
}

type place struct {
	*Machine
	// claim is lower the weaker the machine's claim to stay.
	claim, age int
}

func (c cluster) lineUp(machines []Machine) line {
	l := line{population: map[string]int{}}
	for i := range machines {
		m := &machines[i]
		p := place{Machine: m, age: -i}
		if isOutdated(*m) {
			p.age = i
		}
		for _, stays := range []bool{!m.Gone, m.Joined, c.inEtcd(*m), m.Ready, !m.Cordoned, !isOutdated(*m)} {
			if p.claim *= 2; stays {
				p.claim++
			}
		}
		at := slices.IndexFunc(l.queues, func(q []place) bool { return q[0].Zone == m.Zone && isOutdated(*q[0].Machine) == isOutdated(*m) })
		if at < 0 {
			at, l.queues = len(l.queues), append(l.queues, nil)
		}
		l.queues[at] = append(l.queues[at], p)
		l.population[m.Zone]++
	}
	for _, queue := range l.queues {
		slices.SortFunc(queue, l.compare)
	}
	return l
}

func (l line) compare(a, b place) int {
	return cmp.Or(a.claim-b.claim, l.population[b.Zone]-l.population[a.Zone], a.age-b.age)
}

// take removes the first machine, or on request the first that is outdated, if any is.
func (l line) take(outdated bool) Machine {
	var best *[]place
	for i, queue := range l.queues {
		if len(queue) == 0 {
			continue
		}
		if best == nil || cmp.Or(before(outdated && isOutdated(*queue[0].Machine), outdated && isOutdated(*(*best)[0].Machine)), l.compare(queue[0], (*best)[0])) < 0 {
			best = &l.queues[i]
		}
	}
	m := *(*best)[0].Machine
	*best = (*best)[1:]
	l.population[m.Zone]--
	return m
}

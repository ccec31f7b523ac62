package graph

import (
	"fmt"
	"slices"
	"strings"
)

const maxTasks = 100_000

// link resolves names into edges and works out each task's rank. It refuses a name used
// twice, a reference to no task, a cycle, or more than 100,000 tasks besides barriers.
func link(tasks []Task) ([]node, error) {
	work := 0
	for i := range tasks {
		if tasks[i].Run != nil {
			work++
		}
	}
	if work > maxTasks {
		return nil, fmt.Errorf("there are %d tasks, and the limit is %d; split the work", work, maxTasks)
	}

	var faults []error
	nodes := make([]node, len(tasks))
	byName := make(map[string]*node, len(tasks))
	for i := range tasks {
		n := &nodes[i]
		n.Task, n.index = &tasks[i], i
		if byName[n.Name] != nil {
			faults = append(faults, fmt.Errorf("two tasks are named %q", n.Name))
		}
		byName[n.Name] = n
	}
	for i := range nodes {
		n := &nodes[i]
		for _, name := range n.After {
			dep := byName[name]
			if dep == nil {
				faults = append(faults, fmt.Errorf("task %q comes after %q, which does not exist", n.Name, name))
				continue
			}
			dep.dependents = append(dep.dependents, n)
			n.unmet++
		}
	}
	if faults != nil {
		return nil, &joined{faults: faults}
	}

	order, unmet := sorted(nodes)
	if len(order) < len(nodes) {
		return nil, cycle(nodes, byName, unmet)
	}
	for _, n := range slices.Backward(order) {
		for _, d := range n.dependents {
			n.rank = max(n.rank, d.rank)
		}
		if n.Run != nil {
			n.rank++
		}
	}
	return nodes, nil
}

// sorted returns the nodes in dependency order. Those in or behind a cycle are
// left out, and keep a count of unmet dependencies above zero.
func sorted(nodes []node) (order []*node, unmet []int) {
	order = make([]*node, 0, len(nodes))
	unmet = make([]int, len(nodes))
	for i := range nodes {
		if unmet[i] = nodes[i].unmet; unmet[i] == 0 {
			order = append(order, &nodes[i])
		}
	}
	for i := 0; i < len(order); i++ {
		for _, d := range order[i].dependents {
			if unmet[d.index]--; unmet[d.index] == 0 {
				order = append(order, d)
			}
		}
	}
	return order, unmet
}

// cycle names one cycle. Every node that could not be sorted waits for another
// such node, so following them must come back to one already seen.
func cycle(nodes []node, byName map[string]*node, unmet []int) error {
	stuck := func(name string) bool { return unmet[byName[name].index] > 0 }
	name := nodes[slices.IndexFunc(unmet, func(c int) bool { return c > 0 })].Name
	var path []string
	seen := map[string]int{}
	for {
		if at, ok := seen[name]; ok {
			path = path[at:]
			break
		}
		seen[name] = len(path)
		path = append(path, name)
		after := byName[name].After
		name = after[slices.IndexFunc(after, stuck)]
	}
	if more := len(path) - maxListed; more > 1 {
		path = append(path[:maxListed], fmt.Sprintf("%d more", more))
	}
	return fmt.Errorf("tasks wait for each other in a cycle: %s", strings.Join(append(path, name), " after "))
}

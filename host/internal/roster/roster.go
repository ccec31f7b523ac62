// Package roster keeps the list of a cluster's machines: their names and slots, and
// how each compares with the cloud and with its pool.
package roster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/state"
)

// Sync records which machines exist, given the names of the cluster's servers. It
// refuses a server that the roster does not know.
func Sync(s *state.State, live map[string]bool, now time.Time) error {
	strangers := maps.Clone(live)
	var missing []string
	for _, machine := range s.Roster.Machines {
		delete(strangers, machine.Name)
		if live[machine.Name] {
			Made(machine, now)
		}
		machine.Gone = !live[machine.Name] && machine.Stage != state.Named
		if machine.Gone {
			missing = append(missing, machine.Name)
		}
	}
	for _, machine := range s.Roster.Retired {
		delete(strangers, machine.Name)
		machine.Gone = !live[machine.Name]
	}
	Forget(s)
	if len(strangers) == 0 {
		return nil
	}
	cause := fmt.Sprintf("the cloud has machines of this cluster that the state does not list (%s)", list(slices.Sorted(maps.Keys(strangers))))
	if len(missing) > 0 {
		return fmt.Errorf("%s, and lacks some that it does (%s); give a machine that was renamed its name back, or else restore the newest state", cause, list(missing))
	}
	return fmt.Errorf("%s, so the state is probably an old copy; "+
		"if another command was at work meanwhile, run this one again, and otherwise restore the newest state, or delete those machines yourself", cause)
}

// Made records that a machine's server exists.
func Made(machine *state.Machine, now time.Time) {
	if machine.Stage == state.Named {
		machine.Stage, machine.Created = state.Created, now.UTC().Truncate(time.Second)
	}
}

// Forget drops the retired machines of which nothing is left.
func Forget(s *state.State) {
	s.Roster.Retired = slices.DeleteFunc(s.Roster.Retired, func(m *state.Machine) bool { return m.Gone && (m.Node == "" || !s.Initialised) })
}

// Add names a new machine of a pool. It returns the machine whose place that takes, if any.
func Add(s *state.State, pool abi.Pool, template abi.Template) (added *state.Machine, replaces string) {
	r := &s.Roster
	taken := map[int]bool{}
	for _, machine := range r.Machines {
		taken[machine.Slot] = taken[machine.Slot] || machine.Pool == pool.Name
	}
	for _, machine := range r.Retired {
		taken[machine.Slot] = taken[machine.Slot] || machine.Pool == pool.Name && !machine.Gone
	}
	added = &state.Machine{Stage: state.Named, AskedImage: pool.Settings.Image, Machine: abi.Machine{
		Name: Name(s.Cluster, pool.Name, r.Serial), Pool: pool.Name, Role: pool.Role, Zone: template.Zone, Settings: template.Settings,
	}}
	for taken[added.Slot] {
		added.Slot++
	}
	if i := slices.IndexFunc(r.Vacancies, func(v state.Vacancy) bool { return v.Pool == pool.Name }); i >= 0 {
		replaces, added.Repairs = r.Vacancies[i].Machine, r.Vacancies[i].Repairs
		r.Vacancies = slices.Delete(r.Vacancies, i, i+1)
	}
	r.Serial++
	r.Machines = append(r.Machines, added)
	return added, replaces
}

// Retire takes a machine off the roster, after which its server may be deleted. If it
// has failed, its successor's count of repairs is given, and otherwise that is 0.
func Retire(s *state.State, machine *state.Machine, repairs int) {
	r := &s.Roster
	if machine.Gone || repairs > 0 {
		r.Vacancies = append(r.Vacancies, state.Vacancy{Pool: machine.Pool, Machine: machine.Name, Repairs: repairs})
	}
	machine.Gone = machine.Gone || machine.Stage == state.Named
	r.Machines = slices.DeleteFunc(slices.Clone(r.Machines), func(m *state.Machine) bool { return m == machine })
	r.Retired = append(r.Retired, machine)
	Forget(s)
}

// Copy returns a state whose roster can be changed without changing that of s.
func Copy(s *state.State) *state.State {
	each := func(machines []*state.Machine) (copies []*state.Machine) {
		for _, machine := range machines {
			copies = append(copies, new(*machine))
		}
		return copies
	}
	other := *s
	r := &other.Roster
	r.Machines, r.Retired, r.Vacancies, r.Forgotten = each(r.Machines), each(r.Retired), slices.Clone(r.Vacancies), slices.Clone(r.Forgotten)
	return &other
}

func list(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

package host

import (
	"slices"

	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/state"
)

// enter makes a step's change to the roster, if it has one.
func (o *operation) enter(s *state.State, step lifecycle.Step, replaces map[string]string) {
	switch machine := s.Roster.Find(step.Machine); step.Action {
	case lifecycle.Add:
		for _, zone := range step.Zones {
			pool, template, _ := o.survey.catalog.Template(step.Pool, zone)
			added, failed := roster.Add(s, pool, template)
			replaces[added.Name] = failed
		}
		for _, name := range step.Hosts {
			pool, template, _ := o.survey.catalog.Template(step.Pool, "")
			roster.AddHost(s, name, pool.Role, template)
		}
	case lifecycle.Condemn:
		machine.Replace = step.Reason
	case lifecycle.Retire:
		var repairs int
		if o.repair != nil {
			repairs = o.repair.machines[machine.Name].repairs
		}
		roster.Retire(s, machine, repairs)
		if s == o.state {
			o.dismiss(machine.Name)
		}
	}
}

// dismiss drops what the operation knows of a machine that has retired. A host's successor has the same name,
// and what the plan said of the one is no leave to disturb the other.
func (o *operation) dismiss(name string) {
	retired := slices.IndexFunc(o.steps, func(step lifecycle.Step) bool { return step.Action == lifecycle.Retire && step.Machine == name })
	if retired >= 0 {
		o.steps = slices.Delete(o.steps, retired, retired+1)
	}
	o.run.drained = slices.DeleteFunc(o.run.drained, func(other string) bool { return other == name })
	if o.repair != nil {
		delete(o.repair.machines, name)
	}
}

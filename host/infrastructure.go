package host

import (
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/cloud"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/plan"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/state"
)

// infrastructure ties the cloud's half of the graph to the state and to the nodes.
type infrastructure struct {
	run     *cloud.Run
	model   *plan.Model
	changes *plan.Plan
	// claims maps each host that is being claimed to its task.
	claims map[string]string
}

func newInfrastructure(d *draft, model *plan.Model, changes *plan.Plan, writer *state.Writer) infrastructure {
	machines := map[string]*state.Machine{}
	for _, machine := range d.state.Roster.Machines {
		machines[machine.Name] = machine
	}
	return infrastructure{model: model, changes: changes, run: &cloud.Run{
		Cloud:          d.cloud,
		Journal:        savedJournal{writer},
		AuthorizedKeys: []string{d.state.Secrets.SSH.Public},
		Access: func(name string) (access *abi.Access) {
			writer.View(func(s *state.State) {
				access = recipe.Access(s.Secrets.SSH.Public, pki.Key{Public: machines[name].FirstHostKey, Private: s.Secrets.HostKeys[name].First})
			})
			return access
		},
		Made: func(name string) error {
			return writer.Update(func(*state.State) { roster.Made(machines[name], time.Now()) })
		},
	}}
}

func (i infrastructure) Tasks(machines ...string) (names []string) {
	for _, key := range i.model.Closure(machines...) {
		names = append(names, i.changes.Operation(key))
	}
	for _, machine := range machines {
		if task := i.claims[machine]; task != "" {
			names = append(names, task)
		}
	}
	return names
}

func (i infrastructure) Resources(machines ...string) []abi.Resource {
	return i.run.Resources(i.model.Closure(machines...))
}

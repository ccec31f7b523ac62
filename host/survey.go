package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/cloud"
	"github.com/slipway/slipway/host/internal/plan"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

// survey is one reading of the cloud.
type survey struct {
	world   plan.World
	catalog roster.Catalog
	// models holds the plugin's answers, by a digest of the pools that it was asked about.
	models map[string]abi.ModelResponse
	// touched holds the machines whose servers differ from the model.
	touched map[string]bool
	// fresh says that nothing which takes time has been done since.
	fresh bool
}

// read surveys the cloud, and brings the roster up to date with it.
func (o *operation) read(ctx context.Context) error {
	s, manifest := o.state, o.cloud.Manifest
	pools := roster.Pools(s)
	wanted, world, err := o.cloud.Read(ctx, pools)
	if err != nil {
		return err
	}
	if err := checkAccount(s, wanted.Account); err != nil {
		return err
	}
	if err := o.settle(ctx, o.cloud, world, s, o.lock != nil); err != nil {
		return err
	}
	pins := map[string]string{}
	maps.Copy(pins, wanted.Pins)
	maps.Copy(pins, s.Cluster.Pins)
	s.Cluster.Pins, o.cloud.Cluster.Pins = pins, pins

	live, err := world.Machines(manifest.Kinds)
	if err != nil {
		return err
	}
	if o.hasHosts() {
		live = roster.Claimed(s.Roster)
	}
	if err := roster.Sync(s, live, time.Now()); err != nil {
		return err
	}
	o.survey = survey{world: world, models: map[string]abi.ModelResponse{digestOf(pools): wanted}, fresh: true}
	if o.survey.catalog, err = roster.NewCatalog(s.Pools, wanted.Templates, manifest.PoolConfig); err != nil {
		return err
	}
	if o.survey.catalog.Follow(&s.Roster); len(live) == 0 {
		return nil
	}
	model, changes, err := o.diff(ctx, s)
	if err != nil {
		return err
	}
	o.survey.touched = touchedBy(changes)
	outputs, err := world.Outputs()
	if err != nil {
		return err
	}
	o.nodes.Infrastructure = surveyed{model, outputs}
	if s.Initialised && s.Secrets != nil {
		o.nodes.Relocate(ctx)
	}
	return nil
}

func (o *operation) checkNamesakes() error {
	ids := o.survey.world.Namesakes()
	if len(ids) == 0 {
		return nil
	}
	both := "pass --new"
	if o.tenant != nil { // a controller takes no flags
		both = "give this one another name"
	}
	return fmt.Errorf("a cluster named %q exists in the cloud (ID %s), but there is no state for it in %s, so applying would start a second, empty one; "+
		"restore that state, remove the old cluster with `slipway destroy --id %s`, or %s to keep both",
		o.state.Cluster.Name, strings.Join(ids, ", "), o.store, ids[0], both)
}

// diff plans the cloud's changes for a roster: the operation's own, or one that is foreseen.
func (o *operation) diff(ctx context.Context, s *state.State) (*plan.Model, *plan.Plan, error) {
	pools, index := o.survey.catalog.Model(s)
	wanted, asked := o.survey.models[digestOf(pools)]
	if !asked {
		var err error
		if wanted, err = o.cloud.Model(ctx, pools); err != nil {
			return nil, nil, err
		}
		o.survey.models[digestOf(pools)] = wanted
	}
	var instances []plan.Instance
	for _, machine := range s.Roster.Machines {
		if machine.Gone || machine.Host != nil {
			continue
		}
		i := slices.IndexFunc(wanted.Templates, func(t abi.Template) bool { return t.Pool == index[machine.Name] && t.Zone == machine.Zone })
		if i < 0 {
			return nil, nil, fmt.Errorf("the plugin's model has no template for %s, in the zone %q; report this to the plugin's author", machine.Name, machine.Zone)
		}
		instances = append(instances, plan.Instance{Machine: machine.Name, Slot: machine.Slot, Template: wanted.Templates[i]})
	}
	model, err := o.expand(wanted, instances)
	if err != nil {
		return nil, nil, err
	}
	var retired []string
	for _, machine := range s.Roster.Retired {
		retired = append(retired, machine.Name)
	}
	changes, err := plan.Diff(model, o.survey.world, o.spec.Lifecycle, s.Owned, retired...)
	o.repair.spareServers(s, changes)
	return model, changes, err
}

func touchedBy(changes *plan.Plan) map[string]bool {
	touched := map[string]bool{}
	for _, step := range changes.Steps {
		if step.IsMachine() && step.Action != plan.Keep && step.Actual != nil {
			touched[step.Machine] = true
		}
	}
	return touched
}

// surveyed is the cloud's resources as they were found.
type surveyed struct {
	model   *plan.Model
	outputs plan.Outputs
}

var _ provision.Infrastructure = surveyed{}

func (surveyed) Tasks(...string) []string { return nil }

func (s surveyed) Resources(machines ...string) []abi.Resource {
	return cloud.Resources(s.model.Closure(machines...), s.outputs)
}

func (c *Cluster) expand(wanted abi.ModelResponse, instances []plan.Instance) (*plan.Model, error) {
	manifest := c.module.Manifest()
	if !slices.Contains(manifest.Interfaces, abi.InterfaceBootstrap) {
		return nil, errors.New("plugin " + manifest.Name + " cannot set up nodes; use one that has the bootstrap interface")
	}
	model, err := plan.Expand(manifest.Kinds, wanted.Tasks, instances)
	if err != nil {
		return nil, fmt.Errorf("plugin %s: its model is faulty: %w; report this to the plugin's author", manifest.Name, err)
	}
	return model, nil
}

func (c *Cluster) lifecycleProblems(unmatched, known []string) error {
	if len(unmatched) == 0 {
		return nil
	}
	var problems spec.Problems
	for _, key := range unmatched {
		mend := "use a kind or a name that `slipway plan` shows"
		if near := spec.Suggest(key, known); near != "" {
			mend = fmt.Sprintf("did you mean `%s`?", near)
		}
		problems = append(problems, c.spec.Problem("lifecycle."+key, "no resource has this kind or name", mend))
	}
	return problems
}

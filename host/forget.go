package host

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/state"
)

// ForgetOptions are optional settings for [Cluster.Forget].
type ForgetOptions struct {
	// Confirm is as in [ChangeOptions].
	Confirm func(*Plan) error
}

// Forget gives up on the server of a host, so that apply, restore and destroy go on
// without resetting it. It changes only the state, and needs no age key if that is in a folder.
func (c *Cluster) Forget(ctx context.Context, name string, options ForgetOptions) (*Plan, error) {
	report, err := c.forget(ctx, name, options)
	return report, c.safe(err)
}

func (c *Cluster) forget(ctx context.Context, name string, options ForgetOptions) (_ *Plan, err error) {
	if !c.hasHosts() {
		return nil, errors.New("this provider makes its own machines, so there is no host to forget; `slipway replace` or `slipway heal` removes a broken one")
	}
	lock, err := c.store.Lock(ctx, "forget")
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	defer c.blameLoss(lock, &err)
	ctx = lock.Context()
	s, err := c.existing(ctx)
	if err != nil {
		return nil, err
	}
	report := &Plan{Changes: []Change{}}
	if !slices.Contains(s.Roster.Forgotten, name) {
		if err := c.checkForgettable(ctx, s, name); err != nil {
			return nil, err
		}
		report.Changes = append(report.Changes, Change{Action: ActionUpdate, Kind: hostKind, Name: name, Fields: []Field{}, Reason: "its server is given up, for good"})
		report.Warnings = []string{"whatever " + name + " has stays on it, the cluster's keys too: keep it switched off, or wipe it. If it is still listed when it answers again, apply resets it and adds it anew"}
	}
	if options.Confirm != nil {
		if err := options.Confirm(report); err != nil {
			return report, err
		}
	}
	if len(report.Changes) == 0 {
		return report, nil
	}
	return report, lock.Writer(s).Update(func(s *state.State) { s.Roster.Forgotten = append(s.Roster.Forgotten, name) })
}

// forgetStrays stands in for `slipway forget`, which needs a state, when that comes from the backup. It gives up
// the control planes that are neither listed nor answer, and lets those be reset that joined after the backup.
func (r *restoration) forgetStrays(ctx context.Context, o *operation) {
	list := &o.state.Roster
	var dropped []*state.Host
	for _, machine := range slices.Concat(list.Machines, list.Retired) {
		if list.Listed(machine.Name) == nil {
			dropped = append(dropped, machine.Host)
		}
	}
	sightings := o.nodes.Tunnels().Sight(ctx, dropped)
	for _, host := range dropped {
		if seen := sightings[host]; seen.Err != nil && !seen.Behind {
			list.Forgotten = append(list.Forgotten, host.Name)
			r.warn("%s is no longer listed and has no SSH login (%v), so it is given up: keep it switched off, or wipe it", host.Name, seen.Err)
		}
	}
	for _, host := range r.spec.Pools[0].Servers {
		if list.Find(host.Name) == nil {
			list.Forgotten = append(list.Forgotten, host.Name)
		}
	}
}

// checkForgettable refuses a node that answers, unless a reset of it has begun, which may be what fails.
func (c *Cluster) checkForgettable(ctx context.Context, s *state.State, name string) error {
	known := slices.ContainsFunc(roster.Hosts(s.Roster), func(h *state.Host) bool { return h.Name == name })
	if !known && (state.Roster{Hosts: c.listedHosts()}).Listed(name) == nil {
		return fmt.Errorf("the cluster has no host %q; `slipway status` lists them", name)
	}
	machine := s.Roster.Find(name)
	if machine == nil || machine.Node == "" || s.Destroying {
		return nil
	}
	tunnels := c.tunnelsOf(s)
	defer tunnels.Close()
	switch seen := tunnels.Sight(ctx, []*state.Host{machine.Host})[machine.Host]; {
	case seen.Untried():
		return fmt.Errorf("%w; without it there is no telling whether %s is lost", seen.Err, name)
	case seen.Err == nil && seen.Mark == provision.MarkOf(s.Cluster, name):
		return fmt.Errorf("%s answers, so it can be drained and reset; drop it from hosts and run `slipway apply`, or use `slipway replace %[1]s`", name)
	}
	return ctx.Err()
}

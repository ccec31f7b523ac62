package host

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/state"
)

// ReplaceOptions are optional settings for [Cluster.Replace].
type ReplaceOptions struct {
	ChangeOptions
	// RefreshImage makes these machines, and all later ones, from the newest
	// image that the cluster file's choice allows.
	RefreshImage bool
}

// Replace rolls new machines in for a pool, or for one machine, named as for [Cluster.SSH].
// It leaves changes to the cluster file alone, and returns the plan that it followed.
func (c *Cluster) Replace(ctx context.Context, target string, options ReplaceOptions) (*Plan, error) {
	return c.roll(ctx, "replace", target, options.ChangeOptions, func(s *state.State, machines []*state.Machine) error {
		if options.RefreshImage && c.hasHosts() {
			return errors.New("Slipway installs no system on a server that exists, so there is no image to refresh; leave out --refresh-image") //nolint:staticcheck // it starts with a name
		} else if options.RefreshImage {
			maps.DeleteFunc(s.Cluster.Pins, func(key, _ string) bool { return strings.HasPrefix(key, abi.ImagePinPrefix) })
		}
		for _, machine := range machines {
			machine.Replace = "a replacement was asked for"
		}
		return nil
	})
}

// Reboot drains and reboots one machine, or a pool's one at a time. It is otherwise like [Cluster.Replace].
func (c *Cluster) Reboot(ctx context.Context, target string, options ChangeOptions) (*Plan, error) {
	return c.roll(ctx, "reboot", target, options, func(_ *state.State, machines []*state.Machine) error {
		for _, machine := range machines {
			if !machine.HasJoined() {
				return errors.New(machine.Name + " is not set up yet; finish it with `slipway apply`")
			}
			machine.Reboot = cmp.Or(machine.Reboot, &state.Reboot{})
		}
		return nil
	})
}

// roll puts on record what is asked for, so that any later command can finish it.
// If it is on record already, mark is given no machines.
func (c *Cluster) roll(ctx context.Context, command, target string, options ChangeOptions, mark func(*state.State, []*state.Machine) error) (_ *Plan, err error) {
	ctx, o, err := c.beginFrom(ctx, command, options, func(ctx context.Context) (*state.State, error) {
		s, err := c.unsealed(ctx)
		if err != nil {
			return nil, err
		}
		request := state.Request{Command: command, Target: target}
		if slices.Contains(s.Requests, request) {
			c.notice("An earlier `%s %s` was cut short, so only what it left is done now.", command, target)
			return s, mark(s, nil)
		}
		machines, err := findMachines(s.Roster.Machines, target)
		if err != nil {
			return nil, err
		}
		s.Requests = append(s.Requests, request)
		return s, mark(s, machines)
	})
	if err != nil {
		return nil, c.safe(err)
	}
	defer o.finish(&err)
	report, err := o.carryOut(ctx)
	return report, c.safe(err)
}

// findMachines returns a pool's machines, or else the one that is named.
func findMachines(all []*state.Machine, target string) ([]*state.Machine, error) {
	if pool := slices.DeleteFunc(slices.Clone(all), func(m *state.Machine) bool { return m.Pool != target }); len(pool) > 0 {
		return pool, nil
	}
	machine, err := findMachine(all, target)
	return []*state.Machine{machine}, err
}

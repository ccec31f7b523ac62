package host

import (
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
	return c.roll(ctx, "replace", options.ChangeOptions, func(s *state.State) error {
		if options.RefreshImage {
			maps.DeleteFunc(s.Cluster.Pins, func(key, _ string) bool { return strings.HasPrefix(key, abi.ImagePin) })
		}
		machines, err := c.unmarked(s, target, func(m *state.Machine) bool { return m.Replace != "" })
		for _, machine := range machines {
			machine.Replace = "a replacement was asked for"
		}
		return err
	})
}

// Reboot drains and reboots one machine, or a pool's one at a time. It is otherwise like [Cluster.Replace].
func (c *Cluster) Reboot(ctx context.Context, target string, options ChangeOptions) (*Plan, error) {
	return c.roll(ctx, "reboot", options, func(s *state.State) error {
		machines, err := c.unmarked(s, target, func(m *state.Machine) bool { return m.Reboot != nil })
		for _, machine := range machines {
			if !machine.HasJoined() {
				return errors.New(machine.Name + " is not set up yet; finish it with `slipway apply`")
			}
			machine.Reboot = &state.Reboot{}
		}
		return err
	})
}

// roll puts on record what is asked for, so that any later command can finish it.
func (c *Cluster) roll(ctx context.Context, command string, options ChangeOptions, mark func(*state.State) error) (*Plan, error) {
	o, err := c.beginFrom(ctx, command, options, func() (*state.State, error) {
		s, err := c.unsealed()
		if err != nil {
			return nil, err
		}
		return s, mark(s)
	})
	if err != nil {
		return nil, safe(err)
	}
	defer o.end()
	report, err := o.carryOut(ctx)
	return report, safe(err)
}

// unmarked returns the machines that a target names, or none if an earlier command has some of them still to do.
func (c *Cluster) unmarked(s *state.State, target string, marked func(*state.Machine) bool) ([]*state.Machine, error) {
	machines := slices.DeleteFunc(slices.Clone(s.Roster.Machines), func(m *state.Machine) bool { return m.Pool != target })
	if len(machines) == 0 {
		machine, err := findMachine(s.Roster.Machines, target)
		if err != nil {
			return nil, err
		}
		machines = append(machines, machine)
	}
	if slices.ContainsFunc(machines, marked) {
		c.notice("An earlier command began this for %s, so only what it left is done now.", target)
		return nil, nil
	}
	return machines, nil
}

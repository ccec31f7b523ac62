package provision

import (
	"context"
	"errors"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node"
	"github.com/slipway/slipway/host/internal/state"
)

// commandPatience ends a command whose machine went down under it.
const commandPatience = 15 * time.Second

// Reboot restarts a machine once, however often it is interrupted, and waits until it works again.
func (r *Run) Reboot(ctx context.Context, machine *state.Machine, note func(string)) error {
	v := &Visit{run: r, machine: machine}
	// Each attempt has a login of its own, since any may be the boot's last.
	until := func(command func(*node.Conn, context.Context) error) error {
		return r.Await(ctx, note, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, commandPatience)
			defer cancel()
			if err := v.reach(ctx, abi.ModeJoin); err != nil {
				return err
			}
			defer v.Close()
			return command(v.Conn, ctx)
		})
	}
	if !machine.Reboot.Marked {
		if err := until((*node.Conn).MarkBoot); err != nil {
			return err
		}
		if err := r.State.Update(func(*state.State) { machine.Reboot.Marked = true }); err != nil {
			return err
		}
	}
	if err := until((*node.Conn).EndMarkedBoot); err != nil {
		return err
	}
	// What Kubernetes says of its pods may be from before the reboot.
	if machine.Role == abi.RoleControlPlane {
		if err := until((*node.Conn).Serving); err != nil {
			return err
		}
	}
	if machine.Role != abi.RoleBastion {
		if err := r.checkPod(ctx, machine, note); err != nil {
			return err
		}
	}
	return r.State.Update(func(*state.State) { machine.Reboot = nil })
}

func (r *Run) checkPod(ctx context.Context, machine *state.Machine, note func(string)) error {
	api, err := r.API()
	if err != nil {
		return err
	}
	check := r.podCheck(machine)
	if err := r.Await(ctx, note, func(ctx context.Context) error { return api.RunCheck(ctx, check) }); err != nil {
		return errors.Join(err, api.EndCheck(ctx, check))
	}
	return r.Await(ctx, note, func(ctx context.Context) error { return api.EndCheck(ctx, check) })
}

package provision

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/state"
)

// adminLifetime outlasts the upgrade of a large cluster. The key never leaves memory.
const adminLifetime = 7 * 24 * time.Hour

// Tunnels returns the ways to the machines that were on the roster at the last [Run.Reconnect].
func (r *Run) Tunnels() *Tunnels {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tunnels == nil {
		r.tunnels = NewTunnels(r.World, r.State.View)
	}
	return r.tunnels
}

// API returns an administrator's client. It sends nothing yet.
func (r *Run) API() (_ *kube.Client, err error) {
	tunnels := r.Tunnels()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.admin == nil {
		var address string
		r.State.View(func(s *state.State) { address = s.Endpoint.External })
		_, r.admin, err = tunnels.Admin(address, adminLifetime)
	}
	return r.admin, err
}

// Reconnect makes later calls take up the state's keys, address and machines as they are then.
func (r *Run) Reconnect() { r.Close() }

// Close ends the connections to the machines.
func (r *Run) Close() {
	for _, m := range r.members {
		m.visit.Close()
	}
	r.forgetAPI()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tunnels != nil {
		r.tunnels.Close()
	}
	r.members, r.tunnels = nil, nil
}

func (r *Run) forgetAPI() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.admin != nil {
		r.admin.Close()
	}
	r.admin = nil
}

// Relocate finds where the bastion and the control planes are now. One that
// has no address, as when it has stopped, keeps its last.
func (r *Run) Relocate(ctx context.Context) {
	_ = r.locate(ctx, func(m *state.Machine) bool { return m.Role != abi.RoleWorker && m.NodeIP != "" })
}

// locate notes where some machines are now, for tunnels to go through.
func (r *Run) locate(ctx context.Context, chosen func(*state.Machine) bool) (failures error) {
	var machines []*state.Machine
	r.State.View(func(s *state.State) {
		machines = slices.DeleteFunc(slices.Clone(s.Roster.Machines), func(m *state.Machine) bool { return m.Gone || !chosen(m) })
	})
	for _, machine := range machines {
		found, err := r.describe(ctx, machine, abi.ModeJoin)
		if failures = errors.Join(failures, err); err == nil {
			r.State.Amend(func(*state.State) { machine.SSH = found.SSH })
		}
	}
	return failures
}

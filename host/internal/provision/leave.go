package provision

import (
	"context"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/state"
)

// leavePatience is short, since deleting the server has the same effect in the end.
const leavePatience = 3 * time.Second

// DismissClients is for a control plane that has just left etcd. Its API server
// would keep its clients, and answer none, until the server is deleted.
func (r *Run) DismissClients(ctx context.Context, machine *state.Machine) error {
	ctx, cancel := context.WithTimeout(ctx, leavePatience)
	defer cancel()
	v := &Visit{run: r, machine: machine}
	if err := v.reach(ctx, abi.ModeJoin); err != nil {
		return err
	}
	defer v.Close()
	return v.Conn.StopAPIServer(ctx)
}

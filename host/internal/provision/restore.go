package provision

import (
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/state"
)

// InitPlan returns the plan that starts a control plane on the machine.
func (v *Visit) InitPlan() (plan protocol.Plan, err error) {
	v.run.State.View(func(s *state.State) {
		// A machine may be reached before the address is known.
		v.Node.Endpoint = s.Endpoint
		plan, err = v.Node.Init(s.Secrets.PKI, s.Endpoint, kube.NewToken(checkID(v.machine)))
	})
	return plan, err
}

package provision

import (
	"context"
	"errors"
	"fmt"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/state"
)

// Visit is a login to one machine.
type Visit struct {
	Node recipe.Node
	Conn *node.Conn
	Arch string

	run     *Run
	machine *state.Machine
}

// Visit logs in to a machine, waiting for it if need be, and installs the agent.
// The caller must call [Visit.Close].
func (r *Run) Visit(ctx context.Context, machine *state.Machine, note func(string)) (*Visit, error) {
	v := &Visit{run: r, machine: machine}
	if machine.Gone && machine.Host != nil {
		return nil, fmt.Errorf("the server of %s is given up; `slipway apply` takes it out of the cluster", machine.Name)
	} else if machine.Gone {
		return nil, fmt.Errorf("%s does not exist in the cloud; `slipway heal` replaces it", machine.Name)
	}
	if err := r.Await(ctx, note, func(ctx context.Context) error { return v.reach(ctx, abi.ModeJoin) }); err != nil {
		return nil, err
	}
	if err := v.install(ctx); err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

// reach makes one attempt to log in.
func (v *Visit) reach(ctx context.Context, mode abi.BootstrapMode) (err error) {
	if v.Node.SSH.Address == "" {
		response, err := v.run.describe(ctx, v.machine, mode)
		if err != nil {
			return fatal{err}
		}
		v.run.State.View(func(s *state.State) {
			v.Node = recipe.Node{
				BootstrapResponse: response, Cluster: s.Cluster, Role: v.machine.Role, Pool: v.machine.Pool, Taints: marksOf(s, v.machine).Taints,
				ImageRegistry: s.ImageRegistry, Offline: v.run.Assets.Bundled(),
			}
			Dress(s, &v.Node)
		})
	}
	var login node.Login
	tunnels := v.run.Tunnels()
	v.run.State.View(func(s *state.State) { login = tunnels.Login(v.machine, v.Node.SSH, s.Secrets.SSH) })
	v.Conn, err = node.Dial(ctx, login)
	if v.machine.Host != nil {
		return v.recognise(ctx, err)
	}
	// While it boots, a machine may show the image's key before it has ours.
	if errors.Is(err, node.ErrHostKey) && v.machine.FirstHostKey == "" {
		return fatal{fmt.Errorf("%w; another machine may have taken the address %s, so find out which before you go on", err, v.Node.SSH.Address)}
	} else if err != nil {
		return fmt.Errorf("no SSH login at %s: %w", v.Node.SSH.Address, err)
	}
	return nil
}

func (v *Visit) install(ctx context.Context) error {
	facts, err := v.Conn.Install(ctx, v.run.agentFor)
	v.Arch, v.Node.CgroupV1, v.Node.Volatile = facts.Arch, facts.CgroupV1, facts.Volatile
	v.Node.SharedKernel = v.Node.SharedKernel || facts.Container
	return err
}

// Run has the agent carry out a plan.
func (v *Visit) Run(ctx context.Context, plan protocol.Plan, note func(string)) error {
	ctx, cancel := context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	plan.Push, plan.AssetDir = v.Node.PushAssets || v.run.Assets.Bundled(), v.Node.AssetDir
	return v.Conn.Run(ctx, plan, v.run.Assets, note)
}

// Close logs out.
func (v *Visit) Close() {
	if v.Conn != nil {
		v.Conn.Close()
	}
}

func (r *Run) describe(ctx context.Context, machine *state.Machine, mode abi.BootstrapMode) (abi.BootstrapResponse, error) {
	request := abi.BootstrapRequest{Cluster: r.cluster(), Machine: machine.Machine, Mode: mode, Resources: r.Infrastructure.Resources(machine.Name)}
	if machine.Host == nil {
		return Describe(ctx, r.Plugin, request)
	}
	request.Host = new(machine.Host.Public())
	response, err := Describe(ctx, r.Plugin, request)
	response.SSH = machine.Host.SSH()
	return response, err
}

package provision

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/node"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/state"
)

// Tunnels are the ways to a cluster's private addresses. None is opened before
// it is used, and each goes where the state then says that its machine is.
type Tunnels struct {
	world outside.World
	view  func(func(*state.State))
	// Bastion is nil if the cluster has none.
	Bastion *node.Gateway

	mu sync.Mutex
	// controlPlanes holds those that have been used, and is nil after Close.
	controlPlanes map[*state.Machine]*node.Gateway
	// jumps are the user's own bastions, which are no machines of the cluster.
	jumps   map[state.Access]*node.Gateway
	clients []*kube.Client
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

const (
	tunnelPatience = 10 * time.Second
	// loginPatience is how long a control plane has to show that an old login works.
	loginPatience = 2 * time.Second
)

// NewTunnels is given the way to read an unsealed state. The caller must call
// [Tunnels.Close].
func NewTunnels(world outside.World, view func(func(*state.State))) *Tunnels {
	t := &Tunnels{world: world, view: view, controlPlanes: map[*state.Machine]*node.Gateway{}, jumps: map[state.Access]*node.Gateway{}}
	view(func(s *state.State) {
		gone := false
		for _, machine := range s.Roster.Machines {
			// The oldest that is left: while one is replaced, the newer may not be set up.
			if machine.Role == abi.RoleBastion && (t.Bastion == nil || gone) {
				t.Bastion, gone = t.gateway(machine), machine.Gone
			}
		}
	})
	return t
}

func (t *Tunnels) gateway(machine *state.Machine) *node.Gateway {
	return node.NewGateway(machine.Name, func() (login node.Login) {
		t.view(func(s *state.State) { login = t.Login(machine, machine.SSH, s.Secrets.SSH) })
		return login
	})
}

// from returns the way to make connections from a control plane.
func (t *Tunnels) from(machine *state.Machine) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		t.mu.Lock()
		gateway := t.controlPlanes[machine]
		if gateway == nil && t.controlPlanes != nil {
			gateway = t.gateway(machine)
			t.controlPlanes[machine] = gateway
		}
		t.mu.Unlock()
		if gateway == nil {
			return nil, net.ErrClosed
		}
		gateway.Verify(ctx, loginPatience)
		return gateway.DialContext(ctx, network, address)
	}
}

// Admin returns an administrator's access to the API server at host:port, and a
// client with it, which goes through SSH if that address is private.
func (t *Tunnels) Admin(address string, lifetime time.Duration) (access kube.Access, client *kube.Client, err error) {
	t.view(func(s *state.State) {
		access, err = AdminAccess(s.Cluster.Name, address, s.Secrets.PKI, lifetime)
		if s.Endpoint.Private {
			access.Dial = t.dialAPI
		} else if !t.world.IsComputer() {
			access.Dial = t.world.Dial
		}
	})
	if err == nil {
		client, err = kube.NewClient(access)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.clients = append(t.clients, client)
	return access, client, err
}

// dialAPI goes from the bastion to the load balancer. With no bastion it goes from
// a control plane to its own server, since that may be unable to use the balancer.
func (t *Tunnels) dialAPI(ctx context.Context, network, address string) (net.Conn, error) {
	if t.Bastion != nil {
		return t.Bastion.DialContext(ctx, network, address)
	}
	type server struct {
		address string
		dial    dialFunc
	}
	var servers []server
	t.view(func(s *state.State) {
		for _, machine := range s.Roster.Machines {
			if machine.Role == abi.RoleControlPlane && machine.HasJoined() && !machine.Gone {
				servers = append(servers, server{recipe.APIAddress(machine.NodeIP), t.from(machine)})
			}
		}
	})
	err := errors.New("no control plane that has joined is left")
	// As with a load balancer, a new connection must be able to reach another server.
	for _, i := range rand.Perm(len(servers)) {
		var conn net.Conn
		// One that is down must leave time for the next.
		attempt, cancel := context.WithTimeout(ctx, tunnelPatience/time.Duration(len(servers)))
		conn, err = servers[i].dial(attempt, network, servers[i].address)
		if cancel(); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// Close ends the tunnels, and the connections of the clients that [Tunnels.Admin] made.
func (t *Tunnels) Close() {
	t.mu.Lock()
	open := slices.Concat(slices.Collect(maps.Values(t.controlPlanes)), slices.Collect(maps.Values(t.jumps)))
	clients := t.clients
	t.controlPlanes, t.jumps, t.clients = nil, nil, nil
	t.mu.Unlock()
	for _, client := range clients {
		client.Close()
	}
	for _, gateway := range open {
		gateway.Close()
	}
	t.Bastion.Close()
}

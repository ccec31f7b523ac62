package provision

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway/slipway/host/internal/fork"
	"github.com/slipway/slipway/host/internal/node"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	// serversAtOnce is how many are looked over side by side.
	serversAtOnce = 32
	// sightPatience bounds the look at one server.
	sightPatience = 45 * time.Second
)

func (t *Tunnels) loginOf(host state.Host, login state.Access) node.Login {
	return node.Login{World: t.world, SSH: login.SSH(), Own: &node.OwnKeys{KeyFile: login.Key, KnownHosts: host.KnownHosts, Pin: login.HostKey}}
}

// hostLogin accepts only host keys that are listed or pinned.
func (t *Tunnels) hostLogin(host state.Host) node.Login {
	login := t.loginOf(host, host.Access)
	if host.Bastion.Address == "" {
		return login
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if login.Via = t.jumps[host.Bastion]; login.Via != nil {
		return login
	}
	login.Via = node.NewGateway("the bastion", func() node.Login { return t.loginOf(host, host.Bastion) })
	if t.jumps == nil {
		login.Via.Close()
	} else {
		t.jumps[host.Bastion] = login.Via
	}
	return login
}

// Sighting is one look at a server, which changes nothing on it.
type Sighting struct {
	node.Inspection
	Key, BastionKey node.ServerKey
	// NoForwarding says that its SSH server makes no connections for us.
	NoForwarding bool
	// Err says why there was no look. If that is the bastion's fault, Behind is set.
	Err    error
	Behind bool
}

// Refused reports whether the failure is one that will not pass by itself.
func (s Sighting) Refused() bool {
	_, refused := errors.AsType[node.Refusal](s.Err)
	return refused
}

// Untried reports whether the failure says nothing of the server, which was never asked.
func (s Sighting) Untried() bool {
	refusal, _ := errors.AsType[node.Refusal](s.Err)
	return s.Behind || refusal.Untried
}

// Sight looks at the hosts' servers, each once. It is the only login that meets unknown host keys.
func (t *Tunnels) Sight(ctx context.Context, hosts []*state.Host) map[*state.Host]Sighting {
	type way struct{ login, bastion state.Access }
	bastions, servers := map[state.Access]Sighting{}, map[way]*Sighting{}
	var group fork.Group
	group.SetLimit(serversAtOnce)
	for _, host := range hosts {
		if servers[way{host.Access, host.Bastion}] != nil {
			continue
		}
		if _, met := bastions[host.Bastion]; !met && host.Bastion.Address != "" {
			bastions[host.Bastion] = t.meetBastion(ctx, *host)
		}
		seen := new(bastions[host.Bastion])
		if servers[way{host.Access, host.Bastion}] = seen; seen.Err == nil {
			group.Go(func() error {
				seen.Err = t.sight(ctx, *host, seen)
				return nil
			})
		}
	}
	_ = group.Wait() // each has its own error
	all := map[*state.Host]Sighting{}
	for _, host := range hosts {
		all[host] = *servers[way{host.Access, host.Bastion}]
	}
	return all
}

func meet(ctx context.Context, host state.Host, login node.Login) (*node.Conn, node.ServerKey, error) {
	login.Own.AcceptUnknown = !host.RefuseUnknown
	return node.Meet(ctx, login)
}

func (t *Tunnels) meetBastion(ctx context.Context, host state.Host) Sighting {
	ctx, cancel := context.WithTimeout(ctx, sightPatience)
	defer cancel()
	conn, key, err := meet(ctx, host, t.loginOf(host, host.Bastion))
	if err != nil {
		return Sighting{Err: fmt.Errorf("no SSH login to the bastion at %s: %w", host.Bastion.SSH().Address, err), Behind: true}
	}
	conn.Close()
	return Sighting{BastionKey: key}
}

func (t *Tunnels) sight(ctx context.Context, host state.Host, seen *Sighting) (err error) {
	ctx, cancel := context.WithTimeout(ctx, sightPatience)
	defer cancel()
	host.Bastion.HostKey = seen.BastionKey.Line
	var conn *node.Conn
	if conn, seen.Key, err = meet(ctx, host, t.hostLogin(host)); err != nil {
		return err
	}
	defer conn.Close()
	if seen.Inspection, err = conn.Inspect(ctx); err != nil {
		return err
	}
	// Its own SSH port is one that it has anyway.
	seen.NoForwarding = !conn.Forwards(ctx, fmt.Sprintf("127.0.0.1:%d", host.Port))
	return nil
}

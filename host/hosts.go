package host

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

// hasHosts reports whether the cluster's machines are servers that exist already.
func (c *Cluster) hasHosts() bool { return c.module.Manifest().Machines == abi.MachinesExisting }

// listedHosts returns the file's, those of the control plane first.
func (c *Cluster) listedHosts() (hosts []state.Host) {
	for _, pool := range c.spec.Pools {
		hosts = append(hosts, pool.Servers...)
	}
	return hosts
}

// roleOf also serves for a pool that the file has dropped, which can only be one of workers.
func (c *Cluster) roleOf(pool string) abi.Role {
	if slices.ContainsFunc(c.spec.Pools, func(p spec.Pool) bool { return p.Name == pool && p.Role == abi.RoleControlPlane }) {
		return abi.RoleControlPlane
	}
	return abi.RoleWorker
}

// listControlPlane takes the control plane's hosts from the file, and nothing else. A
// restore needs that, since no apply can put a new server in the place of a lost one first.
func (c *Cluster) listControlPlane(s *state.State) {
	if !c.hasHosts() {
		return
	}
	listed := state.Roster{Hosts: c.spec.Pools[0].Servers}
	workers := slices.DeleteFunc(slices.Clone(s.Roster.Hosts), func(h state.Host) bool {
		return c.roleOf(h.Pool) == abi.RoleControlPlane || listed.Listed(h.Name) != nil
	})
	roster.List(&s.Roster, slices.Concat(listed.Hosts, workers), c.roleOf)
	s.Pools[0].Count, s.Pools[0].Hosts = len(listed.Hosts), c.spec.Pools[0].Hosts
}

// wantedHosts returns each pool's. One that has the API server's address comes first, to start the control plane.
func (o *operation) wantedHosts() map[string][]lifecycle.Host {
	pools, occupants := map[string][]lifecycle.Host{}, roster.Occupants(o.state.Roster)
	for _, host := range o.state.Roster.Hosts {
		at := len(pools[host.Pool])
		if o.hasAPIAddress(host) {
			at = 0
		}
		pools[host.Pool] = slices.Insert(pools[host.Pool], at, lifecycle.Host{Name: host.Name, Occupant: occupants[host.Name]})
	}
	return pools
}

func (o *operation) hasAPIAddress(host state.Host) bool {
	address, _, err := net.SplitHostPort(cmp.Or(o.state.Endpoint.Internal, o.state.Cluster.API.Address))
	return err == nil && (address == host.IP || address == host.Address)
}

// checkHosts looks at every server, and refuses the operation if any has a fault. It changes none.
func (o *operation) checkHosts(ctx context.Context) error {
	if !o.hasHosts() {
		return nil
	}
	s := o.state
	findings := provision.Vet(s, o.nodes.Tunnels().Sight(ctx, provision.ToVet(s.Roster)))
	if err := cmp.Or(ctx.Err(), findings.Err()); err != nil {
		return err
	}
	o.hostWarnings = printableAll(findings.Warnings)
	o.nodes.Reconnect()
	if err := roster.Sync(s, roster.Claimed(s.Roster), time.Now()); err != nil {
		return err
	}

	controlPlane := slices.DeleteFunc(slices.Clone(s.Roster.Hosts), func(h state.Host) bool { return o.roleOf(h.Pool) != abi.RoleControlPlane })
	found, moved, err := o.nodes.Endpoint(ctx, nil, controlPlane)
	if err == nil && moved {
		err = fmt.Errorf("the API server's addresses are %s and %s, which cannot change, and these hosts would make them %s and %s; "+
			"give the control plane its old addresses back, or make a new cluster", s.Endpoint.External, s.Endpoint.Internal, found.External, found.Internal)
	}
	// A bastion may have come or gone, and the cluster is asked before anything is built.
	if s.Endpoint.External != "" {
		s.Endpoint.Private = found.Private
	}
	return err
}

func printableAll(texts []string) (all []string) {
	for _, text := range texts {
		all = append(all, printable(text))
	}
	return all
}

// holdUnreachable keeps heal from taking a host out of the cluster that it could not reset and bring back.
func (o *operation) holdUnreachable(ctx context.Context, findings []lifecycle.Finding) {
	var hosts []*state.Host
	due := map[*state.Host]*lifecycle.Finding{}
	for i, finding := range findings {
		if host := o.state.Roster.Find(finding.Machine).Host; finding.Repair && host != nil {
			hosts, due[host] = append(hosts, host), &findings[i]
		}
	}
	for host, seen := range o.nodes.Tunnels().Sight(ctx, hosts) {
		if seen.Err != nil {
			due[host].Repair = false
			due[host].Held = fmt.Sprintf("%s cannot be reset, since there is no SSH login to it; see `slipway ssh %[1]s`, and bring it back or, if it is lost for good, "+
				"drop it from hosts, run `slipway forget %[1]s` and apply", host.Name)
		}
	}
}

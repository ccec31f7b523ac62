package provision

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/state"
)

// Findings are what a look at the servers has to say, each once.
type Findings struct {
	Warnings []string
	faults   []string
}

// Err has all the faults, or is nil.
func (f *Findings) Err() error {
	if len(f.faults) == 0 {
		return nil
	}
	return errors.New("the servers did not pass their checks, so nothing was changed:\n  " + strings.Join(f.faults, "\n  "))
}

func addOnce(list *[]string, line string) {
	if !slices.Contains(*list, line) {
		*list = append(*list, line)
	}
}

// Warn adds a sentence about a host.
func (f *Findings) Warn(host *state.Host, format string, args ...any) {
	addOnce(&f.Warnings, fmt.Sprintf("%s (%s): %s", host.Name, host.SSH().Address, fmt.Sprintf(format, args...)))
}

func (f *Findings) fail(host *state.Host, faults ...string) {
	for _, fault := range faults {
		addOnce(&f.faults, fmt.Sprintf("%s (%s): %s", host.Name, host.SSH().Address, fault))
	}
}

// Unseen adds the fault of a server that could not be looked at, with the mend for one that is down.
func (f *Findings) Unseen(host *state.Host, seen Sighting, mend string) {
	switch {
	case seen.Behind:
		addOnce(&f.faults, seen.Err.Error())
	case seen.Refused():
		f.fail(host, seen.Err.Error())
	default:
		f.fail(host, fmt.Sprintf("no SSH login: %v; %s", seen.Err, mend))
	}
}

// Pin records the host keys that were seen, and warns of those that the user has not vouched for.
func (f *Findings) Pin(host *state.Host, seen Sighting) {
	pin := func(name string, login *state.Access, key node.ServerKey) {
		about := fmt.Sprintf("%s (%s): its host key, %s, ", name, login.SSH().Address, node.Fingerprint(key.Line))
		switch {
		case key.Line == "":
			return
		case !key.Listed && login.HostKey == "":
			addOnce(&f.Warnings, about+"is in no known_hosts file; going on trusts it, and pins it")
		case login.HostKey != "" && login.HostKey != key.Line:
			addOnce(&f.Warnings, about+"is not the one last seen, and is accepted since known_hosts has it")
		}
		login.HostKey = key.Line
	}
	pin("the bastion", &host.Bastion, seen.BastionKey)
	pin(host.Name, &host.Access, seen.Key)
}

// MendByForgetting is for a server that has to be reset and does not answer.
func MendByForgetting(name string) string {
	return fmt.Sprintf("it has to be reset, so bring it back or, if it is lost for good, run `slipway forget %s`", name)
}

// ToVet returns the hosts that [Vet] needs to have seen.
func ToVet(r state.Roster) (hosts []*state.Host) {
	claimed := roster.Claimed(r)
	for _, machine := range slices.Concat(r.Machines, r.Retired) {
		if claimed[machine.Name] {
			hosts = append(hosts, machine.Host)
		}
	}
	for i := range r.Hosts {
		hosts = append(hosts, &r.Hosts[i])
	}
	return hosts
}

// vetting is one call of [Vet].
type vetting struct {
	Findings
	*state.State
	seen map[*state.Host]Sighting
	// held has the machines whose servers are taken to be still theirs.
	held map[string]*state.Machine
	// identities and addresses map those of the servers so far to their hosts.
	identities, addresses map[string]string
}

// Vet judges the servers of a cluster, before any is changed. It notes in the state their
// host keys and their nodes' addresses, and the machines that have lost their servers.
func Vet(s *state.State, seen map[*state.Host]Sighting) Findings {
	v := &vetting{State: s, seen: seen, held: map[string]*state.Machine{}, identities: map[string]string{}, addresses: map[string]string{}}
	for _, host := range ToVet(s.Roster) {
		v.Pin(host, seen[host])
	}
	claimed := roster.Claimed(s.Roster)
	for _, machine := range slices.Concat(s.Roster.Machines, s.Roster.Retired) {
		if claimed[machine.Name] && v.machine(machine) {
			v.held[machine.Name] = machine
		}
	}
	for i := range s.Roster.Hosts {
		v.listed(&s.Roster.Hosts[i])
	}
	return v.Findings
}

// stays reports whether a machine is a node, and is not to be reset.
func (v *vetting) stays(m *state.Machine) bool {
	listed := v.Roster.Listed(m.Name)
	return m.HasJoined() && v.Roster.Find(m.Name) == m && listed != nil && listed.Pool == m.Pool && m.Replace == "" && roster.Readdressed(m) == ""
}

// machine reports whether the server is taken to be still the machine's.
func (v *vetting) machine(m *state.Machine) bool {
	host, seen := m.Host, v.seen[m.Host]
	listed := v.Roster.Listed(m.Name) != nil
	switch {
	case seen.Err != nil && host.MovedFrom != "":
		v.Unseen(host, seen, "check its new address, which was "+host.MovedFrom)
	case seen.Err != nil && v.stays(m) && !seen.Refused() && !seen.Behind:
		v.Warn(host, "it does not answer (%v); work on it would wait for it", seen.Err)
	case seen.Err != nil:
		v.Unseen(host, seen, MendByForgetting(m.Name))
	case seen.Mark == MarkOf(v.Cluster, m.Name) || host.Leftover && seen.Mark.ID == v.Cluster.ID:
		if ip, _ := netip.ParseAddr(host.IP); !v.stays(m) || slices.Contains(seen.Addresses, ip) {
			break
		} else if host.MovedFrom != "" {
			m.Replace = "its server no longer has the node's address, " + host.IP
		} else {
			v.Warn(host, "it no longer has its node's address, %s; give that back, or run `slipway replace %s`", host.IP, m.Name)
		}
	case host.MovedFrom != "":
		v.fail(host, fmt.Sprintf("this is not the server that was at %s, as its mark shows; correct the address, or give the new server a name of its own", host.MovedFrom))
	case listed && seen.Mark.ID == v.Cluster.ID:
		v.fail(host, fmt.Sprintf("this address now leads to the server of %s; correct it", seen.Mark.Machine))
	case listed && m.Node == "" && v.Roster.Find(m.Name) == m:
		return false // an apply was killed before it had claimed it
	default:
		v.Roster.Forgotten = append(v.Roster.Forgotten, m.Name)
		v.Warn(host, "its server has lost the cluster's mark, as after a reinstall, so it leaves the cluster with no reset")
		return false
	}
	return true
}

func (v *vetting) listed(host *state.Host) {
	seen, held := v.seen[host], v.held[host.Name]
	var had string
	if held != nil {
		had = held.Host.IP
	}
	host.IP, host.Leftover, host.Occupant = had, false, ""
	if seen.Err != nil {
		if held == nil {
			v.Unseen(host, seen, "check its address and port, and that it is up, or take it out of hosts")
		}
		return
	}
	if other := v.identities[seen.Identity]; other != "" {
		v.fail(host, fmt.Sprintf("it is the same server as %s; list each server once", other))
		return
	}
	v.identities[seen.Identity] = host.Name

	role := v.Pools[slices.IndexFunc(v.Pools, func(p state.Pool) bool { return p.Name == host.Pool })].Role
	seen.Addresses = v.ownAddresses(host, seen)
	ip, fault := nodeIP(*host, had, v.Cluster.Network, seen.Inspection)
	if held == nil && !v.takeable(host, role, seen) {
		return
	}
	if held == nil || !v.stays(held) {
		if v.fail(host, unfit(*host, role, seen)...); fault != "" {
			v.fail(host, fault)
		}
	}
	if fault == "" {
		host.IP = ip
	}
	if other := v.addresses[host.IP]; other != "" && host.IP != "" {
		v.fail(host, fmt.Sprintf("its node would have the address %s, as %s has; give each a private_address at which the others reach it", host.IP, other))
	}
	v.addresses[host.IP] = host.Name
	if m := v.Roster.Find(host.Name); m != nil && m.Node == "" {
		m.Host.IP, m.Host.Leftover = host.IP, m.Host.Leftover || host.Leftover
	}
}

// takeable judges whose a new host's server is. It reports false if that is all there is to say of it.
func (v *vetting) takeable(host *state.Host, role abi.Role, seen Sighting) bool {
	mark, holder := seen.Mark, v.held[seen.Mark.Machine]
	machine := v.Roster.Find(host.Name)
	switch {
	case mark == node.Mark{}:
		v.fail(host, occupied(role, seen.Inspection)...)
	case mark.ID != v.Cluster.ID && mark.Cluster == v.Cluster.Name:
		v.fail(host, fmt.Sprintf("it belongs to a cluster of this name whose state is not here (ID %s); restore that state, or reset its servers with `slipway destroy --id %[1]s`", mark.ID))
		return false
	case mark.ID != v.Cluster.ID:
		v.fail(host, fmt.Sprintf("it belongs to the cluster %q (ID %s); drop it from that cluster first, or use another server", mark.Cluster, mark.ID))
		return false
	case holder != nil && (v.seen[holder.Host].Err != nil || v.seen[holder.Host].Identity == seen.Identity):
		if host.Occupant = holder.Name; v.Roster.Listed(holder.Name) != nil && v.seen[holder.Host].Err != nil {
			v.fail(host, fmt.Sprintf("it is the server of %s; list each server once", holder.Name))
		}
	case holder != nil, machine != nil && machine.Host.Leftover, slices.Contains(v.Roster.Forgotten, mark.Machine), slices.Contains(v.Roster.Forgotten, host.Name):
		host.Leftover = true
		v.Warn(host, "it still has what it had as %s, and is reset before it joins", mark.Machine)
	default:
		v.fail(host, fmt.Sprintf("it is this cluster's %s, which the state does not list, so that is probably an old copy; "+
			"restore the newest state, or run `slipway forget %s` to have the server reset and added anew", mark.Machine, host.Name))
		return false
	}
	return true
}

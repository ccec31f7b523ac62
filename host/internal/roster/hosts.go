package roster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/state"
)

// Claimed returns the names of the machines whose servers may bear the cluster's mark.
// For existing servers it stands in for the cloud's list, which only SSH could give.
func Claimed(r state.Roster) map[string]bool {
	claimed := map[string]bool{}
	for _, machine := range slices.Concat(r.Machines, r.Retired) {
		if machine.Stage != state.Named && !slices.Contains(r.Forgotten, machine.Name) {
			claimed[machine.Name] = true
		}
	}
	return claimed
}

// Hosts returns all that the roster has: those that are listed, and each machine's.
func Hosts(r state.Roster) (all []*state.Host) {
	for i := range r.Hosts {
		all = append(all, &r.Hosts[i])
	}
	for _, machine := range slices.Concat(r.Machines, r.Retired) {
		if machine.Host != nil {
			all = append(all, machine.Host)
		}
	}
	return all
}

// FollowLogins gives the roster's hosts the users, keys and bastion that the file names
// now. Those say who calls and how, which may differ from one computer to the next.
func FollowLogins(r state.Roster, listed []state.Host, exists func(path string) bool) {
	if len(listed) == 0 {
		return
	}
	now := state.Roster{Hosts: listed}
	for _, host := range Hosts(r) {
		like := now.Listed(host.Name)
		if i := slices.IndexFunc(listed, func(h state.Host) bool { return h.SameServer(host.Access) }); like == nil && i >= 0 {
			like = &listed[i]
		}
		bastion := listed[0].Bastion
		if like != nil {
			host.User, host.Key = like.User, like.Key
		} else {
			// It was dropped, and keeps what it had for as long as that can work.
			if host.Key != "" && !exists(host.Key) {
				host.Key = listed[0].Key
			}
			bastion = cmp.Or(bastion, host.Bastion)
		}
		if bastion.SameServer(host.Bastion) {
			bastion.HostKey = host.Bastion.HostKey
		}
		host.Bastion, host.KnownHosts, host.RefuseUnknown = bastion, listed[0].KnownHosts, listed[0].RefuseUnknown
	}
}

// List makes these the hosts that the cluster should have. A machine follows its host
// to a new address and, if it is a worker, to another pool of workers. A pinned host key
// stays with the machine, or else with the address.
func List(r *state.Roster, hosts []state.Host, roleOf func(pool string) abi.Role) {
	pins := map[string]string{}
	for _, host := range Hosts(*r) {
		for _, login := range []state.Access{host.Access, host.Bastion} {
			pins[login.SSH().Address] = cmp.Or(login.HostKey, pins[login.SSH().Address])
		}
	}
	r.Hosts = slices.Clone(hosts)
	for i := range r.Hosts {
		host := &r.Hosts[i]
		host.HostKey, host.Bastion.HostKey = pins[host.SSH().Address], pins[host.Bastion.SSH().Address]
	}
	claimed := Claimed(*r)
	for _, machine := range slices.Concat(r.Machines, r.Retired) {
		listed := r.Listed(machine.Name)
		if listed == nil || machine.Stage != state.Named && !claimed[machine.Name] {
			continue
		}
		was, now := *machine.Host, *listed
		if now.Leftover = was.Leftover; machine.Node != "" {
			now.IP, listed.IP = was.IP, cmp.Or(listed.IP, was.IP)
		}
		if claimed[machine.Name] && !was.SameServer(now.Access) {
			now.MovedFrom, now.HostKey, listed.HostKey = was.SSH().Address, was.HostKey, was.HostKey
		}
		if roleOf(now.Pool) == machine.Role {
			machine.Pool = now.Pool
		}
		machine.Host, machine.SSH = &now, now.SSH()
	}
}

// Readdressed says why a machine cannot keep its node's address, if it cannot.
func Readdressed(machine *state.Machine) string {
	if host := machine.Host; host != nil && host.PrivateAddress != "" && host.PrivateAddress != host.IP {
		return fmt.Sprintf("its node's address changes from %s to %s", host.IP, host.PrivateAddress)
	}
	return ""
}

// Occupants maps each listed host to the machine of another name that has its server, if any.
func Occupants(r state.Roster) map[string]string {
	byAddress := map[string]string{}
	for _, machine := range slices.Concat(r.Machines, r.Retired) {
		if machine.Host != nil {
			byAddress[machine.Host.SSH().Address] = machine.Name
		}
	}
	occupants := map[string]string{}
	for _, host := range r.Hosts {
		if name := cmp.Or(host.Occupant, byAddress[host.SSH().Address]); name != "" && name != host.Name {
			occupants[host.Name] = name
		}
	}
	return occupants
}

// AddHost makes a machine of a listed host.
func AddHost(s *state.State, name string, role abi.Role, template abi.Template) {
	r := &s.Roster
	host := *r.Listed(name)
	added := &state.Machine{
		Stage: state.Named, Host: &host, SSH: host.SSH(),
		Machine: abi.Machine{Name: name, Pool: host.Pool, Role: role, Settings: template.Settings},
	}
	if i := slices.IndexFunc(r.Vacancies, func(v state.Vacancy) bool { return v.Machine == name }); i >= 0 {
		added.Repairs = r.Vacancies[i].Repairs
		r.Vacancies = slices.Delete(r.Vacancies, i, i+1)
	}
	// In a restore its predecessor is still listed, for the sake of a Node that is now this one's.
	r.Retired = slices.DeleteFunc(r.Retired, func(m *state.Machine) bool { return m.Name == name })
	r.Forgotten = slices.DeleteFunc(r.Forgotten, func(other string) bool { return other == name })
	r.Machines = append(r.Machines, added)
}

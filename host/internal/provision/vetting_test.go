package provision

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kubevip"
	"github.com/slipway/slipway/host/internal/node"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/state"
)

func addresses(texts ...string) (all []netip.Addr) {
	for _, text := range texts {
		all = append(all, netip.MustParseAddr(text))
	}
	return all
}

// rack is a running cluster of the workers a and b, with the file's hosts and the servers by address.
type rack struct {
	*state.State
	file    []state.Host
	servers map[string]*Sighting
}

func newRack() *rack {
	r := &rack{servers: map[string]*Sighting{}, State: &state.State{
		Cluster: abi.Cluster{Name: "demo", ID: "ours"}, Pools: []state.Pool{{Pool: abi.Pool{Name: "w", Role: abi.RoleWorker}}},
	}}
	for i, name := range []string{"a", "b"} {
		ip := fmt.Sprint("10.0.0.", i+1)
		host := state.Host{Name: name, Pool: "w", Access: state.Access{Address: ip, Port: 22}}
		r.file = append(r.file, host)
		host.IP = ip
		r.Roster.Machines = append(r.Roster.Machines, &state.Machine{Machine: abi.Machine{Name: name, Pool: "w", Role: abi.RoleWorker}, Stage: state.Checked, Node: name, Host: &host})
		r.servers[ip] = &Sighting{Inspection: node.Inspection{
			Mark: MarkOf(r.Cluster, name), Identity: name, Release: "ID=debian", Processor: "x86_64", Systemd: true,
			Addresses: addresses(ip), Found: []string{"/etc/kubernetes"}, Ports: []string{"10250/tcp"},
		}}
	}
	return r
}

func (r *rack) vet() (warnings, faults string) {
	roster.List(&r.Roster, r.file, func(string) abi.Role { return abi.RoleWorker })
	seen := map[*state.Host]Sighting{}
	for _, host := range ToVet(r.Roster) {
		seen[host] = *r.servers[host.Address]
	}
	findings := Vet(r.State, seen)
	return strings.Join(findings.Warnings, "\n"), strings.Join(findings.faults, "\n")
}

func TestKubeVIPsAddressIsNoServersOwn(t *testing.T) {
	const virtual = "10.0.0.50"
	start := func(address string) *rack {
		r := newRack()
		r.Cluster.API.Address = address + ":6443"
		r.Setup.Nodes = map[string]state.Node{"cp": {Files: []state.File{{Path: kubevip.AddressPath}}}}
		return r
	}
	// A server that holds it, and whose node has a new address, has only one to choose from.
	r := start(virtual)
	r.servers["10.0.0.1"].Addresses = addresses(virtual, "10.0.0.9")
	if _, faults := r.vet(); faults != "" || r.Roster.Hosts[0].IP != "10.0.0.9" {
		t.Errorf("the holder has %q, and the faults %q", r.Roster.Hosts[0].IP, faults)
	}

	stranger := start(virtual)
	stranger.Roster.Machines = nil
	stranger.servers["10.0.0.2"].Mark, stranger.servers["10.0.0.2"].Addresses = node.Mark{}, addresses("10.0.0.2", virtual)
	for name, r := range map[string]*rack{"a node's": start("10.0.0.2"), "a new server's": stranger} {
		if _, faults := r.vet(); strings.Count(faults, "which kube-vip would take away") != 1 {
			t.Errorf("%s address gave %q", name, faults)
		}
	}
}

func TestTheServersOfARunningCluster(t *testing.T) {
	const b = "10.0.0.2"
	down := func(r *rack) { r.servers[b] = &Sighting{Err: errors.New("timeout")} }
	for name, c := range map[string]struct {
		edit           func(*rack)
		warning, fault string
		forgotten      bool
		check          func(*rack) bool
	}{
		"its own work is no fault":  {edit: func(*rack) {}},
		"nor is swap, once it runs": {edit: func(r *rack) { r.servers[b].Swaps = []string{"/swap"} }},
		"one is down":               {edit: down, warning: "b (10.0.0.2:22): it does not answer"},
		"down, and to be replaced":  {edit: func(r *rack) { down(r); r.Roster.Machines[1].Replace = "asked" }, fault: "`slipway forget b`"},
		"down, and dropped":         {edit: func(r *rack) { down(r); r.file = r.file[:1] }, fault: "`slipway forget b`"},
		"reinstalled": {
			edit:    func(r *rack) { s := r.servers[b]; s.Mark, s.Found, s.Ports = node.Mark{}, nil, nil },
			warning: "has lost the cluster's mark", forgotten: true,
		},
		"only the mark is lost": {edit: func(r *rack) { r.servers[b].Mark = node.Mark{} }, warning: "lost", fault: "an earlier cluster", forgotten: true},
		"dropped, and now another's": {
			edit:    func(r *rack) { r.servers[b].Mark.ID, r.file = "theirs", r.file[:1] },
			warning: "with no reset", forgotten: true,
		},
		"the addresses have changed places": {
			edit:  func(r *rack) { r.servers[b], r.servers["10.0.0.1"] = r.servers["10.0.0.1"], r.servers[b] },
			fault: "a (10.0.0.1:22): this address now leads to the server of b",
		},
		"a new way to the same node": {
			edit: func(r *rack) { r.file[1].Address, r.servers["b.test"] = "b.test", r.servers[b] },
			check: func(r *rack) bool {
				m := r.Roster.Machines[1]
				return m.Replace == "" && m.Host.IP == b && m.SSH.Address == "b.test:22"
			},
		},
		"renumbered": {
			edit: func(r *rack) {
				r.file[1].Address, r.servers["10.0.1.2"], r.servers[b].Addresses = "10.0.1.2", r.servers[b], addresses("10.0.1.2")
			},
			check: func(r *rack) bool { return r.Roster.Machines[1].Replace != "" && r.Roster.Hosts[1].IP == "10.0.1.2" },
		},
		"another private address": {
			edit: func(r *rack) { r.file[1].PrivateAddress, r.servers[b].Addresses = "10.9.0.2", addresses(b, "10.9.0.2") },
			check: func(r *rack) bool {
				return roster.Readdressed(r.Roster.Machines[1]) != "" && r.Roster.Hosts[1].IP == "10.9.0.2"
			},
		},
		"a new name and another way to it": {
			edit:  func(r *rack) { r.file[1].Name, r.file[1].Address, r.servers["b.test"] = "c", "b.test", r.servers[b] },
			check: func(r *rack) bool { return roster.Occupants(r.Roster)["c"] == "b" && !r.Roster.Hosts[1].Leftover },
		},
		"two with one node address": {
			edit: func(r *rack) {
				r.file = append(r.file, state.Host{Name: "c", Pool: "w", Access: state.Access{Address: "c.test"}})
				r.servers["c.test"] = &Sighting{Inspection: node.Inspection{Identity: "c", Release: "ID=debian", Processor: "x86_64", Systemd: true, Addresses: addresses(b)}}
			},
			fault: "would have the address 10.0.0.2, as b has",
		},
	} {
		r := newRack()
		c.edit(r)
		warnings, faults := r.vet()
		says := func(text, want string) bool { return strings.Contains(text, want) && (text == "") == (want == "") }
		if !says(warnings, c.warning) || !says(faults, c.fault) || slices.Contains(r.Roster.Forgotten, "b") != c.forgotten || c.check != nil && !c.check(r) {
			t.Errorf("%s:\nwarnings: %s\nfaults: %s\nroster: %+v", name, warnings, faults, r.Roster)
		}
	}
}

func TestTheNodesAddress(t *testing.T) {
	two := addresses("192.0.2.1", "10.0.0.1")
	for _, c := range []struct {
		private, had, nodes, reached string
		has                          []netip.Addr
		want                         string
	}{
		{reached: "192.0.2.1", has: two, want: "192.0.2.1"},
		{reached: "192.0.2.1", has: two, private: "10.0.0.1", had: "192.0.2.1", want: "10.0.0.1"},
		{reached: "192.0.2.1", has: two, had: "10.0.0.1", want: "10.0.0.1"},
		{reached: "192.0.2.1", has: two, nodes: "10.0.0.0/24", want: "10.0.0.1"},
		{reached: "2001:db8::1", has: two[1:], want: "10.0.0.1"},
		{reached: "127.0.0.1", has: two, want: "it is not clear at which address"},
		{reached: "::1", want: "it has no IPv4 address but loopback"},
		{reached: "192.0.2.1", has: two, nodes: "172.16.0.0/12", want: "none of its addresses is in network.nodes"},
		{reached: "192.0.2.1", has: two, nodes: "10.0.0.0/24", private: "192.0.2.1", want: "is outside network.nodes"},
		{reached: "10.244.3.1", has: addresses("10.244.3.1"), want: "is in the range of the pods"},
	} {
		network := abi.Network{Nodes: strings.Fields(c.nodes), Pods: []string{"10.244.0.0/16"}}
		ip, fault := nodeIP(state.Host{PrivateAddress: c.private}, c.had, network, node.Inspection{Addresses: c.has, Reached: netip.MustParseAddr(c.reached)})
		if _, notIP := netip.ParseAddr(c.want); notIP == nil && (ip != c.want || fault != "") || notIP != nil && !strings.Contains(fault, c.want) {
			t.Errorf("%+v: got %q, %q", c, ip, fault)
		}
	}
}

package state

import (
	"maps"
	"slices"
	"time"

	"github.com/slipway/slipway/abi"
)

// Pool is a group of like machines, with what Slipway puts on their Nodes.
type Pool struct {
	abi.Pool
	Marks Marks `json:"marks,omitzero"`
}

// Roster lists the machines that the cluster should have.
type Roster struct {
	// Vacancies are the places of machines that were removed as unhealthy or gone.
	Vacancies []Vacancy `json:"vacancies,omitempty"`
	// Serial counts the names ever given out.
	Serial   int        `json:"serial"`
	Machines []*Machine `json:"machines"`
	// Retired machines may still have a server or a Node, which are to be deleted.
	Retired []*Machine `json:"retired,omitempty"`
	// Hosts are the existing servers that the cluster file listed when it was last applied.
	Hosts []Host `json:"hosts,omitempty"`
	// Forgotten names the hosts whose servers are given up, and so are not reset as they leave.
	Forgotten []string `json:"forgotten,omitempty"`
}

// Vacancy is what a new machine inherits from the one whose place it takes.
type Vacancy struct {
	Pool    string `json:"pool"`
	Machine string `json:"machine"`
	Repairs int    `json:"repairs,omitempty"`
}

// Find returns the machine of that name, or nil.
func (r Roster) Find(name string) *Machine {
	if i := slices.IndexFunc(r.Machines, func(m *Machine) bool { return m.Name == name }); i >= 0 {
		return r.Machines[i]
	}
	return nil
}

// Stage is how far a machine has come.
type Stage string

// The stages, in order.
const (
	Named   Stage = "named"   // on the roster; it may or may not exist yet
	Created Stage = "created" // it has been seen in the cloud or, if it is a host, may have been claimed
	Joined  Stage = "joined"  // kubeadm has finished on it
	Checked Stage = "checked" // it has run a pod or, if it is a bastion, is set up
)

// Machine is one entry of the roster.
type Machine struct {
	abi.Machine
	Stage Stage `json:"stage"`
	// Host is set if its server is one that existed before. It outlasts the entry in the cluster file.
	Host *Host `json:"host,omitempty"`
	// Slot is [abi.MachineSlot].
	Slot int `json:"slot,omitempty"`
	// SSH is where a bastion or a control plane was last found, for tunnels.
	SSH abi.SSH `json:"ssh,omitzero"`
	// Node is the name of its Node object, recorded before it joins.
	Node string `json:"node,omitempty"`
	// NodeIP and Pause, the image that its pods start from, are recorded with it.
	NodeIP string `json:"node_ip,omitempty"`
	Pause  string `json:"pause,omitempty"`
	// HostKey is its SSH host key. FirstHostKey, the throwaway one, is accepted
	// too for as long as it is set.
	HostKey      string `json:"host_key,omitempty"`
	FirstHostKey string `json:"first_host_key,omitempty"`
	// Marks are those that Slipway has put on the Node.
	Marks Marks `json:"marks,omitzero"`

	// AskedImage is its pool's image as the file had it, before the plugin chose.
	AskedImage string `json:"asked_image,omitempty"`
	// Created is when its server was first seen.
	Created time.Time `json:"created,omitzero"`
	// Repairs counts the unhealthy machines in a row whose place it has taken.
	Repairs int          `json:"repairs,omitempty"`
	Setup   MachineSetup `json:"setup,omitzero"`
	// Replace, if set, is why it must give way to a new machine.
	Replace string `json:"replace,omitempty"`
	// Reboot is set until the machine is back from a reboot that was asked for.
	Reboot *Reboot `json:"reboot,omitempty"`
	// Cordoned says that Slipway has cordoned its Node, or is about to.
	Cordoned bool `json:"cordoned,omitempty"`

	// Gone says that the cloud, when last read, no longer had its server.
	Gone bool `json:"-"`
}

// Request is a command for a machine or a pool, as it was given.
type Request struct {
	Command string `json:"command"`
	Target  string `json:"target"`
}

// Reboot is a reboot that has been asked for.
type Reboot struct {
	// Marked says that the boot which is to end has been marked, so that the next can be told from it.
	Marked bool `json:"marked,omitempty"`
}

// HasJoined reports whether kubeadm has finished on the machine.
func (m *Machine) HasJoined() bool { return m.Stage == Joined || m.Stage == Checked }

// Marks are a Node's labels and taints.
type Marks struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []Taint           `json:"taints,omitempty"`
}

// With returns the marks that are in either set.
func (m Marks) With(more Marks) Marks {
	both := Marks{Labels: map[string]string{}, Taints: slices.Clone(m.Taints)}
	maps.Copy(both.Labels, m.Labels)
	maps.Copy(both.Labels, more.Labels)
	for _, taint := range more.Taints {
		if !slices.Contains(both.Taints, taint) {
			both.Taints = append(both.Taints, taint)
		}
	}
	return both
}

// Taint is a Node's taint.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

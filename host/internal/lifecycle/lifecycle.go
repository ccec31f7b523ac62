// Package lifecycle decides what is done to a cluster's machines, and in which
// order. It does no I/O and remembers nothing: [Next] goes from what is observed
// to one safe step, so work that was cut short resumes by being run again.
package lifecycle

import (
	"github.com/slipway/slipway/abi"
)

// Want is what the cluster should come to.
type Want struct {
	// Pools lack those that are to go.
	Pools []Pool
	// Surge is how many machines beyond its count a pool of workers may have in a roll.
	Surge int
	// RepairOnly leaves out rolls, shrinking, updates and reboots, and starts no node that has stopped.
	RepairOnly bool
	// Held names the pools that a repair leaves as they are.
	Held []string
	// CloudOnly leaves out all that needs Kubernetes.
	CloudOnly bool
	// Pinned says that the API's address is that of the one control plane.
	Pinned bool
	// Existing says that the machines are the pools' Hosts. Surge must then be 0.
	Existing bool
}

// Pool is a group of like machines.
type Pool struct {
	Name  string
	Role  abi.Role
	Count int
	// Zones has at least one entry, which may be empty.
	Zones []string
	// Hosts has Count entries if the servers exist already.
	Hosts []Host
}

// Observed is the cluster as it is now.
type Observed struct {
	// Initialised says that the cluster has had an etcd.
	Initialised bool
	Restore     RestoreStage
	// Machines are the roster, the oldest first.
	Machines []Machine
	// Retired are off the roster. Their servers or Nodes are yet to be deleted.
	Retired []Machine
	// Members is etcd's own list, or nil if no member could be asked.
	Members []Member
	// API says that the API server answers. Without it, no machine is Ready.
	API bool
	// Unbuilt says that this run has yet to bring the cloud's resources, the nodes'
	// labels and Slipway's objects in line.
	Unbuilt bool
	// Stale, if set, is how a machine that joined now would be stale.
	Stale Staleness
	// BackupDue says that an upgrade is about to begin, and has no backup.
	BackupDue bool
}

// RestoreStage is what a restore has yet to do.
type RestoreStage string

// The stages of a restore, in order.
const (
	// RestoreEtcd removes the control planes that have Replace set, and starts etcd
	// from the backup on a new one.
	RestoreEtcd RestoreStage = "etcd"
	// RestoreNodes makes the backup's Nodes agree with the roster.
	RestoreNodes RestoreStage = "nodes"
)

// Machine is what is known of one machine.
type Machine struct {
	Name, Pool, Zone string
	Role             abi.Role
	// Exists says that the cloud has its server, and Gone that it had.
	Exists, Gone bool
	// Starting says that a Build would change its server, as when that has stopped.
	Starting bool
	// Tried says that kubeadm has been started on it, Joined that kubeadm has
	// finished, and Checked that it has run a pod since.
	Tried, Joined, Checked bool
	// Ready says that its Node is ready and, on a control plane, that the API server,
	// the controller manager and the scheduler are.
	Ready bool
	// Outdated, if set, is why it must give way to a new machine.
	Outdated string
	// Replace says that it is on record to give way, and goes with Outdated.
	Replace bool
	// Unhealthy, if set, is why it is to be repaired. Only heal sets it.
	Unhealthy string
	// Rank orders unhealthy control planes: the lowest is repaired first.
	Rank  int
	Stale Staleness
	// Updating says that an update of it has begun, and has not finished.
	Updating bool
	// Reboot says that it is on record to be rebooted.
	Reboot bool
	// Cordoned says that Slipway has begun to drain it, and Drained that this run has finished.
	Cordoned, Drained bool
	// HasAddress says that the API's address is its server's own.
	HasAddress bool
}

// Staleness is a change that is made in place. Its zero value is none.
type Staleness struct {
	// Reason ends the sentence "It is updated because".
	Reason string
	// Drain says that its pods must leave first.
	Drain bool
	// Upgrade says that its version of Kubernetes changes.
	Upgrade bool
}

// Member is a member of etcd.
type Member struct {
	ID uint64
	// Machine has the member's address, or is empty if none on the roster has.
	Machine string
	Learner bool
	// Healthy says that it answers, and is part of a quorum.
	Healthy bool
	Leader  bool
}

// Action is what a [Step] does.
type Action string

// The actions. Add, Condemn and Retire change only the state.
const (
	Done   Action = "done"
	Wait   Action = "wait"   // Reason may pass by itself
	Refuse Action = "refuse" // Reason needs the operator

	Add     Action = "add"     // put machines on the roster, one for each of Zones or Hosts
	Condemn Action = "condemn" // set Replace
	Retire  Action = "retire"  // take a machine off the roster, for the next Build to delete
	// Build makes the roster's servers, deletes those that are retired, and makes
	// nodes of the machines in Join.
	Build Action = "build"

	MoveLeader   Action = "move the leader" // to Member
	RemoveMember Action = "remove the member"
	Drain        Action = "drain"
	Uncordon     Action = "uncordon"
	Backup       Action = "back up"
	Update       Action = "update"
	Reboot       Action = "reboot"
	Rejoin       Action = "rejoin" // carry out RestoreNodes
)

// Step is one thing to do.
type Step struct {
	Action Action
	// Machine is the one acted on.
	Machine string
	Reason  string
	Member  uint64

	// These belong to Add, which has Hosts in the place of Zones if the servers exist already.
	Pool  string
	Zones []string
	Hosts []string

	// These belong to Build. Join lists the machines to set up, join or check. Start
	// is the one of them on which etcd starts. CloudOnly leaves Kubernetes alone.
	Join      []string
	Start     string
	CloudOnly bool
}

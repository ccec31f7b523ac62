package state

// ClusterSetup holds the settings that change in place.
type ClusterSetup struct{}

// MachineSetup says which of those settings a machine has.
type MachineSetup struct{}

package abi

// NodeTask is one step on a machine. Exactly one of the members after After is
// set. Every step checks before it changes anything, so it can be repeated.
type NodeTask struct {
	Name string `json:"name"`
	// After names steps of the same list that must finish first.
	After []string `json:"after,omitempty"`

	File *File `json:"file,omitempty"`
	// Packages are installed with the system's package manager.
	Packages []string `json:"packages,omitempty"`
	Kernel   *Kernel  `json:"kernel,omitempty"`
	Unit     *Unit    `json:"unit,omitempty"`
	Command  *Command `json:"command,omitempty"`
}

// File is a file that root owns.
type File struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	// Mode holds the permission bits. Zero means 0644.
	Mode uint32 `json:"mode,omitempty"`
}

// Kernel holds settings that take effect at once and after every boot.
type Kernel struct {
	Modules []string          `json:"modules,omitempty"`
	Sysctls map[string]string `json:"sysctls,omitempty"`
}

// Unit is a systemd unit that is enabled and running. It is restarted when it,
// or a step that it comes after, has changed.
type Unit struct {
	// Name includes the suffix, as in "containerd.service".
	Name string `json:"name"`
	// Content is the unit file. Leave it empty for a unit that the system has.
	Content string `json:"content,omitempty"`
}

// Command is a program to run, with no shell.
type Command struct {
	Args []string `json:"args"`
	// Unless is a command that succeeds when there is nothing to do. Without
	// one, the command runs until it has succeeded once on the machine.
	Unless []string `json:"unless,omitempty"`
}

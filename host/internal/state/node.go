package state

// Node is the [node] settings of one pool's machines.
type Node struct {
	// SSHKeys are lines of an authorized_keys file.
	SSHKeys []string `json:"ssh_keys,omitempty"`
	// TrustedCAs are in PEM, one certificate each.
	TrustedCAs []string          `json:"trusted_cas,omitempty"`
	Packages   []string          `json:"packages,omitempty"`
	Files      []File            `json:"files,omitempty"`
	Sysctls    map[string]string `json:"sysctls,omitempty"`
	Units      []Unit            `json:"units,omitempty"`
	// Commands are programs with their arguments.
	Commands [][]string `json:"commands,omitempty"`
	// KubeletFiles and ContainerdFiles are those of Files that the program reads as it starts.
	KubeletFiles    []File `json:"kubelet_files,omitempty"`
	ContainerdFiles []File `json:"containerd_files,omitempty"`
}

// File is a file that root owns on a machine.
type File struct {
	Path    string      `json:"path"`
	Mode    uint32      `json:"mode"`
	Content Fingerprint `json:"content"`
	// Secret says that the content must be kept out of logs.
	Secret bool `json:"secret,omitempty"`
}

// Unit is a systemd unit that is enabled and running.
type Unit struct {
	Name string `json:"name"`
	// Files are those of [Node.Files] whose change restarts it.
	Files []File `json:"files,omitempty"`
}

// Registry says how containerd pulls from one registry.
type Registry struct {
	// Mirrors are "http(s)://host[:port][/prefix]".
	Mirrors   []string `json:"mirrors,omitempty"`
	PlainHTTP bool     `json:"plain_http,omitempty"`
	Login     Login    `json:"login,omitzero"`
}

// Login is a user's name and password. The zero value is that there is none.
type Login struct {
	User     Fingerprint `json:"user"`
	Password Fingerprint `json:"password"`
}

package state

import (
	"net"
	"strconv"

	"github.com/slipway/slipway/abi"
)

// Host is a server that exists already, with all that it takes to reach it.
type Host struct {
	Name string `json:"name"`
	Pool string `json:"pool"`
	Access
	// Bastion is zero if the server is reached directly.
	Bastion Access `json:"bastion,omitzero"`
	// KnownHosts are paths. With none, OpenSSH's usual files are read.
	KnownHosts []string `json:"known_hosts,omitempty"`
	// RefuseUnknown says that a server in none of them is refused, and not pinned.
	RefuseUnknown bool `json:"refuse_unknown,omitempty"`
	AllowSwap     bool `json:"allow_swap,omitempty"`

	// PrivateAddress is as the file has it. IP is the node's, which the checks find if that is empty.
	PrivateAddress string `json:"private_address,omitempty"`
	IP             string `json:"ip,omitempty"`
	// Leftover says that the server still has what a forgotten machine left, and is to be reset first.
	Leftover bool `json:"leftover,omitempty"`

	// MovedFrom is the address in the saved state, if the file has another.
	MovedFrom string `json:"-"`
	// Occupant is the machine whose mark was seen on the server, if that has another name.
	Occupant string `json:"-"`
}

// Access is the user's own way in to one server.
type Access struct {
	Address string `json:"address"`
	Port    int    `json:"port"`
	User    string `json:"user"`
	// Key is a path. Without one, ssh-agent and OpenSSH's usual files are tried.
	Key string `json:"key,omitempty"`
	// HostKey is the key that the server showed when it was last checked.
	HostKey string `json:"host_key,omitempty"`
}

// SSH returns where to log in, and as whom.
func (l Access) SSH() abi.SSH {
	return abi.SSH{Address: net.JoinHostPort(l.Address, strconv.Itoa(l.Port)), User: l.User}
}

// SameServer reports whether both lead to one address and port.
func (l Access) SameServer(other Access) bool {
	return l.Address == other.Address && l.Port == other.Port
}

// Public returns what a plugin is told of the host.
func (h Host) Public() abi.Host { return abi.Host{Name: h.Name, Address: h.Address, IP: h.IP} }

// Listed returns the entry of Hosts with that name, or nil.
func (r Roster) Listed(name string) *Host {
	for i := range r.Hosts {
		if r.Hosts[i].Name == name {
			return &r.Hosts[i]
		}
	}
	return nil
}

// Command baremetal is the plugin for servers that exist already. It makes
// nothing and calls nothing: the host checks, claims and resets them over SSH.
package main

import (
	"encoding/json"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func init() {
	sdk.Register(sdk.Plugin{Manifest: manifest, Validate: validate, Bootstrap: bootstrap, Endpoint: endpoint})
}

func main() {}

// config is the [cloud] table.
type config struct {
	Tunnel     bool `json:"tunnel"`
	PushAssets bool `json:"push_assets"`
}

var manifest = abi.Manifest{
	Name:     "baremetal",
	Version:  "0.1.0",
	Summary:  "Servers that exist already, reached over SSH",
	Machines: abi.MachinesExisting,
	Supports: []abi.CommonKey{abi.KeyAPIAddress, abi.KeyAPIKubeVIP, abi.KeyNetworkNodes, abi.KeyNetworkPrivate, abi.KeyNetworkBastion},
	Config: []abi.ConfigKey{{
		Name: "tunnel", Type: abi.TypeBool, Default: json.RawMessage("true"), Immutable: true,
		Help: `wrap the traffic of the pod network "routes" in VXLAN; false needs all servers on one subnet`,
	}, {
		Name: "push_assets", Type: abi.TypeBool, Default: json.RawMessage("false"),
		Help: "download each program here and send it over SSH, rather than have every server download it",
	}},
	Defaults: abi.Defaults{CNI: "routes"},
	Example: `# The login for every host. A host may have its own user, port and key.
[ssh]
user = "root" # or one who may use sudo without a password
# port = 22
# Left out, ssh-agent and the usual files in ~/.ssh are tried.
# key = "~/.ssh/id_ed25519"
# A server that ~/.ssh/known_hosts lacks has its key shown and pinned, unless this is "refuse".
# unknown_hosts = "pin"

# Put your own servers here: 1, 3 or 5. A host is known by its name, which is also its node's.
[control_plane]
hosts = [
  { name = "a", address = "192.0.2.10" },
]

# Each pool of workers has a name. With no workers, pods run on the control plane.
# A host that is dropped from a list is drained and reset.
[workers.general]
hosts = [
  { name = "b", address = "192.0.2.11" },
  # private_address is the one that the other servers use, if it differs.
  # { name = "c", address = "192.0.2.12", private_address = "10.0.0.12" },
]

[api]
# Your load balancer or virtual IP address, in front of port 6443 of every control plane.
# Several need one, and it cannot be added later. A single one defaults to its own address.
# address = "192.0.2.5:6443"
# With no load balancer, the control planes can hold that address themselves, if they share a subnet.
# kube_vip = true

[network]
# bastion = { address = "bastion.example.com", user = "jump" }
`,
}

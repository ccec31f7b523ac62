package sdk

import (
	"fmt"
	"net/netip"

	"github.com/slipway/slipway/abi"
)

// Problems gathers what is wrong with a cluster file, for [Plugin.Validate].
type Problems []abi.Problem

// AddIf adds a problem if faulty holds.
func (p *Problems) AddIf(faulty bool, key, message, mend string) {
	if faulty {
		*p = append(*p, abi.Problem{Key: key, Message: message, Mend: mend})
	}
}

// CheckRoom adds a problem with network.nodes if that range has too few addresses for the
// pools' machines. kept is how many of them the cloud and the load balancer take.
func (p *Problems) CheckRoom(nodes netip.Prefix, kept int, pools []abi.Pool) {
	free := min(nodes.Addr().BitLen()-nodes.Bits(), 30) // far more than a cluster may have
	room, machines := max(0, 1<<free-kept), MachineCount(pools)
	p.AddIf(room < machines, "network.nodes",
		fmt.Sprintf("%s has room for %d machines, and the cluster has %d", nodes, room, machines), "use a larger range, or fewer machines")
}

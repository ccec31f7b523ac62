package sdk

import (
	"strconv"

	"github.com/slipway/slipway/abi"
)

// Everywhere is the range of all IPv4 addresses.
const Everywhere = "0.0.0.0/0"

// OrEverywhere returns ranges such as network.ssh_from or api.from, or [Everywhere] in place of none.
func OrEverywhere(ranges []string) []string {
	if len(ranges) == 0 {
		return []string{Everywhere}
	}
	return ranges
}

// Opening lets one range in. A firewall that is compared as a set of openings
// shows no difference for how the cloud groups or orders its rules.
type Opening struct {
	// Protocol is "tcp", "udp" or "icmp".
	Protocol string `json:"protocol"`
	// Port is like "22" or "8000-8100", and empty for ICMP.
	Port string `json:"port"`
	// From is a range in CIDR notation.
	From string `json:"from"`
}

// OpenTCP opens a port to some ranges, where none means all.
func OpenTCP(port int, ranges []string) []Opening {
	return Openings([]abi.FirewallRule{{Protocol: "tcp", FromPort: port, From: OrEverywhere(ranges)}})
}

// Openings takes rules such as network.allow apart.
func Openings(rules []abi.FirewallRule) (openings []Opening) {
	for _, rule := range rules {
		var port string
		if rule.FromPort > 0 {
			port = strconv.Itoa(rule.FromPort)
		}
		if rule.ToPort > rule.FromPort {
			port += "-" + strconv.Itoa(rule.ToPort)
		}
		for _, from := range rule.From {
			openings = append(openings, Opening{rule.Protocol, port, from})
		}
	}
	return openings
}

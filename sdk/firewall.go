package sdk

import (
	"strconv"

	"github.com/slipway/slipway/abi"
)

// Everywhere is the range of all IPv4 addresses.
const Everywhere = "0.0.0.0/0"

// Opening lets one range in. A firewall that is compared as a set of openings
// shows no difference for how the cloud groups or orders its rules.
type Opening struct {
	// Protocol is "tcp", "udp" or "icmp".
	Protocol string `json:"protocol"`
	// Port is like "22" or "8000-8100", and empty for ICMP.
	Port string `json:"port"`
	From string `json:"from"`
}

// OpenTCP opens a port to ranges such as network.ssh_from or api.from, where none means all.
func OpenTCP(port int, ranges []string) []Opening {
	if len(ranges) == 0 {
		ranges = []string{Everywhere}
	}
	return Openings([]abi.FirewallRule{{Protocol: "tcp", FromPort: port, From: ranges}})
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

package provision

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/node"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/node/steps"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	// mostSkew is well within the five minutes by which Kubernetes backdates a kubelet's certificate.
	mostSkew = 30 * time.Second
	// kubeadm refuses a control plane with less.
	leastProcessors, leastMemoryMB = 2, 1700
)

// The ports of the kubelet, kube-proxy and the pod network, and those of the API server, etcd and the controllers.
var (
	nodePorts         = []string{"10248/tcp", "10249/tcp", "10250/tcp", "10256/tcp", fmt.Sprint(protocol.TunnelPort, "/udp")}
	controlPlanePorts = []string{"6443/tcp", "2379/tcp", "2380/tcp", "2381/tcp", "10257/tcp", "10259/tcp"}
)

// unfit lists what keeps a server from being a node, whoever has it now.
func unfit(host state.Host, role abi.Role, seen Sighting) (faults []string) {
	fail := func(is bool, format string, args ...any) {
		if is {
			faults = append(faults, fmt.Sprintf(format, args...))
		}
	}
	err := steps.CheckRelease(seen.Release)
	fail(err != nil, "%v", err)
	fail(!seen.Systemd, "it does not run systemd; use a system that does")
	fail(seen.Processor != "x86_64" && seen.Processor != "aarch64", "its processor is %q; use a server with an amd64 or arm64 one", seen.Processor)
	fail(len(seen.Swaps) > 0 && !host.AllowSwap, "swap is on (%s), to which Secrets could be written; run `swapoff -a` and take it out of /etc/fstab, or give this host allow_swap = true",
		strings.Join(seen.Swaps, ", "))
	fail(seen.Skew > mostSkew, "its clock is %s ahead of this computer's; set both right, as with `timedatectl set-ntp true`", lifecycle.Span(seen.Skew))
	fail(seen.Skew < -mostSkew, "its clock is %s behind this computer's; set both right, as with `timedatectl set-ntp true`", lifecycle.Span(-seen.Skew))
	if role == abi.RoleControlPlane {
		fail(seen.Processors < leastProcessors && !seen.Container, "it has %d processor, and a control plane needs %d; use a larger server", seen.Processors, leastProcessors)
		fail(seen.MemoryMB < leastMemoryMB, "it has %d MB of memory, and a control plane needs %d; use a larger server", seen.MemoryMB, leastMemoryMB)
		fail(seen.NoForwarding, "its SSH server forwards no connections, and etcd is reached that way; set AllowTcpForwarding to local, and take any restriction off the key")
	}
	return faults
}

// occupied lists what is in the way on a server that bears no mark.
func occupied(role abi.Role, seen node.Inspection) (faults []string) {
	if len(seen.Found) > 0 {
		faults = append(faults, leftovers(seen.Found))
	}
	ports := slices.Clone(nodePorts)
	if role == abi.RoleControlPlane {
		ports = slices.Concat(controlPlanePorts, ports)
	}
	if ports = slices.DeleteFunc(ports, func(port string) bool { return !slices.Contains(seen.Ports, port) }); len(ports) > 0 {
		faults = append(faults, "ports that Kubernetes needs are in use: "+strings.Join(ports, ", ")+"; stop what `ss -ltunp` shows on them")
	}
	return faults
}

func leftovers(paths []string) string {
	return "it has an earlier cluster, or programs that Slipway would overwrite and later delete: " + strings.Join(paths, ", ") +
		"; remove them (`kubeadm reset` ends a cluster of kubeadm's), or use another server"
}

// nodeIP chooses among a server's addresses. It keeps the one that the node had, if any.
func nodeIP(host state.Host, had string, network abi.Network, seen node.Inspection) (ip, fault string) {
	within := func(ranges []string, address netip.Addr) bool {
		return slices.ContainsFunc(ranges, func(text string) bool {
			prefix, err := netip.ParsePrefix(text)
			return err == nil && prefix.Contains(address)
		})
	}
	var all, usable []string
	for _, address := range seen.Addresses {
		if all = append(all, address.String()); len(network.Nodes) == 0 || within(network.Nodes, address) {
			usable = append(usable, address.String())
		}
	}
	has := "it has " + strings.Join(all, ", ")
	if len(all) == 0 {
		has = "it has no IPv4 address but loopback"
	}
	switch {
	case host.PrivateAddress != "" && !slices.Contains(all, host.PrivateAddress):
		return "", fmt.Sprintf("its private_address, %s, is none of its own (%s); correct it, or bring that link up", host.PrivateAddress, has)
	case host.PrivateAddress != "" && !slices.Contains(usable, host.PrivateAddress):
		return "", fmt.Sprintf("its private_address, %s, is outside network.nodes; give one that is inside (%s)", host.PrivateAddress, has)
	case host.PrivateAddress != "":
		ip = host.PrivateAddress
	case slices.Contains(usable, had):
		ip = had
	case slices.Contains(usable, seen.Reached.String()):
		ip = seen.Reached.String()
	case len(usable) == 1:
		ip = usable[0]
	case len(usable) == 0 && len(all) > 0:
		return "", fmt.Sprintf("none of its addresses is in network.nodes (%s); give it one that is", has)
	default:
		return "", fmt.Sprintf("it is not clear at which address the other servers reach it (%s); give that as its private_address", has)
	}
	if within(slices.Concat(network.Pods, network.Services), netip.MustParseAddr(ip)) {
		return "", fmt.Sprintf("its address %s is in the range of the pods or the Services; choose others in network.pods and network.services", ip)
	}
	return ip, ""
}

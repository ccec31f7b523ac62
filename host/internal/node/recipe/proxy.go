package recipe

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

const (
	// proxyPath is read by containerd's and the kubelet's units. Without a proxy it is empty.
	proxyPath = "/etc/slipway/proxy.env"
	setProxy  = "set the proxy"
)

// Environment is the proxy's variables, as NAME=value. kubeadm hands those that
// it runs with on to the control plane's pods and to kube-proxy.
func (n Node) Environment() (variables []string) {
	if n.Proxy.URL == "" {
		return nil
	}
	add := func(name, value string) {
		variables = append(variables, name+"="+value, strings.ToLower(name)+"="+value)
	}
	add("HTTP_PROXY", n.Proxy.URL)
	add("HTTPS_PROXY", n.Proxy.URL)
	add("NO_PROXY", strings.Join(n.unproxied(), ","))
	return variables
}

func (n Node) unproxied() (list []string) {
	network := n.Cluster.Network
	internal, _, _ := net.SplitHostPort(n.Endpoint.Internal)
	external, _, _ := net.SplitHostPort(n.Endpoint.External)
	for _, entry := range slices.Concat(
		n.Proxy.NoProxy,
		[]string{"localhost", "127.0.0.1", "127.0.0.0/8", "::1"},
		[]string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + network.Domain, ".svc", "." + network.Domain},
		network.Nodes, n.neighbours(), network.Pods, network.Services,
		[]string{internal, external, n.Cluster.API.Name},
		[]string{"169.254.169.254"}, // where clouds serve a machine its metadata
	) {
		if entry != "" && !slices.Contains(list, entry) {
			list = append(list, entry)
		}
	}
	return list
}

// neighbours stands in for network.nodes where the cloud chose the addresses, as in
// a network that was there before. Other nodes are then in the same private block.
func (n Node) neighbours() []string {
	own, _ := netip.ParseAddr(n.NodeIP)
	holds := func(cidr string) bool {
		prefix, err := netip.ParsePrefix(cidr)
		return err == nil && prefix.Contains(own)
	}
	if slices.ContainsFunc(n.Cluster.Network.Nodes, holds) {
		return nil
	}
	blocks := []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"}
	if i := slices.IndexFunc(blocks, holds); i >= 0 {
		return blocks[i : i+1]
	}
	return []string{n.NodeIP}
}

func (n Node) proxyStep(after ...string) protocol.Step {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", "$", `\$`)
	var content strings.Builder
	for _, variable := range n.Environment() {
		name, value, _ := strings.Cut(variable, "=")
		content.WriteString(name + `="` + escape.Replace(value) + "\"\n")
	}
	return fileStep(setProxy, abi.File{Path: proxyPath, Content: content.String()}, after...)
}

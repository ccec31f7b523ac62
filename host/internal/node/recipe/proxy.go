package recipe

import (
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	// proxyPath is read by containerd's and the kubelet's units. Without a proxy it is empty.
	proxyPath = "/etc/slipway/proxy.env"
	setProxy  = "set the proxy"
	relayPath = "/etc/slipway/relay.json"
	// relayAddress has a port that only root can take.
	relayAddress = "127.0.0.1:312"
)

// Environment is the proxy's variables, as NAME=value, for a program on the machine's
// own network. They hold no secret, since kubeadm hands those that it runs with on to the
// control plane's pods and to kube-proxy.
func (n Node) Environment() (variables []string) {
	if n.Proxy.URL == "" {
		return nil
	}
	add := func(name, value string) {
		variables = append(variables, name+"="+value, strings.ToLower(name)+"="+value)
	}
	add("HTTP_PROXY", n.proxyURL())
	add("HTTPS_PROXY", n.proxyURL())
	add("NO_PROXY", strings.Join(n.unproxied(), ","))
	return variables
}

// proxyURL is that of the machine's relay, if the proxy wants a login.
func (n Node) proxyURL() string {
	if n.Proxy.Login != (state.Login{}) {
		return "http://" + relayAddress
	}
	return n.Proxy.URL
}

var hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

func (n Node) proxySteps() (steps []protocol.Step) {
	if n.Proxy.URL == "" {
		return nil
	}
	if login := n.Proxy.Login; login != (state.Login{}) {
		config := protocol.Relay{Listen: relayAddress, Proxy: n.Proxy.URL, User: string(n.Texts[login.User]), Password: string(n.Texts[login.Password])}
		steps = []protocol.Step{
			fileStep("store the proxy's login", abi.File{Path: relayPath, Content: document(config), Mode: 0o600}),
			fileStep("write the relay's unit", abi.File{Path: "/etc/systemd/system/slipway-proxy.service", Content: relayUnit}),
		}
		steps = append(steps, unitStep("slipway-proxy", "", append(n.trusting(), steps[0].Name, steps[1].Name)...))
	}
	// apt's settings know neither domains nor ranges.
	direct := slices.DeleteFunc(slices.Concat(n.Proxy.NoProxy, []string{"localhost", "127.0.0.1"}), func(entry string) bool { return !hostName.MatchString(entry) })
	return append(steps, protocol.Step{NodeTask: task("set the package manager's proxy"), PackageProxy: &protocol.PackageProxy{URL: n.proxyURL(), Direct: direct}})
}

const relayUnit = `[Unit]
Description=Relay that logs in to the proxy
Before=containerd.service kubelet.service
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart=` + protocol.AgentPath + ` relay ` + relayPath + `
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
`

func (n Node) unproxied() (list []string) {
	network := n.Cluster.Network
	internal, _, _ := net.SplitHostPort(n.Endpoint.Internal)
	external, _, _ := net.SplitHostPort(n.Endpoint.External)
	for _, entry := range slices.Concat(
		n.Proxy.NoProxy,
		[]string{"localhost", "127.0.0.1", "127.0.0.0/8", "::1"},
		[]string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + network.Domain, ".svc", "." + network.Domain},
		network.Nodes, Peers(network, n.NodeIP), n.Peers, network.Pods, network.Services,
		[]string{internal, external, n.Cluster.API.Name, n.NodeName},
		[]string{"169.254.169.254"}, // where clouds serve a machine its metadata
	) {
		if entry != "" && !slices.Contains(list, entry) {
			list = append(list, entry)
		}
	}
	return list
}

// Peers stands in for network.nodes where Slipway did not choose the nodes' addresses.
// A private address gives its whole block, so that a further node there changes nothing.
func Peers(network abi.Network, addresses ...string) (peers []string) {
	blocks := []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"}
	for _, address := range addresses {
		parsed, err := netip.ParseAddr(address)
		holds := func(cidr string) bool {
			prefix, err := netip.ParsePrefix(cidr)
			return err == nil && prefix.Contains(parsed)
		}
		if err != nil || slices.ContainsFunc(network.Nodes, holds) {
			continue
		}
		if i := slices.IndexFunc(blocks, holds); i >= 0 {
			address = blocks[i]
		}
		peers = append(peers, address)
	}
	slices.Sort(peers)
	return slices.Compact(peers)
}

func (n Node) proxyStep() protocol.Step {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", "$", `\$`)
	var content strings.Builder
	for _, variable := range n.Environment() {
		name, value, _ := strings.Cut(variable, "=")
		content.WriteString(name + `="` + escape.Replace(value) + "\"\n")
	}
	return fileStep(setProxy, abi.File{Path: proxyPath, Content: content.String()})
}

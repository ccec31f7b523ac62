package spec

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/cni"
)

const (
	defaultPods     = "10.244.0.0/16"
	defaultServices = "10.96.0.0/16"
	defaultDomain   = "cluster.local"
	defaultCNI      = "routes"

	// nodeBits is the prefix length of each node's share of the pod range.
	nodeBits = 24
	// kubeadm divides a pod range among at most 2^16 nodes, and takes a service
	// range of at most 2^20 addresses. DNS gets the tenth.
	widestPods        = nodeBits - 16
	widestServices    = 12
	narrowestServices = 28
)

var cnis = slices.Concat([]string{"flannel", "routes"}, cni.Names(), []string{"none"})

var reserved = []struct {
	name   string
	prefix netip.Prefix
}{
	{"loopback", netip.MustParsePrefix("127.0.0.0/8")},
	{"link-local", netip.MustParsePrefix("169.254.0.0/16")},
	{"multicast", netip.MustParsePrefix("224.0.0.0/4")},
	{"unspecified", netip.MustParsePrefix("0.0.0.0/8")},
}

func readAPI(t *table, controlPlanes int) abi.API {
	api := abi.API{Name: t.get("name").dnsName(), ExtraNames: t.get("extra_names").distinct(value.certificateName)}
	balancer := t.common("load_balancer", abi.KeyAPILoadBalancer)
	lb := balancer.choice([]string{
		string(abi.LoadBalancerPublic), string(abi.LoadBalancerInternal), string(abi.LoadBalancerNone),
	})
	api.LoadBalancer = cmp.Or(abi.LoadBalancer(lb), abi.LoadBalancerPublic)
	if api.LoadBalancer == abi.LoadBalancerNone && controlPlanes > 1 {
		balancer.fail(fmt.Sprintf("%d control planes need a load balancer to share one address", controlPlanes), `use "public" or "internal", or one control plane`)
	}
	api.Address = t.common("address", abi.KeyAPIAddress).endpoint()
	api.From = t.common("from", abi.KeyAPIFrom).sources()
	return api
}

func readNetwork(t *table, machines int) abi.Network {
	var defaults abi.Defaults
	if m := t.r.manifest; m != nil {
		defaults = m.Defaults
	}
	defaults.Pods, defaults.Services = cmp.Or(defaults.Pods, defaultPods), cmp.Or(defaults.Services, defaultServices)
	nodes := t.common("nodes", abi.KeyNetworkNodes).ranges(defaults.Nodes)
	pods := single(t.get("pods").ranges(defaults.Pods))
	services := single(t.get("services").ranges(defaults.Services))
	for _, p := range pods {
		p.checkPods(machines)
	}
	for _, s := range services {
		s.checkServices()
	}
	checkOverlaps(slices.Concat(nodes, pods, services))

	n := abi.Network{
		Nodes:    cidrs(nodes, defaults.Nodes),
		Pods:     cidrs(pods, defaults.Pods),
		Services: cidrs(services, defaults.Services),
		Domain:   cmp.Or(t.get("domain").dnsName(), defaultDomain),
	}
	cniKey := t.get("cni")
	n.CNI = cmp.Or(cniKey.choice(cnis), defaults.CNI, defaultCNI)
	if !slices.Contains(cnis, n.CNI) {
		cniKey.fail(fmt.Sprintf("the provider's default, %s, is %s", quote(n.CNI), notAvailable), "set it to "+list("%q", cnis))
	}
	n.SSHFrom = t.common("ssh_from", abi.KeyNetworkSSHFrom).sources()
	n.Allow = readAllow(t.common("allow", abi.KeyNetworkAllow))
	n.Private, _ = t.common("private", abi.KeyNetworkPrivate).bool()
	return n
}

// readCNIChart reads [network.cni_chart], given the pod network's name.
func readCNIChart(network *table, name string) ChartOptions {
	v := network.get("cni_chart")
	if !slices.Contains(cni.Names(), name) {
		if !v.r.isFaulty(child(network.key, "cni")) {
			refuse("has no effect, since "+quote(name)+" is not installed from a chart", "set cni to "+list("%q", cni.Names())+", or remove this table", v)
		}
		return ChartOptions{}
	}
	t := v.table()
	versionKey := t.get("version")
	options := ChartOptions{Version: versionKey.exactVersion(), Values: t.get("values").helmValues()}
	if options.Version != "" {
		var err error
		if options.Version, err = cni.Version(name, options.Version); err != nil {
			versionKey.fail(err.Error(), `choose a later one, or set cni = "none" and install it among [[addons]]`)
		}
	}
	return options
}

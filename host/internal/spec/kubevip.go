package spec

import (
	"net/netip"
	"regexp"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kubevip"
)

// linkName is narrower than the kernel's rule, which lets in the "$(" that Kubernetes expands.
var linkName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,14}$`)

// readKubeVIP reads api.kube_vip: true, false, or a table of its settings. The rest of c has been read.
func readKubeVIP(api *table, c *Cluster) *kubevip.Config {
	v := api.common("kube_vip", abi.KeyAPIKubeVIP)
	config := &kubevip.Config{}
	switch data := v.data.(type) {
	case nil:
		return nil
	case bool:
		if !data {
			return nil
		}
	case map[string]any:
		t := v.table()
		link := t.get("interface")
		config.Interface, config.Image = link.string(), t.get("image").image()
		if config.Interface != "" && !linkName.MatchString(config.Interface) {
			link.fail(quote(config.Interface)+" is not the name of a network interface", `write it as `+"`ip link`"+` shows it, like "eth1"`)
		}
	default:
		v.mistyped("true, false or a table", `write true, or give its settings, as in { interface = "eth1" }`)
		return nil
	}
	for _, file := range c.Node.With(c.Pools[0].Node).Files {
		if file.Path == kubevip.ManifestPath {
			v.r.add(file.Content.Key, "Slipway writes this file for api.kube_vip", "keep one of the two")
		}
	}
	if key := child(api.key, "address"); !v.r.isFaulty(key) {
		var cause string
		if config.Address, cause = virtualAddress(c); cause != "" {
			if c.API.Address == "" {
				key = v.key
			}
			v.r.add(key, cause, "set api.address to an IPv4 address that nothing uses, on the control planes' subnet")
		}
	}
	return config
}

// virtualAddress returns the API's, or why kube-vip cannot hold that.
func virtualAddress(c *Cluster) (address netip.AddrPort, cause string) {
	address, err := netip.ParseAddrPort(c.API.Address)
	switch {
	case c.API.Address == "":
		return address, "kube-vip needs an address to hold"
	case err != nil:
		return address, "kube-vip holds an address, and this is a name, which belongs in api.extra_names"
	case address.Port() != apiPort:
		return address, "kube-vip forwards nothing, so the port must be the API server's own, 6443"
	}
	for _, pool := range c.Pools {
		for _, host := range pool.Servers {
			if slices.Contains([]string{host.Address, host.PrivateAddress}, address.Addr().String()) {
				return address, "kube-vip would take this address away from the host " + host.Name
			}
		}
	}
	for _, text := range slices.Concat(c.Network.Pods, c.Network.Services) {
		if prefix, err := netip.ParsePrefix(text); err == nil && prefix.Contains(address.Addr()) {
			return address, "it is in " + text + ", the range of the pods or the Services"
		}
	}
	return address, ""
}

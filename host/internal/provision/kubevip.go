package provision

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway/slipway/host/internal/kubevip"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

// KubeVIPImage returns the image that the file names, or else the default, which it pins.
func KubeVIPImage(s *state.State, config kubevip.Config) string {
	if config.Image != "" {
		return config.Image
	}
	s.Pins.Versions[kubevip.Name] = cmp.Or(s.Pins.Versions[kubevip.Name], kubevip.DefaultVersion)
	return kubevip.Repository + ":" + s.Pins.Versions[kubevip.Name]
}

// kubeVIPFiles go among a control plane's [node] files, and so are written, changed and removed as those are.
func kubeVIPFiles(s *state.State, config kubevip.Config) []spec.NodeFile {
	config.Image = KubeVIPImage(s, config)
	pod, _ := json.MarshalIndent(kubevip.Pod(config), "", "  ") // a Pod always encodes
	return []spec.NodeFile{
		{Path: kubevip.AddressPath, Mode: 0o644, Content: spec.Secret{Text: config.Address.Addr().String()}},
		{Path: kubevip.ManifestPath, Mode: 0o600, Content: spec.Secret{Text: string(pod) + "\n"}},
	}
}

// virtualAddress is the one that kube-vip is to hold, if any.
func virtualAddress(s *state.State) netip.Addr {
	for _, node := range s.Setup.Nodes {
		if slices.ContainsFunc(node.Files, func(file state.File) bool { return file.Path == kubevip.AddressPath }) {
			address, _ := netip.ParseAddrPort(s.Cluster.API.Address) // the file's reader has checked it
			return address.Addr()
		}
	}
	return netip.Addr{}
}

// ownAddresses leaves out the one that kube-vip has lent to a server, and refuses a server that has it by other means.
func (v *vetting) ownAddresses(host *state.Host, seen Sighting) []netip.Addr {
	virtual := virtualAddress(v.State)
	if !slices.Contains(seen.Addresses, virtual) {
		return seen.Addresses
	}
	if seen.Mark.ID != v.Cluster.ID || seen.Reached == virtual || host.IP == virtual.String() {
		v.fail(host, fmt.Sprintf("it has the address %s, which kube-vip would take away from it; give api.address one that nothing uses, or remove api.kube_vip", virtual))
	}
	return slices.DeleteFunc(slices.Clone(seen.Addresses), func(address netip.Addr) bool { return address == virtual })
}

package spec

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/slipway/abi"
)

// CCMOptions are the keys of [ccm] that only the host acts on.
type CCMOptions struct {
	// Image is empty for the plugin's default.
	Image string
	// Hosted is nil unless that is the placement.
	Hosted *HostedCCM
}

// HostedCCM is the [ccm.hosted] table.
type HostedCCM struct {
	Namespace, AgentImage string
	// Kubeconfig is absolute, or empty for the files that kubectl reads.
	Kubeconfig string
	// VPN is nil with Konnectivity.
	VPN *VPN
}

// VPN is how a hosted CCM reaches the cluster's network without Konnectivity.
type VPN struct {
	Host string
	Port int
	// Secret holds the client's certificates. Image is empty for the default.
	Secret, Image string
}

const (
	defaultVPNPort   = 1194
	defaultVPNSecret = "openvpn-client-certificates"
)

func readCCM(v value) (abi.Placement, CCMOptions) {
	t := v.table()
	switchKey := t.get("enabled")
	placementKey, imageKey, hostedKey := t.get("placement"), t.get("image"), t.get("hosted")
	enabled, stated := switchKey.bool()
	m := v.r.manifest
	switch {
	case m != nil && !slices.Contains(m.Interfaces, abi.InterfaceCCM):
		none := fmt.Sprintf("the %s provider has no cloud controller manager", m.Name)
		if enabled {
			switchKey.fail(none, "remove this key")
		}
		refuse(none, "remove this key", placementKey, imageKey, hostedKey)
		return "", CCMOptions{}
	case stated && !enabled:
		refuse("has no effect with enabled = false", "remove one of the two", placementKey, imageKey, hostedKey)
		return "", CCMOptions{}
	}

	options := CCMOptions{Image: imageKey.image()}
	placement := abi.Placement(placementKey.choice([]string{string(abi.PlacementCluster), string(abi.PlacementHosted)}))
	if placement == abi.PlacementHosted && v.r.tenant != nil {
		options.Hosted = v.r.tenant.readHosted(placementKey, imageKey, hostedKey.table())
	} else if placement == abi.PlacementHosted {
		options.Hosted = readHosted(hostedKey.table())
	} else if !v.r.isFaulty(placementKey.key) && len(hostedKey.members()) > 0 { // a heading alone sets nothing
		refuse("has no effect while the CCM runs in the cluster", `set placement = "hosted" in [ccm], or remove this table`, hostedKey)
	}
	return cmp.Or(placement, abi.PlacementCluster), options
}

// refuse reports those of the keys that are set.
func refuse(message, mend string, keys ...value) {
	for _, key := range keys {
		if key.data != nil {
			key.fail(message, mend)
		}
	}
}

func readHosted(t *table) *HostedCCM {
	hosted := &HostedCCM{
		Namespace:  t.get("namespace").require("name the management cluster's namespace for this cluster, in [ccm.hosted]").label(validation.DNS1123LabelMaxLength),
		AgentImage: t.get("agent_image").require("name an image that holds Slipway's node agent, in [ccm.hosted]").image(),
		Kubeconfig: t.get("kubeconfig").path(),
	}
	server, secret, image := t.get("vpn_server"), t.get("vpn_secret"), t.get("vpn_image")
	switchKey := t.get("konnectivity")
	if on, stated := switchKey.bool(); on || !stated {
		if !t.r.isFaulty(switchKey.key) {
			refuse("has no effect with Konnectivity", "set konnectivity = false, or remove this key", server, secret, image)
		}
		return hosted
	}
	hosted.VPN = &VPN{Secret: cmp.Or(secret.string(), defaultVPNSecret), Image: image.image()}
	if len(validation.IsDNS1123Subdomain(hosted.VPN.Secret)) > 0 {
		secret.fail(quote(hosted.VPN.Secret)+" is not a Secret's name", "use a-z, 0-9, and inner hyphens and dots")
	}
	host, port := server.hostPort()
	hosted.VPN.Host, hosted.VPN.Port = cmp.Or(host, "openvpn-server."+hosted.Namespace+".svc"), cmp.Or(port, defaultVPNPort)
	return hosted
}

// hostPort reads a name or an address, and a port that is 0 if there is none.
func (v value) hostPort() (host string, port int) {
	if host = v.string(); host == "" {
		return "", 0
	}
	if name, digits, err := net.SplitHostPort(host); err == nil {
		if port, err = strconv.Atoi(digits); err != nil || port < 1 || port > maxPort {
			v.fail(quote(digits)+" is not a port", `write host or host:port, like "vpn.example.com:1194"`)
		}
		host = name
	}
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return address.String(), port
	}
	return value{v.r, v.key, host}.dnsName(), port
}

// imageName is the grammar of the OCI distribution specification's references.
var imageName = regexp.MustCompile(`^(([a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?|\[[a-fA-F0-9:]+\])(:\d{1,5})?/)?` +
	`[a-z0-9]+((\.|__?|-+|/)[a-z0-9]+)*(:\w[\w.-]{0,127})?(@sha(256:[a-f0-9]{64}|512:[a-f0-9]{128}))?$`)

func (v value) image() string {
	s := v.string()
	if s != "" && !imageName.MatchString(s) {
		v.fail(quote(s)+" is not an image's name", `write it with no scheme, like "registry.example.com/team/name:v1.2.3"`)
		return ""
	}
	return s
}

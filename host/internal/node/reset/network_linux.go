package reset

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/slipway/slipway/host/internal/node/footprint"
)

var (
	podLink  = regexp.MustCompile(`^(cni0|slipway0|flannel\.1|vxlan\.calico|cali[0-9a-f]{11}|cilium_(host|net|vxlan|geneve)|lxc_health|lxc[0-9a-f]{12})$`)
	podTable = regexp.MustCompile(`^(kube-proxy|slipway-.*|flannel-ipv[46]|calico|cni_hostport|cni_plugins_masquerade)$`)
)

// routeProtocols mark the routes of the pod network "routes", and of Calico.
var routeProtocols = []netlink.RouteProtocol{115, 80}

// clearNetwork removes the links, routes and rules of Kubernetes and its pod networks, and no others.
func clearNetwork(ctx context.Context) error {
	return errors.Join(clearVirtualAddress(), clearLinks(), clearRoutes(), clearTables(), clearChains(ctx, "iptables"), clearChains(ctx, "ip6tables"))
}

// clearVirtualAddress does what kube-vip had no time for, or the server would go on drawing the API's traffic.
func clearVirtualAddress() error {
	text, err := os.ReadFile(footprint.VirtualAddress)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	addresses, listErr := netlink.AddrList(nil, netlink.FAMILY_V4)
	err = errors.Join(err, listErr)
	for _, address := range addresses {
		if address.IPNet.String() == string(text)+"/32" {
			err = errors.Join(err, netlink.AddrDel(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: address.LinkIndex}}, &netlink.Addr{IPNet: address.IPNet}))
		}
	}
	if err != nil {
		return fmt.Errorf("taking kube-vip's address off: %w", err)
	}
	return nil
}

func clearLinks() error {
	links, failures := netlink.LinkList()
	for _, link := range links {
		if !podLink.MatchString(link.Attrs().Name) {
			continue
		}
		// One end of a pair goes with the other.
		if err := netlink.LinkDel(link); err != nil && !errors.Is(err, unix.ENODEV) {
			failures = errors.Join(failures, fmt.Errorf("deleting the link %s: %w", link.Attrs().Name, err))
		}
	}
	return failures
}

func clearRoutes() (failures error) {
	for _, protocol := range routeProtocols {
		routes, err := netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Protocol: protocol}, netlink.RT_FILTER_PROTOCOL)
		for _, route := range routes {
			err = errors.Join(err, netlink.RouteDel(&route))
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("deleting the routes to pods: %w", err))
		}
	}
	return failures
}

func clearTables() error {
	var conn nftables.Conn
	tables, err := conn.ListTables()
	if err != nil {
		fmt.Println("going on without nftables:", err) // a kernel that lacks it has no rules of ours
		return nil
	}
	for _, table := range tables {
		if podTable.MatchString(table.Name) {
			conn.DelTable(table)
		}
	}
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("deleting nftables rules: %w", err)
	}
	return nil
}

func clearChains(ctx context.Context, program string) error {
	if _, err := exec.LookPath(program + "-save"); err != nil {
		return nil //nolint:nilerr // the set-up never got as far as installing it
	}
	removal := withoutPodChains(attempt(ctx, program+"-save"))
	if removal == "" {
		return nil
	}
	_, err := command(ctx, removal, program+"-restore", "--wait", "--noflush")
	return err
}

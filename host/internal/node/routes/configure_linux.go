package routes

import (
	"errors"
	"fmt"
	"log"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"

	"github.com/slipway/slipway/host/internal/node/protocol"
)

// routeProtocol marks our routes. No routing daemon is known to use this number.
const routeProtocol netlink.RouteProtocol = 115

func configure(config protocol.Routes, pods netip.Prefix, peers map[string]peer) error {
	want := map[string]peer{}
	for name, p := range peers {
		// Whatever a Node says, only parts of the pod range are routed.
		if name != config.Node && p.via.IsValid() && p.pods.Bits() >= pods.Bits() && pods.Contains(p.pods.Addr()) {
			want[p.pods.String()] = p
		}
	}
	have, err := netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Protocol: routeProtocol}, netlink.RT_FILTER_PROTOCOL)
	if err != nil {
		return fmt.Errorf("listing routes: %w", err)
	}
	for _, route := range have {
		if p, ok := want[route.Dst.String()]; ok && route.Gw.Equal(p.via.AsSlice()) {
			delete(want, route.Dst.String())
		} else {
			err = errors.Join(err, netlink.RouteDel(&route))
		}
	}
	for _, p := range want {
		destination := &net.IPNet{IP: p.pods.Addr().AsSlice(), Mask: net.CIDRMask(p.pods.Bits(), 32)}
		// One node that cannot be reached must not cost the others their routes.
		if err := netlink.RouteReplace(&netlink.Route{Dst: destination, Gw: p.via.AsSlice(), Protocol: routeProtocol}); err != nil {
			log.Printf("no route to %s via %s: %v; this pod network needs all nodes on one subnet", p.pods, p.via, err)
		}
	}
	if own := peers[config.Node].pods; own.IsValid() {
		err = errors.Join(err, writeCNI(own, config.NodeIP))
	}
	return err
}

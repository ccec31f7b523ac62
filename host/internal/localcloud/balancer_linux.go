package localcloud

import (
	"errors"
	"net"
	"net/netip"
	"sync/atomic"

	"github.com/slipway/slipway/internal/localapi"
)

func runBalancer(h *helper) error {
	outer, err := h.published()
	if err != nil {
		return err
	}
	inner, err := net.Listen("tcp4", netip.AddrPortFrom(h.resource.Address, localapi.BalancerPort).String())
	if err != nil {
		return err
	}
	if err := h.up(); err != nil {
		return err
	}
	b := &balancer{store: h.entry.store, spec: h.resource.Spec}
	go proxy(outer, b.dial)
	proxy(inner, b.dial)
	return nil
}

type balancer struct {
	store store
	spec  localapi.Spec
	turn  atomic.Uint64
}

// dial takes the targets in turn, and passes over those that do not answer. It
// reads the records each time, so it never has to be told of a change.
func (b *balancer) dial(*net.TCPConn) (net.Conn, error) {
	entries, err := b.store.folders(localapi.Machines)
	if err != nil {
		return nil, err
	}
	var targets []netip.Addr
	for _, e := range entries {
		// One unreadable record must not cut off the others.
		if m, err := e.load(); err == nil && m.Running && m.Network == b.spec.Network && m.Labels.Match(b.spec.Selector) {
			targets = append(targets, m.Address)
		}
	}
	turn, count := b.turn.Add(1), uint64(len(targets))
	for i := range count {
		target := netip.AddrPortFrom(targets[(turn+i)%count], localapi.BalancerPort)
		if conn, err := net.DialTimeout("tcp4", target.String(), bridgeTimeout); err == nil {
			return conn, nil
		}
	}
	return nil, errors.New("no target answers")
}

package localcloud

import (
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway/slipway/internal/localapi"
)

const (
	checkEvery, checkTimeout = 500 * time.Millisecond, 3 * time.Second
	// silenceLimit ends a connection to a target whose kernel no longer answers.
	silenceLimit = 5 * time.Second
)

// health orders targets, the best first.
type health int

const (
	ready   health = iota + 1 // its /readyz says so
	unready                   // it accepts or refuses a connection at once, or has not been checked yet
	silent                    // a connection to it has to time out
)

var targetDialer = net.Dialer{
	Timeout:         bridgeTimeout,
	KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second},
	Control: func(_, _ string, conn syscall.RawConn) error {
		var err error
		controlErr := conn.Control(func(fd uintptr) {
			err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(silenceLimit.Milliseconds()))
		})
		return cmp.Or(controlErr, err)
	},
}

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
	b := &balancer{targets: func() []target { return targetsOf(h.entry.store, h.resource.Spec) }}
	go b.watch()
	go proxy(outer, b.dial)
	proxy(inner, b.dial)
	return nil
}

// target has its machine's name, since the next machine may get the same address.
type target struct{ machine, address string }

// targetsOf reads the records, so a balancer never has to be told of a change.
func targetsOf(s store, balancer localapi.Spec) (targets []target) {
	entries, _ := s.folders(localapi.Machines) // what cannot be read gets no traffic
	for _, e := range entries {
		if m, err := e.load(); err == nil && m.Running && m.Network == balancer.Network && m.Labels.Match(balancer.Selector) {
			targets = append(targets, target{m.Name, netip.AddrPortFrom(m.Address, localapi.BalancerPort).String()})
		}
	}
	return targets
}

type balancer struct {
	targets func() []target
	turn    atomic.Uint64

	mu     sync.Mutex
	health map[target]health
}

// dial takes the ready targets in turn. If none of those answers it tries the
// others, since an API server that is not ready can still say why.
func (b *balancer) dial(*net.TCPConn) (net.Conn, error) {
	byHealth := map[health][]target{}
	targets := b.targets()
	b.mu.Lock()
	for _, t := range targets {
		h := cmp.Or(b.health[t], unready)
		byHealth[h] = append(byHealth[h], t)
	}
	b.mu.Unlock()

	turn := b.turn.Add(1)
	for _, alike := range [][]target{byHealth[ready], byHealth[unready], byHealth[silent]} {
		count := uint64(len(alike))
		for i := range count {
			if conn, err := targetDialer.Dial("tcp4", alike[(turn+i)%count].address); err == nil {
				return conn, nil
			}
		}
	}
	return nil, errors.New("no target answers")
}

// watch starts to follow each new target. It never returns.
func (b *balancer) watch() {
	b.mu.Lock()
	b.health = map[target]health{}
	b.mu.Unlock()
	for ; ; time.Sleep(checkEvery) {
		for _, t := range b.targets() {
			b.mu.Lock()
			if b.health[t] == 0 {
				b.health[t] = unready
				go b.follow(t)
			}
			b.mu.Unlock()
		}
	}
}

// follow checks a target for as long as it is one.
func (b *balancer) follow(t target) {
	client := &http.Client{Timeout: checkTimeout, Transport: &http.Transport{
		DialContext: targetDialer.DialContext,
		// The check sends no secret, and the balancer does not know the cluster's CA.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}}
	defer client.CloseIdleConnections()
	for ; slices.Contains(b.targets(), t); time.Sleep(checkEvery) {
		found := checkTarget(client, t)
		b.mu.Lock()
		b.health[t] = found
		b.mu.Unlock()
	}
	b.mu.Lock()
	delete(b.health, t)
	b.mu.Unlock()
}

func checkTarget(client *http.Client, t target) health {
	reply, err := client.Get("https://" + t.address + "/readyz")
	if err != nil {
		if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" && !errors.Is(err, unix.ECONNREFUSED) {
			return silent
		}
		return unready
	}
	defer release(reply.Body)
	_, _ = io.Copy(io.Discard, reply.Body) // so that the connection is used again
	if reply.StatusCode != http.StatusOK {
		return unready
	}
	return ready
}

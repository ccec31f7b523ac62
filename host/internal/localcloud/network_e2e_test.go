//go:build e2e && linux

package localcloud

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/vishvananda/netlink"

	"github.com/slipway/slipway/internal/localapi"
)

// Addresses that the tests' own namespace serves.
const (
	resolverAddress = "127.0.0.53"
	siteAddress     = "203.0.113.7"
)

// serveName has a machine answer HTTP on the balancer's port with its name.
func (f fixture) serveName(m localapi.Resource) {
	f.run(m, `hostname >/srv/index.html && systemd-run -u web busybox httpd -f -p 6443 -h /srv &&
		until curl -s localhost:6443; do sleep 0.02; done`)
}

// expectTargets checks who answers a few connections, none of which may fail.
func (f fixture) expectTargets(balancer localapi.Resource, want ...string) {
	f.Helper()
	web := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 30 * time.Second}
	seen := map[string]bool{}
	for range 6 {
		reply, err := web.Get("http://" + balancer.Published)
		f.check(err)
		body, err := io.ReadAll(reply.Body)
		reply.Body.Close()
		f.check(err)
		seen[strings.TrimSpace(string(body))] = true
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		f.Errorf("%v answered, want %v", got, want)
	}
}

func TestE2ELoadBalancer(t *testing.T) {
	f := newFixture(t)
	f.do("POST", "networks", networkRequest())
	balancer := f.do("POST", "load_balancers", balancerRequest())
	machines := append(f.boot(balancer.Selector, "a", "b"), f.boot(nil, "c")...)
	for _, m := range machines {
		f.serveName(m)
	}
	f.expectTargets(balancer, "a", "b")
	f.do("PATCH", "machines/c", localapi.Patch{SetLabels: balancer.Selector})
	f.expectTargets(balancer, "a", "b", "c")
	f.run(machines[1], "systemctl stop web")
	f.kill("machines/c", f.initPID("c"))
	f.expectTargets(balancer, "a")

	// A connection to a machine that falls silent is ended, although the machine runs.
	idle := must(net.Dial("tcp", balancer.Published))(t)
	defer release(idle)
	f.run(machines[0], "systemd-run sh -c 'sleep 1; ip link set eth0 down; sleep 9; ip link set eth0 up'")
	f.check(idle.SetDeadline(time.Now().Add(30 * time.Second))) // httpd itself gives up after a minute
	if _, err := idle.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("a connection outlived its target's link")
	}
	f.eventually("the link is back", func() bool { return greets(machines[0].Published) })
	// A target reaches itself through it.
	f.expect(machines[0], fmt.Sprintf("curl -s %s:6443", balancer.Address), "a")

	f.kill("load_balancers/api", f.trace(localapi.LoadBalancers, "api").Helper.PID)
	var squatter net.Listener
	f.eventually("the port is free", func() bool {
		squatter, _ = net.Listen("tcp", balancer.Published)
		return squatter != nil
	})
	err := f.call("PATCH", "load_balancers/api", localapi.Patch{Running: new(true)}, nil)
	if err == nil || !strings.Contains(err.Error(), "stop the program that listens there") {
		t.Errorf("with its port taken: %v", err)
	}
	squatter.Close()
	f.power("load_balancers/api", true)
	f.expectTargets(balancer, "a")

	f.do("DELETE", "load_balancers/api", nil)
	if again := f.do("POST", "load_balancers", balancerRequest()); again.Address != balancer.Address || again.Published != balancer.Published {
		t.Errorf("made again as %+v, and was %+v", again, balancer)
	}
	f.expectTargets(balancer, "a")
}

// Two clusters with the same range are made at once, and do not see each other.
func TestE2ETwoNetworks(t *testing.T) {
	f := newFixture(t)
	names := []string{"one", "two"}
	errs := make(chan error, len(names))
	for _, name := range names {
		go func() {
			c, network, balancer := newClient(f.dir), networkRequest(), balancerRequest()
			machine := machineRequest(name, balancer.Selector)
			network.Name, balancer.Name, balancer.Network, machine.Network = name, name, name, name
			errs <- errors.Join(
				c.call("POST", "networks", network, nil),
				c.call("POST", "load_balancers", balancer, nil),
				c.call("POST", "machines", machine, nil),
			)
		}()
	}
	f.check(errors.Join(<-errs, <-errs))
	for _, name := range names {
		f.serveName(f.do("GET", "machines/"+name, nil))
	}
	for _, name := range names {
		f.expectTargets(f.do("GET", "load_balancers/"+name, nil), name)
	}
}

// serveInternet gives the namespace these addresses, a web server on all of
// them, and a resolver. It returns the count of connections to the web server.
func (f fixture) serveInternet(addresses ...string) *atomic.Int64 {
	loopback := must(netlink.LinkByName("lo"))(f.T)
	for _, address := range addresses {
		addr := must(netlink.ParseAddr(address + "/32"))(f.T)
		f.check(netlink.AddrAdd(loopback, addr))
		f.Cleanup(func() { f.check(netlink.AddrDel(loopback, addr)) })
	}
	var connections atomic.Int64
	web := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, r.Context().Value(http.LocalAddrContextKey))
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				connections.Add(1)
			}
		},
	}
	// The relay's own port too, which is where a direct connection to it would lead.
	for _, port := range []int{80, relayPort} {
		listener := must(net.Listen("tcp4", fmt.Sprint(":", port)))(f.T)
		go func() { _ = web.Serve(listener) }()
	}
	f.Cleanup(func() { web.Close() })

	record := must(dns.NewRR("site.test. A " + siteAddress))(f.T)
	answer := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		if query.Question[0].Qtype == dns.TypeA {
			reply.Answer = []dns.RR{record}
		}
		_ = w.WriteMsg(reply)
	})
	packets := must(net.ListenPacket("udp4", resolverAddress+":53"))(f.T)
	streams := must(net.Listen("tcp4", resolverAddress+":53"))(f.T)
	go func() { _ = dns.ActivateAndServe(nil, packets, answer) }()
	go func() { _ = dns.ActivateAndServe(streams, nil, answer) }()
	f.Cleanup(func() { packets.Close(); streams.Close() })
	return &connections
}

func TestE2EGateway(t *testing.T) {
	const linkLocal, blocked, ownRange, gateway = "169.254.7.7", "10.96.0.1", "172.30.0.200", "172.30.0.1"
	f := newFixture(t)
	connections := f.serveInternet(siteAddress, linkLocal, blocked, ownRange, gateway)
	f.do("POST", "networks", networkRequest())
	m := f.boot(nil, "a")[0]
	expectRefused := func(address string) {
		t.Helper()
		before := connections.Load()
		// Status 7 is a failure to connect; a timeout would be 28.
		f.expect(m, "curl -s -m 20 "+address+"; echo $?", "7")
		if connections.Load() != before {
			t.Errorf("the connection to %s was relayed", address)
		}
	}

	f.expect(m, "curl -s site.test", siteAddress+":80")
	f.expect(m, "RES_OPTIONS=use-vc getent hosts site.test | cut -d' ' -f1", siteAddress)
	f.run(m, "ip route add "+ownRange+" via "+gateway)
	for _, address := range []string{linkLocal, blocked, ownRange, gateway} {
		expectRefused(address)
	}
	before := connections.Load()
	f.run(m, fmt.Sprintf("! curl -s %s:%d", gateway, relayPort))
	if connections.Load() != before {
		t.Error("a connection to the relay itself was relayed")
	}
	if got := f.run(m, "exec 3<>/dev/udp/"+siteAddress+"/123; echo >&3; timeout 20 cat <&3; true"); !strings.Contains(got, "refused") {
		t.Errorf("UDP was not refused: %q", got)
	}

	f.do("PATCH", "networks/net", localapi.Patch{Internet: new(false)})
	expectRefused(siteAddress)
	if got := f.run(m, "busybox nslookup site.test; true"); !strings.Contains(got, "REFUSED") {
		t.Errorf("DNS was not refused: %q", got)
	}
	f.do("PATCH", "networks/net", localapi.Patch{Internet: new(true)})

	// The machine keeps its link, and so its routes, while the gateway is dead.
	f.kill("networks/net", f.trace(localapi.Networks, "net").Helper.PID)
	f.power("networks/net", true)
	f.expect(m, "curl -s site.test", siteAddress+":80")
	f.expect(m, "ip route show "+ownRange+" | wc -l", "1")
}

package localcloud

import (
	"net"
	"net/netip"
	"time"

	"github.com/miekg/dns"
)

const (
	dnsPort         = 53
	resolverTimeout = 2 * time.Second
)

// serveDNS answers on the gateway's address, and reports if it ever stops.
func (g gateway) serveDNS() (failed <-chan error, err error) {
	address := netip.AddrPortFrom(g.network.Address, dnsPort).String()
	packets, err := net.ListenPacket("udp4", address)
	if err != nil {
		return nil, err
	}
	streams, err := net.Listen("tcp4", address)
	if err != nil {
		return nil, err
	}
	stopped := make(chan error, 2)
	for _, server := range []*dns.Server{{PacketConn: packets, UDPSize: dns.DefaultMsgSize}, {Listener: streams}} {
		server.Handler = dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			_ = w.WriteMsg(g.resolve(w.LocalAddr().Network(), query)) // the client will ask again
		})
		go func() { stopped <- server.ActivateAndServe() }()
	}
	return stopped, nil
}

// resolve gives the first useful answer of the host's resolvers.
func (g gateway) resolve(protocol string, query *dns.Msg) *dns.Msg {
	if !g.network.Internet {
		return new(dns.Msg).SetRcode(query, dns.RcodeRefused)
	}
	client := dns.Client{Timeout: resolverTimeout}
	for _, resolver := range hostResolvers() {
		conn, err := g.dialFromHost(protocol, netip.AddrPortFrom(resolver, dnsPort), resolverTimeout)
		if err != nil {
			continue
		}
		answer, _, err := client.ExchangeWithConn(query, &dns.Conn{Conn: conn})
		release(conn)
		if err == nil && answer.Rcode != dns.RcodeServerFailure && answer.Rcode != dns.RcodeRefused {
			answer.Compress = true // or it might outgrow the packet that it came in
			return answer
		}
	}
	return new(dns.Msg).SetRcode(query, dns.RcodeServerFailure)
}

// hostResolvers reads them afresh, since a laptop's change as it moves.
func hostResolvers() []netip.Addr {
	var resolvers []netip.Addr
	if config, err := dns.ClientConfigFromFile("/etc/resolv.conf"); err == nil {
		for _, server := range config.Servers {
			if address, err := netip.ParseAddr(server); err == nil {
				resolvers = append(resolvers, address)
			}
		}
	}
	if len(resolvers) == 0 {
		// As resolv.conf(5) has it.
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	}
	return resolvers
}

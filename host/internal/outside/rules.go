package outside

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Rules say where a tenant's connections may go. The zero Rules allow no endpoint, and
// machines at any address that is not the controller's own.
type Rules struct {
	allowed []pattern
	denied  []netip.Prefix
}

// pattern is one entry of the list. It has a name or a range.
type pattern struct {
	// scheme and port are empty for any.
	scheme, port string
	// name may be "*", or start with "*.".
	name   string
	prefix netip.Prefix
}

// own are the addresses that lead to the controller's machine, or to what its cloud keeps for that alone.
var own = prefixes(
	"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "255.255.255.255/32",
	"::/96", "fe80::/10", "ff00::/8",
	// The metadata services that are not link-local: Alibaba's, Azure's, and AWS's and Google's over IPv6.
	"100.100.100.200/32", "168.63.129.16/32", "fd00:ec2::/32", "fd20:ce::254/128",
)

var (
	loopback = prefixes("127.0.0.0/8", "::1/128")
	nat64    = netip.MustParsePrefix("64:ff9b::/96")
	hostName = regexp.MustCompile(`^(\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*)$`)
)

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

// ParseRules reads an administrator's lists. An entry of allowed is a name, "*.domain", "*" or an address, each
// perhaps with a scheme and a port, or else a range. An entry of denied is an address or a range.
func ParseRules(allowed, denied []string) (rules Rules, err error) {
	for _, text := range allowed {
		p, ok := parsePattern(text)
		if !ok {
			return Rules{}, fmt.Errorf("%q is not an endpoint that can be allowed; write it like api.example.com, *.example.com, https://example.com:5000 or 10.0.0.0/24, with no path", text)
		}
		rules.allowed = append(rules.allowed, p)
		if p.name == "localhost" {
			for _, prefix := range loopback {
				rules.allowed = append(rules.allowed, pattern{scheme: p.scheme, port: p.port, prefix: prefix})
			}
		}
	}
	for _, text := range denied {
		p, ok := parsePattern(text)
		if !ok || p != (pattern{prefix: p.prefix}) {
			return Rules{}, fmt.Errorf("%q is not a range that can be denied; write it like 10.96.0.0/12", text)
		}
		rules.denied = append(rules.denied, p.prefix)
	}
	return rules, nil
}

func parsePattern(text string) (p pattern, ok bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return pattern{prefix: prefix.Masked()}, !prefix.Addr().Is4In6()
	}
	if scheme, rest, isURL := strings.Cut(text, "://"); isURL {
		if p.scheme, text = scheme, strings.TrimSuffix(rest, "/"); usualPorts[scheme] == "" {
			return p, false
		}
	}
	if host, port, err := net.SplitHostPort(text); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return p, false
		}
		text, p.port = host, strconv.FormatUint(number, 10)
	}
	p.port = cmp.Or(p.port, usualPorts[p.scheme])
	if address, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		address = plain(address)
		p.prefix = netip.PrefixFrom(address, address.BitLen())
		return p, true
	}
	p.name = strings.TrimSuffix(text, ".")
	return p, hostName.MatchString(p.name)
}

var usualPorts = map[string]string{"http": "80", "https": "443"}

// plain undoes the other ways to write an address.
func plain(address netip.Addr) netip.Addr {
	if address = address.WithZone("").Unmap(); nat64.Contains(address) {
		return netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address
}

// lists reports whether an endpoint is on the list. A name is not looked up.
func (r Rules) lists(scheme, host, port string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	address, notAddress := netip.ParseAddr(host)
	return slices.ContainsFunc(r.allowed, func(p pattern) bool {
		switch {
		case p.scheme != "" && p.scheme != scheme, p.port != "" && p.port != port:
			return false
		case p.name == "*":
			return true
		case notAddress == nil:
			return p.prefix.Contains(plain(address))
		}
		domain, wild := strings.CutPrefix(p.name, "*")
		return host != "" && host == p.name || wild && strings.HasSuffix(host, domain)
	})
}

// admits reports whether a connection may be made. An address that is the controller's own, or is denied, takes an entry
// within that closed range: neither a name nor a wider range opens it.
func (r Rules) admits(address netip.Addr, port string) bool {
	address = plain(address)
	for _, closed := range slices.Concat(own, r.denied) {
		if closed.Contains(address) && !slices.ContainsFunc(r.allowed, func(p pattern) bool {
			return p.prefix.Contains(address) && p.prefix.Bits() >= closed.Bits() && (p.port == "" || p.port == port)
		}) {
			return false
		}
	}
	return address.IsValid()
}

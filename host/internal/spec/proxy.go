package spec

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/slipway/slipway/host/internal/state"
)

func readProxy(t *table) state.Proxy {
	address, exceptions := t.get("url"), t.get("no_proxy")
	if exceptions.data != nil {
		address.require(`add url = "http://host:port", or remove no_proxy`)
	}
	proxy := state.Proxy{URL: address.url(), NoProxy: exceptions.distinct(value.unproxied)}
	if u, err := url.Parse(proxy.URL); err == nil && u.Path != "" {
		address.fail("has a path", `write it like "http://proxy.example.com:3128"`)
	}
	return proxy
}

var unproxiedName = regexp.MustCompile(`^(\*?\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*(:\d{1,5})?$`)

// unproxied reads an entry of NO_PROXY. Programs pass over one that they cannot read, without a word.
func (v value) unproxied() string {
	s := strings.ToLower(v.string())
	_, notAddress := netip.ParseAddr(s)
	_, notRange := netip.ParsePrefix(s)
	if s != "" && !unproxiedName.MatchString(s) && (notAddress != nil && notRange != nil || strings.Contains(s, "%")) {
		v.fail(quote(s)+" is not a name, an address or a range", `give each its own entry, as in [".example.com", "192.0.2.0/24"]`)
		return ""
	}
	return s
}

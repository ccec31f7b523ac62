package spec

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

// Proxy is the machines' way to the outside.
type Proxy struct {
	// URL has no login in it, even if the file's has.
	URL     string
	NoProxy []string
	Login   Login
}

func readProxy(t *table) Proxy {
	address, exceptions := t.get("url"), t.get("no_proxy")
	proxy := Proxy{NoProxy: exceptions.distinct(value.unproxied), Login: readLogin(t)}
	if exceptions.data != nil || proxy.Login != (Login{}) {
		address.require(`add url = "http://host:port", or remove the other keys`)
	}
	text, _ := address.data.(string)
	if u, err := url.Parse(text); strings.Contains(text, "@") && strings.Contains(text, "://") && (err != nil || u.User == nil) {
		address.fail("has a login that a URL cannot hold as it is", "percent-encode it, or move it to the keys user and password")
	} else if err == nil && u.User != nil {
		if proxy.Login != (Login{}) {
			address.fail("holds a login, and so do the keys user and password", "keep one of the two")
		}
		password, _ := u.User.Password()
		proxy.Login = Login{Secret{Key: address.key, Text: u.User.Username()}, Secret{Key: address.key, Text: password}}
		u.User = nil
		address.data = u.String()
	}
	proxy.URL = address.url()
	if u, err := url.Parse(proxy.URL); err == nil && u.Path != "" {
		address.fail("has a path", `write it like "http://proxy.example.com:3128"`)
	} else if err == nil && proxy.URL != "" && !isHost(strings.ToLower(u.Hostname())) {
		address.fail("names no host", `write it like "http://proxy.example.com:3128"`)
	}
	return proxy
}

var unproxiedName = regexp.MustCompile(`^(\*?\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*(:\d{1,5})?$`)

func isHost(s string) bool {
	address, err := netip.ParseAddr(s)
	return err == nil && address.Zone() == "" || unproxiedName.MatchString(s)
}

// unproxied reads an entry of NO_PROXY. Programs pass over one that they cannot read, without a word.
func (v value) unproxied() string {
	s := strings.ToLower(v.string())
	if _, notRange := netip.ParsePrefix(s); s != "" && !isHost(s) && notRange != nil {
		v.fail(quote(s)+" is not a name, an address or a range", `give each its own entry, as in [".example.com", "192.0.2.0/24"]`)
		return ""
	}
	return s
}

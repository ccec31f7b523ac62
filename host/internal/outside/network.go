package outside

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const dialTimeout = 10 * time.Second

// Allowing returns the same world with more endpoints, at HTTPS's own port. A host may be "*".
// The addresses that are closed stay so.
func (w World) Allowing(hosts ...string) World {
	w.rules.allowed = slices.Clone(w.rules.allowed)
	for _, host := range hosts {
		if p, ok := parsePattern("https://" + host); ok && p.name != "" {
			w.rules.allowed = append(w.rules.allowed, p)
		}
	}
	return w
}

// CheckURL refuses an endpoint that is not allowed, with no look-up. setting is where it was written, if that is known.
func (w World) CheckURL(setting string, u *url.URL) error {
	if w.computer {
		return nil
	}
	port := cmp.Or(u.Port(), usualPorts[u.Scheme])
	if !w.rules.lists(u.Scheme, u.Hostname(), port) {
		return w.Refuse(Refusal{
			Reason: EndpointNotAllowed, Key: setting,
			Message: fmt.Sprintf("%.20s://%.255s is not an endpoint that this controller allows", u.Scheme, u.Host),
			Mend:    "use one that is, or ask its administrator to allow this one",
		})
	}
	return w.CheckAddress(setting, net.JoinHostPort(u.Hostname(), port))
}

// CheckAddress refuses a host:port that [World.Dial] would, as far as that can be told with no look-up.
func (w World) CheckAddress(setting, address string) error {
	host, port, _ := net.SplitHostPort(address) // a malformed one cannot be dialled
	if name := strings.TrimSuffix(strings.ToLower(host), "."); name == "localhost" {
		host = "127.0.0.1"
	}
	ip, err := netip.ParseAddr(host)
	if w.computer || err != nil || w.rules.admits(ip, port) {
		return nil //nolint:nilerr // a name is judged by what it leads to
	}
	return w.closed(setting, address)
}

func (w World) closed(setting, address string) error {
	return w.Refuse(Refusal{
		Reason: EndpointNotAllowed, Key: setting,
		Message: address + " is an address that this controller keeps closed to clusters",
		Mend:    "use another, or ask its administrator to allow this one",
	})
}

// Dial connects to a machine or an endpoint. What counts is the address that a name leads to at that moment.
func (w World) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	if !w.computer {
		dialer.Control = func(_, resolved string, _ syscall.RawConn) error {
			at, _ := netip.ParseAddrPort(resolved) // the zero address is not admitted
			if !w.rules.admits(at.Addr(), fmt.Sprint(at.Port())) {
				return &Refusal{}
			}
			return nil
		}
	}
	conn, err := dialer.DialContext(ctx, network, address)
	// Only now: a name may have a second address that is open.
	if Refused(err) {
		return nil, w.closed("", address)
	}
	return conn, err
}

// ProxyFunc is the type of [http.Transport.Proxy].
type ProxyFunc = func(*http.Request) (*url.URL, error)

// Proxy returns the proxy that the variables name for a request, if it is allowed.
func (w World) Proxy(req *http.Request) (*url.URL, error) {
	if w.computer {
		return http.ProxyFromEnvironment(req)
	}
	either := func(name string) string { return cmp.Or(w.Setting(name), w.Setting(strings.ToLower(name))) }
	settings := httpproxy.Config{HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY")}
	proxy, err := settings.ProxyFunc()(req.URL)
	if proxy == nil || err != nil {
		return nil, err
	}
	// The proxy makes the connection, where Dial cannot see it.
	port := cmp.Or(req.URL.Port(), usualPorts[req.URL.Scheme])
	return proxy, cmp.Or(w.CheckURL(strings.ToUpper(req.URL.Scheme)+"_PROXY", proxy), w.CheckAddress("", net.JoinHostPort(req.URL.Hostname(), port)))
}

// Guard holds a transport to the endpoints that are allowed, and returns it. proxy may be nil, for that of the variables.
//
// A transport asks for the proxy of each request that could need a connection, so the check covers redirects, and
// whatever a library sends.
func (w World) Guard(transport *http.Transport, proxy ProxyFunc) *http.Transport {
	transport.DialContext = w.Dial
	transport.Proxy = func(req *http.Request) (*url.URL, error) {
		if err := w.CheckURL("", req.URL); err != nil {
			return nil, err
		} else if proxy == nil {
			return w.Proxy(req)
		}
		through, err := proxy(req)
		if through != nil && err == nil {
			err = w.CheckURL("", through)
		}
		return through, err
	}
	return transport
}

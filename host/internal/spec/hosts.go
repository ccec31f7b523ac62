package spec

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	hostExample = `{ name = "a", address = "192.0.2.10" }`
	defaultUser = "root"
	sshPort     = 22
	apiPort     = 6443
)

// hasHosts reports whether the plugin's machines are servers that exist already.
func (r *reader) hasHosts() bool {
	return r.manifest != nil && r.manifest.Machines == abi.MachinesExisting
}

// forHosts gets a key that means nothing to a plugin that makes its machines.
func (t *table) forHosts(name string) value {
	v := t.get(name)
	if m := t.r.manifest; m != nil && v.data != nil && !t.r.hasHosts() {
		v.fail(fmt.Sprintf("the %s provider makes its own machines, and this key is for servers that exist already", m.Name), "remove it")
		v.data = nil
	}
	return v
}

// hostReader reads the hosts of all pools.
type hostReader struct {
	// defaults come from [ssh].
	defaults state.Host
	// taken maps what no two hosts may share to the key of the first that has it.
	taken map[string]string
}

func newHostReader(top *table) *hostReader {
	h := &hostReader{taken: map[string]string{}}
	v := top.forHosts("ssh")
	if v.data == nil && !top.r.hasHosts() {
		return h // or its keys would be suggested for every provider
	}
	t := v.table()
	h.defaults.Access = readAccess(t, state.Access{User: defaultUser, Port: sshPort})
	files := t.get("known_hosts")
	files.refuseEmptyList("name a file, or remove the key for ~/.ssh/known_hosts")
	h.defaults.KnownHosts = files.distinct(value.path)
	h.defaults.RefuseUnknown = t.get("unknown_hosts").choice([]string{"pin", "refuse"}) == "refuse"
	return h
}

// read gives a pool its hosts, and returns its count: the key, or one that stands for their number.
func (h *hostReader) read(t *table, pool *Pool) value {
	count, hosts := t.get("count"), t.forHosts("hosts")
	if t.r.hasHosts() {
		hosts.require("list the pool's servers, as in hosts = [" + hostExample + "]")
	}
	if hosts.data == nil {
		return count
	}
	pool.ssh = h.defaults.Access
	items := hosts.tables()
	for _, item := range items {
		if _, ok := item.data.(map[string]any); !ok {
			item.mistyped("a table", "write each host like "+hostExample)
			continue
		}
		host := h.readHost(item.table())
		host.Pool = pool.Name
		pool.Servers, pool.Hosts = append(pool.Servers, host), append(pool.Hosts, host.Public())
	}
	if n, ok := count.int(); ok && n != int64(len(items)) {
		count.fail(fmt.Sprintf("the pool has %d hosts", len(items)), "remove this key, since the list says how many there are")
	}
	return value{r: t.r, key: hosts.key, data: int64(len(items))}
}

func (h *hostReader) readHost(t *table) state.Host {
	host := h.defaults
	name, address, private := t.get("name"), t.get("address"), t.get("private_address")
	host.Name = name.require(`add one, as in name = "a"; it is the node's name, and a host is known by it`).nodeName()
	host.Access = readAccess(t, host.Access)
	host.Address = address.require("add the IP address or the DNS name at which its SSH server answers").serverAddress()
	host.PrivateAddress = private.nodeAddress()
	host.IP = host.PrivateAddress
	host.AllowSwap, _ = t.get("allow_swap").bool()

	h.take(name, "name", host.Name)
	h.take(private, "private address", host.PrivateAddress)
	if host.Address != "" {
		h.take(address, "address and port", host.SSH().Address)
	}
	return host
}

func (h *hostReader) take(v value, what, text string) {
	if first, taken := h.taken[what+text]; taken {
		v.fail(fmt.Sprintf("%s has the %s %s too", first, what, quote(text)), "list each server once, under a name of its own")
	} else if text != "" {
		h.taken[what+text] = parent(v.key)
	}
}

func readAccess(t *table, login state.Access) state.Access {
	user := t.get("user")
	if login.User = cmp.Or(user.string(), login.User); strings.ContainsFunc(login.User, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) && user.data != nil {
		user.fail(quote(login.User)+" is not a user's name", "leave out spaces and control characters")
	}
	port, _ := t.get("port").intBetween(1, maxPort)
	key := t.get("key")
	if text, _ := key.data.(string); strings.Contains(text, "PRIVATE KEY") || strings.HasPrefix(text, "ssh-") && strings.Contains(text, " AAAA") {
		key.fail("holds a key itself", "give the path of the private key's file")
	}
	login.Port, login.Key = cmp.Or(port, login.Port), cmp.Or(key.path(), login.Key)
	return login
}

// readHostBastion reads network.bastion, which is then a server that Slipway only passes through.
func readHostBastion(v value, pools []Pool) {
	if v.data == nil || v.data == false {
		return
	}
	if _, ok := v.data.(map[string]any); !ok {
		v.mistyped("a table", `write it like { address = "bastion.example.com", user = "jump" }`)
		return
	}
	t := v.table()
	bastion := readAccess(t, pools[0].ssh)
	bastion.Address = t.get("address").require("add the IP address or the DNS name at which its SSH server answers").serverAddress()
	for _, pool := range pools {
		for i := range pool.Servers {
			pool.Servers[i].Bastion = bastion
		}
	}
}

// nodeName reads a name that Kubernetes takes both for a Node and for its hostname label.
func (v value) nodeName() string {
	s := v.string()
	if s != "" && (len(s) > validation.LabelValueMaxLength || len(validation.IsDNS1123Subdomain(s)) > 0) {
		v.fail(quote(s)+" cannot name a node", "use at most 63 of a-z, 0-9 and inner hyphens or dots")
		return ""
	}
	return s
}

// serverAddress reads an IP address or a DNS name.
func (v value) serverAddress() string {
	s, _ := v.data.(string)
	if addr, err := netip.ParseAddr(s); err == nil {
		return addr.String()
	}
	if strings.ContainsAny(s, "@:/") {
		v.fail(quote(s)+" is more than an address", "give only the IP address or the DNS name, and the rest as user and port")
		return ""
	}
	return v.dnsName()
}

func (v value) nodeAddress() string {
	s := v.string()
	if addr, err := netip.ParseAddr(s); s != "" && (err != nil || !addr.Is4() || !addr.IsGlobalUnicast()) {
		v.fail(quote(s)+" is not an IPv4 address that another server could reach", `write one that the server has, like "10.0.0.10"`)
		return ""
	}
	return s
}

// endpoint reads an address with an optional port, and returns host:port.
func (v value) endpoint() string {
	s := v.string()
	if s == "" {
		return ""
	}
	host, port, err := net.SplitHostPort(s)
	if err != nil {
		host, port = s, strconv.Itoa(apiPort)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 || host == "" || strings.Contains(host, ":") {
		v.fail(quote(s)+" is not an address", `write an IPv4 address or a DNS name, with a port unless that is 6443, like "10.0.0.5:8443"`)
		return ""
	}
	read := value.dnsName
	if _, err := netip.ParseAddr(host); err == nil {
		read = value.nodeAddress
	}
	if host = read(value{v.r, v.key, host}); host == "" {
		return ""
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10))
}

package spec

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
)

const (
	bastionPool = "bastion"
	maxPort     = 65535
)

// addBastion reads network.bastion: true, false, or a table of its settings.
// Private nodes have one unless the file says otherwise.
func addBastion(network *table, private bool, pools []Pool) []Pool {
	v := network.common("bastion", abi.KeyNetworkBastion)
	if v.r.hasHosts() {
		readHostBastion(v, pools)
		return pools
	}
	m := v.r.manifest
	wanted := private && m != nil && slices.Contains(m.Supports, abi.KeyNetworkBastion)
	settings := value{r: v.r, key: v.key}
	switch data := v.data.(type) {
	case nil:
	case bool:
		wanted = data
	case map[string]any:
		wanted, settings = true, v
	default:
		v.mistyped("true, false or a table", `write true, or give its settings, as in { type = "..." }`)
	}
	if !wanted {
		return pools
	}
	pool := Pool{Pool: abi.Pool{Name: bastionPool, Role: abi.RoleBastion, Count: 1}}
	pool.Settings, pool.Zones = readSettings(settings.table())
	if !private && !v.r.isFaulty(child(network.key, "private")) {
		v.fail("a bastion is the way in to private nodes, and these are public", "set private = true too, or remove this key")
	}
	if slices.ContainsFunc(pools, func(p Pool) bool { return p.Name == bastionPool }) {
		v.r.add(child("workers", bastionPool), `"bastion" is the name of the bastion's pool`, "choose another")
		return pools
	}
	return append(pools, pool)
}

// tables reads a list of tables, in either of TOML's forms. A lone one is a list of one.
func (v value) tables() (items []value) {
	switch data := v.data.(type) {
	case nil:
	case []any:
		return v.items()
	case []map[string]any:
		for i, members := range data {
			items = append(items, value{v.r, element(v.key, i), members})
		}
	default:
		return []value{v}
	}
	return items
}

func readAllow(v value) (rules []abi.FirewallRule) {
	const example = `{ port = 443, from = "0.0.0.0/0" }`
	for _, item := range v.tables() {
		if _, ok := item.data.(map[string]any); !ok {
			item.mistyped("a table", "write each rule like "+example)
			continue
		}
		t := item.table()
		rule := abi.FirewallRule{Protocol: cmp.Or(t.get("protocol").choice([]string{"tcp", "udp", "icmp"}), "tcp")}
		port := t.get("port")
		if rule.Protocol != "icmp" {
			rule.FromPort, rule.ToPort = port.require(`add one like port = 443 or port = "30000-32767"`).ports()
		} else if port.data != nil {
			port.fail("ICMP has no ports", "remove this key")
		}
		rule.From = t.get("from").require(`list the ranges that may connect, or write from = "0.0.0.0/0" for all`).sources()
		if len(rule.From) > 0 && (rule.FromPort > 0 || rule.Protocol == "icmp") {
			rules = append(rules, rule)
		}
	}
	return rules
}

// ports reads a port, or a range such as "80-90". It gives zeros for a fault.
func (v value) ports() (first, last int) {
	text, isText := v.data.(string)
	if !isText {
		port, _ := v.intBetween(1, maxPort)
		return port, port
	}
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, err1 := strconv.Atoi(strings.TrimSpace(from))
	last, err2 := strconv.Atoi(strings.TrimSpace(to))
	if err1 != nil || err2 != nil || first < 1 || last < first || last > maxPort {
		v.fail(quote(text)+" is not a port or a range of ports", `write 1 to 65535, or a rising range like "30000-32767"`)
		return 0, 0
	}
	return first, last
}

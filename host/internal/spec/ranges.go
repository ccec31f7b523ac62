package spec

import (
	"cmp"
	"fmt"
	"math/bits"
	"net/netip"
	"slices"
	"strings"
)

// addressRange is a range of the cluster's own, and the key that it came from.
type addressRange struct {
	value
	prefix    netip.Prefix
	isDefault bool
}

func (a addressRange) String() string {
	if a.isDefault {
		return a.prefix.String() + " (the default)"
	}
	return a.prefix.String()
}

// ranges reads one range or a list, and leaves out the faulty ones.
func (v value) ranges(fallback string) []addressRange {
	isDefault := v.data == nil
	if isDefault && fallback != "" {
		v.data = fallback
	}
	v.refuseEmptyList("give a range, or remove the key for the default")
	var out []addressRange
	for _, item := range v.items() {
		p, ok := item.prefix(false)
		if !ok {
			continue
		}
		a := addressRange{item, p, isDefault}
		for _, res := range reserved {
			if res.prefix.Overlaps(p) {
				item.fail(fmt.Sprintf("%v overlaps the %s range %v", a, res.name, res.prefix), "use a private range, such as a part of 10.0.0.0/8")
				ok = false
			}
		}
		if ok {
			out = append(out, a)
		}
	}
	return out
}

// sources reads the ranges that may connect. A lone address is a range of one.
func (v value) sources() []string {
	// To a plugin an empty list means everyone, which is not what it looks like.
	v.refuseEmptyList("list the ranges that may connect, or remove the key to allow all")
	return v.distinct(func(item value) string {
		p, ok := item.prefix(true)
		if !ok {
			return ""
		}
		for _, res := range reserved {
			if res.prefix.Overlaps(p) && p.Bits() >= res.prefix.Bits() {
				item.fail(fmt.Sprintf("%v is in the %s range, from which no connection can arrive", p, res.name),
					`give the address that the cloud sees, or "0.0.0.0/0" for all`)
				return ""
			}
		}
		return p.String()
	})
}

func (v value) refuseEmptyList(mend string) {
	if items, ok := v.data.([]any); ok && len(items) == 0 {
		v.fail("the list is empty", mend)
	}
}

func (v value) prefix(allowAddress bool) (netip.Prefix, bool) {
	s := strings.TrimSpace(v.string())
	if s == "" {
		return netip.Prefix{}, false
	}
	p, err := netip.ParsePrefix(s)
	if addr, addrErr := netip.ParseAddr(s); addrErr == nil && allowAddress {
		p, err = addr.Prefix(addr.BitLen())
	}
	switch {
	case err != nil:
		v.fail(quote(s)+" is not an address range", `write an address and a prefix length, like "10.0.0.0/16"`)
	case !p.Addr().Is4():
		v.fail("IPv6 is "+notAvailable, "use an IPv4 range")
	case p != p.Masked():
		v.fail(fmt.Sprintf("%v has host bits set", p), fmt.Sprintf("did you mean %q?", p.Masked()))
	default:
		return p, true
	}
	return netip.Prefix{}, false
}

func single(ranges []addressRange) []addressRange {
	if len(ranges) < 2 {
		return ranges
	}
	ranges[1].fail("a second range is "+notAvailable, "keep one")
	return ranges[:1]
}

func (a addressRange) checkPods(machines int) {
	need := nodeBits - bits.Len(uint(machines-1))
	mend := fmt.Sprintf("use a range of /%d to /%d", widestPods, need)
	switch length := a.prefix.Bits(); {
	case length < widestPods:
		a.fail(fmt.Sprintf("%v is wider than kubeadm allows", a), mend)
	case length > nodeBits:
		a.fail(fmt.Sprintf("%v is narrower than the /%d that each node takes", a, nodeBits), mend)
	case length > need:
		a.fail(fmt.Sprintf("each node takes a /%d, so %v has room for %d of the %d machines", nodeBits, a, 1<<(nodeBits-length), machines), mend)
	}
}

func (a addressRange) checkServices() {
	mend := fmt.Sprintf("use a range of /%d to /%d", widestServices, narrowestServices)
	switch length := a.prefix.Bits(); {
	case length < widestServices:
		a.fail(fmt.Sprintf("%v is wider than kubeadm allows", a), mend)
	case length > narrowestServices:
		a.fail(fmt.Sprintf("%v has fewer than the 10 addresses that kubeadm needs", a), mend)
	}
}

// checkOverlaps reports each clash at a range that the user wrote, if there is
// one. Two ranges overlap only when one holds the other, so in order of address
// it is enough to compare each with the few that are still open.
func checkOverlaps(ranges []addressRange) {
	slices.SortStableFunc(ranges, func(a, b addressRange) int {
		return cmp.Or(a.prefix.Addr().Compare(b.prefix.Addr()), cmp.Compare(a.prefix.Bits(), b.prefix.Bits()))
	})
	var open []addressRange
	for _, inner := range ranges {
		open = slices.DeleteFunc(open, func(o addressRange) bool { return !o.prefix.Overlaps(inner.prefix) })
		for _, outer := range open {
			at, other := inner, outer
			if at.isDefault {
				at, other = other, at
			}
			mend := "change one of the two"
			if other.isDefault {
				mend = fmt.Sprintf("choose another range, or set %s too", other.key)
			}
			at.r.addAt(at.r.problem(at.key, fmt.Sprintf("%v overlaps %s, %v", at, other.key, other), mend))
		}
		if len(open) == 0 || open[len(open)-1].prefix != inner.prefix {
			open = append(open, inner)
		}
	}
}

// cidrs falls back on the default when every range was faulty, so that the
// plugin is still asked about a whole cluster.
func cidrs(ranges []addressRange, fallback string) []string {
	var out []string
	for _, a := range ranges {
		out = append(out, a.prefix.String())
	}
	if out == nil && fallback != "" {
		return []string{fallback}
	}
	return out
}

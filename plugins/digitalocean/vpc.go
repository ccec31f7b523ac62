package main

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var vpcs = collection[apiVPC]{"/v2/vpcs", "vpc"}

const (
	widestVPC, narrowestVPC = 16, 28
	// usualVPC is the size of one that is cut from a range wider than any VPC.
	usualVPC = 20
	// pinVPC holds the ID of the user's VPC, which may be renamed.
	pinVPC = "vpc"
)

// reservedRanges are those that DigitalOcean keeps for itself in every region.
var reservedRanges = []string{"10.229.0.0/16", "10.244.0.0/16", "10.245.0.0/16", "10.246.0.0/24"}

type apiVPC struct {
	head
	Region  string `json:"region"`
	Range   string `json:"ip_range"`
	Default bool   `json:"default"`
}

type vpcSpec struct {
	Region string `json:"region,omitempty"`
	// Within is network.nodes.
	Within string `json:"within,omitempty"`
}

var ownVPCs = named[apiVPC, vpcSpec]{from: vpcs, suffixes: []string{""}, view: func(v apiVPC) sdk.Item[vpcSpec, outputs] {
	return sdk.Item[vpcSpec, outputs]{Outputs: outputs{Range: v.Range}}
}}

var vpc = sdk.Kind[vpcSpec, outputs]{
	Name:    "vpc",
	Fields:  sdk.Fields(abi.ChangeCreateOnly, "region", "within"),
	Observe: observeVPCs,
	Create:  createVPC,
	Delete:  deleteVPC,
}

func usesExistingVPC(cluster abi.Cluster) bool { return configOf(cluster).VPC != "" }

// isFor reports whether the cluster is in the VPC, whoever made that.
func (v apiVPC) isFor(cluster abi.Cluster) bool {
	if given := cmp.Or(cluster.Pins[pinVPC], configOf(cluster).VPC); given != "" {
		return string(v.ID) == given || v.Name == given
	}
	return v.Name == nameFor(cluster, cluster.Name)
}

func observeVPCs(cluster abi.Cluster, cursor string) (sdk.Page[vpcSpec, outputs], error) {
	page, err := ownVPCs.observe(cluster, cursor)
	if err != nil || !usesExistingVPC(cluster) {
		return page, err
	}
	all, _, err := vpcs.page(nil, cursor) // the host sends it only once
	for _, v := range all {
		if v.isFor(cluster) {
			// First, since the host keeps one item of an ID, and it may be a namesake's too.
			page.Items = slices.Insert(page.Items, 0, ownVPCs.item(v, sdk.Owner{Name: cluster.Name, Class: abi.ClassReferenced}))
		}
	}
	return page, err
}

// createVPC chooses the range only now, so that it is free even if the plan is old.
func createVPC(w sdk.Write[vpcSpec, outputs]) (result, error) {
	all, err := vpcs.all(nil)
	if err != nil {
		return result{}, err
	}
	if i := slices.IndexFunc(all, func(v apiVPC) bool { return v.isFor(w.Cluster) }); i >= 0 {
		return ownVPCs.result(all[i], nil)
	}
	if lacksDefault(all, w.Spec.Region) {
		// A region's first VPC becomes its default, which cannot be deleted.
		name := defaultVPC(w.Spec.Region)
		if i := slices.IndexFunc(all, func(v apiVPC) bool { return v.Name == name }); i >= 0 {
			return result{}, sdk.Fatal("make a VPC in "+w.Spec.Region+" yourself, to be its default, and apply again", "the name %s is taken by a VPC in %s", name, all[i].Region)
		}
		first, err := vpcs.create(object{"name": name, "region": w.Spec.Region})
		if err != nil && strings.Contains(err.Error(), "already exists") {
			// A run that was killed, or another cluster's, has just made it.
			return result{}, sdk.Retry("the VPC %s exists, but is not listed yet", name)
		} else if err != nil {
			return result{}, err
		}
		all = append(all, first)
	}
	free, err := freeRange(w.Spec.Within, all)
	if err != nil {
		return result{}, err
	}
	done, err := ownVPCs.create(w, object{"region": w.Spec.Region, "ip_range": free, "description": "Slipway knows this by its name"})
	if err != nil && strings.Contains(err.Error(), "overlap") {
		// Another may have taken the range a moment ago.
		if now, _ := vpcs.all(nil); slices.ContainsFunc(now, func(v apiVPC) bool { return overlap(v.Range, free) }) {
			return done, sdk.Retry("%v", err)
		}
		return done, sdk.Fatal("set network.nodes to another range", "%s: %v", free, err)
	}
	return done, err
}

func defaultVPC(region string) string { return "default-" + region }

func lacksDefault(all []apiVPC, region string) bool {
	return !slices.ContainsFunc(all, func(v apiVPC) bool { return v.Region == region })
}

func overlap(a, b string) bool {
	one, _ := netip.ParsePrefix(a) // what is no range overlaps nothing
	other, _ := netip.ParsePrefix(b)
	return one.Overlaps(other)
}

// vpcBits is the size of the VPC that is made in a range.
func vpcBits(within netip.Prefix) int {
	if within.Bits() < widestVPC {
		return usualVPC
	}
	return within.Bits()
}

// freeRange returns the range itself or, if that is wider than a VPC can be, its
// first part that is not taken.
func freeRange(within string, taken []apiVPC) (string, error) {
	whole, err := netip.ParsePrefix(within)
	if err != nil || !whole.Addr().Is4() {
		return "", sdk.Fatal("correct network.nodes", "%q is no range of IPv4 addresses", within)
	}
	for _, reserved := range reservedRanges {
		taken = append(slices.Clip(taken), apiVPC{head: head{Name: "DigitalOcean itself"}, Range: reserved})
	}
	bits, first := vpcBits(whole), whole.Masked().Addr().As4()
	var obstacle apiVPC
	for n := range uint32(1) << (bits - whole.Bits()) {
		var start [4]byte
		binary.BigEndian.PutUint32(start[:], binary.BigEndian.Uint32(first[:])+n<<(32-bits))
		part := netip.PrefixFrom(netip.AddrFrom4(start), bits).String()
		i := slices.IndexFunc(taken, func(v apiVPC) bool { return overlap(v.Range, part) })
		if i < 0 {
			return part, nil
		}
		obstacle = taken[i]
	}
	return "", sdk.Fatal("set network.nodes to another range", "a team's VPCs may not overlap, and %s has no room: %s has %s", within, obstacle.Name, obstacle.Range)
}

func deleteVPC(w sdk.Write[vpcSpec, outputs]) (string, error) {
	v, err := vpcs.find(id(w.Actual.ID))
	if v == nil {
		return "", err
	}
	if v.Default {
		return "", sdk.Fatal("make another VPC the default, and run the command again", "it is the default VPC of %s, which cannot be deleted", v.Region)
	}
	members, err := membersOf(*v)
	if err != nil {
		return "", err
	}
	var blockers []string
	for _, m := range members {
		// What has been deleted stays a member for a while.
		gone, err := m.isGone(w.Cluster)
		if err != nil {
			return "", err
		} else if !gone {
			blockers = append(blockers, m.Name+" ("+m.URN+")")
		}
	}
	if len(members) > 0 {
		return "", cmp.Or(sdk.BlockedBy(blockers), sdk.Retry("what has been deleted is still in the VPC"))
	}
	return "", vpcs.remove(w.Actual.ID)
}

type member struct {
	Name string `json:"name"`
	// URN is "do:KIND:ID".
	URN string `json:"urn"`
}

func membersOf(v apiVPC) ([]member, error) {
	return collection[member]{vpcs.at(v.ID) + "/members", "member"}.all(nil)
}

func (m member) dropletID() (id, bool) {
	text, ok := strings.CutPrefix(m.URN, "do:droplet:")
	return id(text), ok
}

func (m member) isGone(cluster abi.Cluster) (bool, error) {
	if i, ok := m.dropletID(); ok {
		found, err := droplets.find(i)
		return found == nil, err
	}
	last := id(m.URN[strings.LastIndex(m.URN, ":")+1:])
	if strings.HasPrefix(m.URN, "do:loadbalancer:") {
		found, err := balancers.find(last)
		return found == nil, err
	}
	if m.Name == nameFor(cluster, cluster.Name) {
		found, err := gateways.find(last)
		return found == nil, err
	}
	return false, nil
}

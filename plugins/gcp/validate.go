package main

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

// Google's limits.
const (
	maxLabels     = 64
	maxNameLength = 63
	leastDiskGB   = 10
	mostDiskGB    = 65536
	// A subnetwork's first two and last two addresses, and the internal load balancer's.
	keptAddresses = 5
)

var ownLabels = sdk.OwnLabels()

// reservedRanges can be no part of a subnetwork.
var reservedRanges = []string{"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "199.36.153.4/30", "199.36.153.8/30", "224.0.0.0/4", "255.255.255.255/32"}

type problems struct{ sdk.Problems }

func consistsOf(text, alphabet string) bool {
	return len(text) <= maxNameLength && strings.Trim(text, alphabet) == ""
}

func startsWithLetter(text string) bool { return text != "" && consistsOf(text[:1], kit.Lower) }

// isName holds for what Google takes as the name of a resource.
func isName(text string) bool {
	return startsWithLetter(text) && consistsOf(text, kit.Lower+kit.Digits+"-") && !strings.HasSuffix(text, "-")
}

func validate(req abi.ValidateRequest) []abi.Problem {
	var p problems
	cluster, cloud := req.Cluster, configOf(req.Cluster)
	p.AddIf(cluster.Name != "" && !startsWithLetter(cluster.Name), "name", "the names of Google's resources must start with a letter", "start the cluster's name with one")
	p.AddIf(cloud.Project != "" && !isName(cloud.Project), "cloud.project", fmt.Sprintf("%q is not a project's ID", cloud.Project),
		"give the ID that `gcloud projects list` shows, and not the name or number; one with a domain is not supported")
	if region := cloud.Region; region != "" {
		p.AddIf(!isName(region) || !consistsOf(region[len(region)-1:], kit.Digits), "cloud.region", fmt.Sprintf("%q is not a region", region), `write it like "europe-west3", without a zone's letter`)
	}
	p.AddIf(cloud.Subnetwork != "" && !isName(cloud.Subnetwork), "cloud.subnetwork", fmt.Sprintf("%q is not a subnetwork's name", cloud.Subnetwork),
		"give the name alone; it must be in cloud.project, since Shared VPC is not supported")
	p.checkTags(cluster.Tags)
	p.checkRanges(cluster, req.Pools)
	for _, pool := range req.Pools {
		p.checkPool(cloud, pool)
	}
	return p.Problems
}

func (p *problems) checkTags(tags map[string]string) {
	const alphabet, syntax = kit.Lower + kit.Digits + "-_", `use at most 63 lower-case letters, digits, "-" and "_"`
	room := maxLabels - len(ownLabels)
	p.AddIf(len(tags) > room, "tags", fmt.Sprintf("there are %d tags, and room for %d labels beside Slipway's own", len(tags), room), "remove some")
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		at := "tags." + key
		p.AddIf(slices.Contains(ownLabels, key), at, "Slipway sets this label itself", "give the tag another name")
		p.AddIf(!startsWithLetter(key) || !consistsOf(key, alphabet), at, "Google does not take this as a label's name", syntax+", starting with a letter")
		p.AddIf(!consistsOf(tags[key], alphabet), at, fmt.Sprintf("Google does not take %q as a label's value", tags[key]), syntax)
	}
}

func (p *problems) checkRanges(cluster abi.Cluster, pools []abi.Pool) {
	isIPv6 := func(text string) bool { return strings.Contains(text, ":") }
	check := func(key string, ranges []string) {
		p.AddIf(slices.ContainsFunc(ranges, isIPv6), key, "the instances have only IPv4 addresses, so an IPv6 range would have no effect", "remove that range")
	}
	check("api.from", cluster.API.From)
	check("network.ssh_from", cluster.Network.SSHFrom)
	for _, rule := range cluster.Network.Allow {
		check("network.allow", rule.From)
	}

	const key = "network.nodes"
	nodes, err := netip.ParsePrefix(sdk.NodeRange(cluster))
	if err != nil || !nodes.Addr().Is4() {
		p.AddIf(true, key, "a subnetwork has exactly one IPv4 range for its instances", `use one such as "10.0.0.0/16"`)
		return
	}
	p.CheckRoom(nodes, keptAddresses, pools)
	for _, reserved := range reservedRanges {
		p.AddIf(nodes.Overlaps(netip.MustParsePrefix(reserved)), key, fmt.Sprintf("%s overlaps %s, which Google reserves", nodes, reserved), "use another range")
	}
}

func (p *problems) checkPool(cloud config, pool abi.Pool) {
	table, s, own := pool.Table(), pool.Settings, poolConfigOf(pool)
	p.AddIf(s.Type != "" && !isName(s.Type), table+".type", fmt.Sprintf("%q is not a machine type", s.Type), `write it like "e2-standard-4"`)
	p.AddIf(s.Image != "" && imagePaths(cloud.Project, s.Image) == nil, table+".image", fmt.Sprintf("%q names no image or family", s.Image),
		`write it like "ubuntu-os-cloud/ubuntu-2404-lts-amd64" or "projects/PROJECT/global/images/NAME"`)
	for _, stock := range []string{"debian-cloud", "cos-cloud", "rhel-cloud", "rocky-linux-cloud", "windows-cloud"} {
		p.AddIf(strings.HasPrefix(strings.TrimPrefix(s.Image, "projects/"), stock+"/"), table+".image",
			"the images of "+stock+" cannot be set up as nodes by cloud-init", "use Ubuntu, or an image of your own that has cloud-init")
	}
	p.AddIf(s.DiskGB != 0 && (s.DiskGB < leastDiskGB || s.DiskGB > mostDiskGB), table+".disk_gb",
		fmt.Sprintf("a boot disk has from %d to %d GB", leastDiskGB, mostDiskGB), "choose a size in between")
	for _, zone := range pool.Zones {
		p.AddIf(!isName(zone) || !strings.HasPrefix(zone, cloud.Region+"-"), table+".zones", fmt.Sprintf("%q is not a zone of %s", zone, cloud.Region),
			fmt.Sprintf("write it like %q", cloud.Region+"-b"))
	}
	p.AddIf(own.DiskType != "" && !isName(own.DiskType), table+".cloud.disk_type", fmt.Sprintf("%q is not a disk type", own.DiskType), `write it like "pd-ssd"`)
	p.AddIf(own.ServiceAccount != "" && (!strings.Contains(own.ServiceAccount, "@") || !strings.HasSuffix(own.ServiceAccount, ".gserviceaccount.com")),
		table+".cloud.service_account", fmt.Sprintf("%q is not a service account", own.ServiceAccount), "give its email address")
}

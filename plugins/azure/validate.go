package main

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

// Azure's limits.
const (
	maxTags, maxTagName, maxTagValue = 50, 512, 256
	maxGroupName                     = 90
	leastDiskGB, mostDiskGB          = 30, 1023
	// A subnet's first four addresses and its last, and the internal load balancer's.
	keptAddresses = 6
)

const nameAlphabet = kit.Digits + kit.Lower + "-_."

var ownTags = sdk.OwnLabels()

// reservedRanges can be no part of a virtual network.
var reservedRanges = []string{"127.0.0.0/8", "168.63.129.16/32", "169.254.0.0/16", "224.0.0.0/4", "255.255.255.255/32"}

type problems struct{ sdk.Problems }

// consistsOf ignores case.
func consistsOf(text, alphabet string) bool { return kit.MadeOf(strings.ToLower(text), alphabet) }

func isName(text string) bool {
	return consistsOf(text, nameAlphabet+"()") && !strings.HasSuffix(text, ".")
}

func isGUID(text string) bool {
	return slices.EqualFunc(strings.Split(text, "-"), []int{8, 4, 4, 4, 12}, func(part string, length int) bool {
		return len(part) == length && consistsOf(part, kit.Digits+"abcdef")
	})
}

// isID holds for the ID of a resource whose path below the providers fits a pattern, where "*" is a name.
func isID(id, pattern string) bool {
	return slices.EqualFunc(strings.Split(id, "/"), strings.Split("/subscriptions/*/resourceGroups/*/providers/"+pattern, "/"), func(part, want string) bool {
		return strings.EqualFold(part, want) && want != "*" || want == "*" && isName(part)
	})
}

func validate(req abi.ValidateRequest) []abi.Problem {
	var p problems
	s := siteOf(req.Cluster)
	p.checkCloud(s)
	p.checkTags(s.Tags)
	p.checkRanges(s.Cluster, req.Pools)
	for _, pool := range req.Pools {
		p.checkPool(pool)
	}
	return p.Problems
}

func (p *problems) checkCloud(s site) {
	p.AddIf(s.Subscription != "" && !isGUID(s.Subscription), "cloud.subscription", fmt.Sprintf("%q is not a subscription's ID", s.Subscription),
		"give the ID that `az account show --query id` prints, and not the name")
	p.AddIf(strings.Trim(s.Location, kit.Lower+kit.Digits) != "", "cloud.location", fmt.Sprintf("%q is not a region's name", s.Location),
		`write it like "westeurope", in lower case and without spaces`)
	p.AddIf(s.ResourceGroup != "" && (!isName(s.ResourceGroup) || len(s.ResourceGroup) > maxGroupName), "cloud.resource_group",
		fmt.Sprintf("%q is not a resource group's name", s.ResourceGroup), `give the name alone, of at most 90 ASCII letters, digits and "-_.()"`)
	isSubnet := isID(s.Subnet, virtualNetworks.name+"/*/subnets/*")
	p.AddIf(s.Subnet != "" && !isSubnet, "cloud.subnet", fmt.Sprintf("%q is not a subnet's resource ID", s.Subnet),
		"give the ID that `az network vnet subnet list` shows")
	p.AddIf(isSubnet && !strings.HasPrefix(strings.ToLower(s.Subnet), s.subscription()+"/"), "cloud.subnet",
		"a machine cannot be in a subnet of another subscription", "use one in cloud.subscription, and peer its network")
	p.AddIf(s.Identity != "" && !isID(s.Identity, identities.name+"/*"), "cloud.identity", fmt.Sprintf("%q is not a managed identity's resource ID", s.Identity),
		"give the ID that `az identity list` shows, and not the client ID")
}

func (p *problems) checkTags(tags map[string]string) {
	room := maxTags - len(ownTags)
	p.AddIf(len(tags) > room, "tags", fmt.Sprintf("there are %d tags, and room for %d beside Slipway's own", len(tags), room), "remove some")
	seen := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		at, folded := "tags."+key, strings.ToLower(key)
		p.AddIf(slices.Contains(ownTags, folded), at, "Slipway sets this tag itself", "give the tag another name")
		p.AddIf(strings.HasPrefix(folded, "k8s-azure-"), at, "the CCM takes tags of such a name for its own", "give the tag another name")
		p.AddIf(seen[folded], at, "Azure ignores the case of a tag's name, so this one is there twice", "remove one")
		p.AddIf(key == "" || strings.ContainsAny(key, `<>%&\?/`) || utf8.RuneCountInString(key) > maxTagName, at, "Azure does not take this as a tag's name",
			`use from 1 to 512 characters, and none of < > % & \ ? /`)
		p.AddIf(utf8.RuneCountInString(tags[key]) > maxTagValue, at, fmt.Sprintf("a tag's value has at most %d characters", maxTagValue), "shorten it")
		seen[folded] = true
	}
}

func (p *problems) checkRanges(cluster abi.Cluster, pools []abi.Pool) {
	// Too many rules are laid to the key that has the most ranges.
	sources := map[string][]string{"api.from": cluster.API.From, "network.ssh_from": cluster.Network.SSHFrom}
	for _, rule := range cluster.Network.Allow {
		sources["network.allow"] = append(sources["network.allow"], rule.From...)
	}
	most := "network.allow"
	for _, key := range slices.Sorted(maps.Keys(sources)) {
		if len(sources[key]) > len(sources[most]) {
			most = key
		}
	}

	const key = "network.nodes"
	nodes, err := netip.ParsePrefix(sdk.NodeRange(cluster))
	if err != nil || !nodes.Addr().Is4() {
		p.AddIf(true, key, "the subnet has exactly one IPv4 range", `use one such as "10.0.0.0/16"`)
		return
	}
	rules := slices.DeleteFunc(rulesFor(cluster, abi.RoleWorker, false), func(r rule) bool { return r.Access != "Allow" })
	const mostRules = lastPriority - firstPriority + 1
	p.AddIf(len(rules) > mostRules, most, fmt.Sprintf("the security group would need %d rules, one for each port and range, and has room for %d", len(rules), mostRules),
		"use fewer and wider ranges")
	p.CheckRoom(nodes, keptAddresses, pools)
	for _, reserved := range reservedRanges {
		p.AddIf(nodes.Overlaps(netip.MustParsePrefix(reserved)), key, fmt.Sprintf("%s overlaps %s, which Azure reserves", nodes, reserved), "use another range")
	}
}

func (p *problems) checkPool(pool abi.Pool) {
	table, s := pool.Table(), pool.Settings
	p.AddIf(s.Type != "" && !consistsOf(s.Type, nameAlphabet), table+".type", fmt.Sprintf("%q is not a size of machine", s.Type), `write it like "Standard_D4s_v5"`)
	urn := strings.Split(s.Image, ":")
	isURN := (len(urn) == 3 || len(urn) == 4) && !slices.ContainsFunc(urn, func(part string) bool { return !isName(part) })
	isOwn := isID(s.Image, "Microsoft.Compute/images/*") || isID(s.Image, "Microsoft.Compute/galleries/*/images/*/versions/*") && !strings.HasSuffix(s.Image, "/latest")
	p.AddIf(s.Image != "" && !isURN && !isOwn, table+".image", fmt.Sprintf("%q names no image", s.Image),
		`write it like "Canonical:ubuntu-24_04-lts:server", or give the resource ID of a managed image or of one version in a gallery`)
	p.AddIf(isURN && strings.HasPrefix(strings.ToLower(s.Image), "microsoftwindows"), table+".image", "a node must run Linux, with cloud-init", "use Ubuntu, or an image of your own")
	p.AddIf(s.DiskGB != 0 && (s.DiskGB < leastDiskGB || s.DiskGB > mostDiskGB), table+".disk_gb",
		fmt.Sprintf("an OS disk has from %d to %d GB", leastDiskGB, mostDiskGB), "choose a size in between")
	for _, zone := range pool.Zones {
		p.AddIf(len(zone) != 1 || !consistsOf(zone, kit.Digits[1:]), table+".zones", fmt.Sprintf("%q is not a zone", zone), `give its number alone, such as "2"`)
	}
}

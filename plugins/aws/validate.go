package main

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

const (
	// AWS takes 50 tags. The rest are Slipway's, the CCM's, and room for others'.
	maxTags                = 40
	maxTagKey, maxTagValue = 127, 256
	// A load balancer needs a /27, which is a 64th of the narrowest range.
	widestRange, narrowestRange = 16, 21
	// maxRules is AWS's default quota for a security group.
	maxRules  = 60
	maxDiskGB = 16384
	maxHops   = 64
)

type problems []abi.Problem

func (p *problems) add(key, mend, format string, args ...any) {
	*p = append(*p, abi.Problem{Key: key, Message: fmt.Sprintf(format, args...), Mend: mend})
}

func validate(req abi.ValidateRequest) []abi.Problem {
	var p problems
	cloud, err := sdk.Decode[config](req.Cluster.Cloud)
	if err != nil {
		p.add("cloud", "correct the table", "%v", err)
		return p
	}
	p.checkCloud(cloud)
	p.checkTags(req.Cluster.Tags)
	p.checkCSI(req.Cluster)
	p.checkNetwork(req, cloud)
	for _, pool := range req.Pools {
		p.checkPool(pool, cloud.Region)
	}
	return p
}

func isID(prefix, text string) bool {
	hex, ok := strings.CutPrefix(text, prefix+"-")
	return ok && kit.MadeOf(hex, kit.Digits+"abcdef")
}

func isRegion(text string) bool {
	parts := strings.Split(text, "-")
	return len(parts) == 3 && len(parts[0]) == 2 && kit.MadeOf(parts[0], kit.Lower) && kit.MadeOf(parts[1], kit.Lower) && kit.MadeOf(parts[2], kit.Digits)
}

func (p *problems) checkCloud(cloud config) {
	switch region := cloud.Region; {
	case region == "": // the host says that it is required
	case slices.ContainsFunc([]string{"cn-", "us-gov-", "us-iso", "eu-iso", "eusc-"}, func(start string) bool { return strings.HasPrefix(region, start) }):
		p.add("cloud.region", "choose a commercial region", "%q is in a separate partition of AWS, which this plugin does not reach", region)
	case !isRegion(region):
		p.add("cloud.region", `write one like "eu-central-1"`, "%q is not the name of a region", region)
	}
	for i, arns := range [][]string{cloud.ControlPlanePolicies, cloud.WorkerPolicies} {
		for _, arn := range arns {
			if !strings.HasPrefix(arn, "arn:aws:iam::") || !strings.Contains(arn, ":policy/") {
				p.add([]string{"cloud.control_plane_policies", "cloud.worker_policies"}[i],
					`write one like "arn:aws:iam::aws:policy/AmazonEC2ContainerRegistryReadOnly"`, "%q is not the ARN of a policy", arn)
			}
		}
	}
	const mendOwner = `list accounts' IDs of 12 digits, "self", "amazon" or "aws-marketplace"`
	if cloud.ImageOwners != nil && len(cloud.ImageOwners) == 0 {
		p.add("cloud.image_owners", mendOwner, "with no owner, anyone's image would do")
	}
	for _, owner := range cloud.ImageOwners {
		if (len(owner) != 12 || !kit.MadeOf(owner, kit.Digits)) && !slices.Contains([]string{"self", "amazon", "aws-marketplace"}, owner) {
			p.add("cloud.image_owners", mendOwner, "%q is not an owner", owner)
		}
	}
}

func (p *problems) checkNetwork(req abi.ValidateRequest, cloud config) {
	cluster := req.Cluster
	if !cluster.Network.Private && admitsNodesByAddress(cluster) {
		count := len(cluster.API.From) + sdk.MachineCount(req.Pools)
		if count > maxRules {
			p.add("api.from", `set private = true in [network], or load_balancer = "internal"`,
				"the load balancer needs a rule for each range and each public node, which makes %d, and it takes %d", count, maxRules)
		}
	}
	if cloud.VPC != "" {
		p.checkExisting(req, cloud)
		return
	}
	if len(cloud.Subnets)+len(cloud.PublicSubnets) > 0 {
		p.add("cloud.vpc", "set it to the ID of the VPC that they are in", "subnets are named without their VPC")
	}
	if _, problem := nodeRange(cluster); problem != nil {
		*p = append(*p, *problem)
	}
}

func nodeRange(cluster abi.Cluster) (netip.Prefix, *abi.Problem) {
	whole, err := netip.ParsePrefix(sdk.NodeRange(cluster))
	if err != nil || !whole.Addr().Is4() || whole.Bits() < widestRange || whole.Bits() > narrowestRange {
		return whole, &abi.Problem{
			Key: "network.nodes", Message: fmt.Sprintf("the VPC takes exactly one IPv4 range, of /%d to /%d", widestRange, narrowestRange),
			Mend: "use one such as " + strconv.Quote(defaultRange),
		}
	}
	return whole.Masked(), nil
}

func (p *problems) checkExisting(req abi.ValidateRequest, cloud config) {
	if !isID("vpc", cloud.VPC) {
		p.add("cloud.vpc", `write one like "vpc-0a1b2c3d4e5f67890"`, "%q is not the ID of a VPC", cloud.VPC)
	}
	for i, ids := range [][]string{cloud.Subnets, cloud.PublicSubnets} {
		for _, id := range ids {
			if !isID("subnet", id) {
				p.add([]string{"cloud.subnets", "cloud.public_subnets"}[i], `write one like "subnet-0a1b2c3d4e5f67890"`, "%q is not the ID of a subnet", id)
			}
		}
	}
	if len(cloud.Subnets) == 0 {
		p.add("cloud.subnets", "list one for each zone", "an existing VPC needs existing subnets for the nodes")
	}
	private := req.Cluster.Network.Private
	needsPublic := req.Cluster.API.LoadBalancer == abi.LoadBalancerPublic || sdk.HasBastion(req.Pools)
	switch has := len(cloud.PublicSubnets) > 0; {
	case private && needsPublic && !has:
		p.add("cloud.public_subnets", "list one for each zone", "a bastion or a public load balancer needs public subnets beside the nodes' private ones")
	case has && (!private || !needsPublic):
		p.add("cloud.public_subnets", "remove this key", "these are only for a bastion or a public load balancer beside private nodes")
	}
}

func (p *problems) checkPool(pool abi.Pool, region string) {
	table := pool.Table()
	for _, zone := range pool.Zones {
		if letter, ok := strings.CutPrefix(zone, region); isRegion(region) && (!ok || len(letter) != 1 || !kit.MadeOf(letter, kit.Lower)) {
			p.add(table+".zones", fmt.Sprintf("write one like %q", region+"a"), "%q is not a zone of %s", zone, region)
		}
	}
	// EC2's filters would take these for wildcards.
	if strings.ContainsAny(pool.Settings.Type, `*?\`) {
		p.add(table+".type", `write one like "m7i.large"`, "%q is not the name of a type", pool.Settings.Type)
	}
	if pool.Settings.DiskGB > maxDiskGB {
		p.add(table+".disk_gb", fmt.Sprintf("use at most %d", maxDiskGB), "%d GB is too large for a root disk", pool.Settings.DiskGB)
	}
	_, set := pool.Settings.Cloud["metadata_hops"]
	if own, err := sdk.Decode[poolConfig](pool.Settings.Cloud); set && (err != nil || own.MetadataHops < 1 || own.MetadataHops > maxHops) {
		p.add(table+".cloud.metadata_hops", "use 1, or 2 to let pods use the node's role", "it must be from 1 to %d", maxHops)
	}
}

// checkTags holds tags to what all of EC2, IAM and the load balancers take.
func (p *problems) checkTags(tags map[string]string) {
	if len(tags) > maxTags {
		p.add("tags", fmt.Sprintf("use at most %d", maxTags), "there are %d tags", len(tags))
	}
	forbidden := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !strings.ContainsRune(" _.:/=+-@", r)
	}
	seen := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		lower := strings.ToLower(key)
		switch {
		case slices.Contains(ownLabels, lower), lower == "kubernetescluster", strings.HasPrefix(lower, "kubernetes.io/"), strings.HasPrefix(lower, "aws:"):
			p.add("tags."+key, "give the tag another name", "this name is reserved for Slipway, Kubernetes or AWS")
		case seen[lower]:
			p.add("tags."+key, "keep one of the two", "another tag has this name but for case, which IAM ignores")
		case key == "" || utf8.RuneCountInString(key) > maxTagKey || utf8.RuneCountInString(tags[key]) > maxTagValue || strings.ContainsFunc(key+tags[key], forbidden):
			p.add("tags."+key, fmt.Sprintf("use letters, digits, spaces and _.:/=+-@, at most %d for the name and %d for the value", maxTagKey, maxTagValue),
				"AWS does not take this tag")
		}
		seen[lower] = true
	}
}

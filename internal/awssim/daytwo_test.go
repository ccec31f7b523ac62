//go:build conformance

package awssim_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway/slipway/internal/awssim"
	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/conformance/conformancetest"
)

// edit replaces text in the cluster file.
func (p *project) edit(old, next string) {
	path := filepath.Join(p.dir, "cluster.toml")
	must(0, os.WriteFile(path, []byte(strings.Replace(string(must(os.ReadFile(path))), old, next, 1)), 0o600))
}

func TestConformanceDayTwo(t *testing.T) {
	suite := conformancetest.Suite(t, provider)
	// try gives a finished cluster, and the way to find the one machine of a pool.
	try := func(name string, variant conformance.Variant, extra string, run func(*project, *cloud, func(string) ec2types.Instance)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCloud(conformance.Options{Shuffle: true})
			url, _ := serve(t, c.Sim, "")
			p := newProject(t, suite, url, operator, variant, extra)
			p.converge(c.account)
			v := view{c.account, p.Cluster}
			run(p, c, func(pool string) ec2types.Instance { return one(v.pool(v.machines(), pool)) })
			p.run(0, planning...)
			p.run(0, destroying...)
			if left := c.Inventory(); len(left) > 0 || len(c.Violations()) > 0 {
				t.Errorf("the account holds %v; violations: %q", left, c.Violations())
			}
		})
	}

	try("refresh image", conformance.Default, "", func(p *project, c *cloud, machine func(string) ec2types.Instance) {
		plane, first := machine(controlPlanes), machine(workers)
		newest := c.Publish(*first.ImageId, "2026-01-31")
		p.run(0, planning...)
		p.run(0, "replace", "--yes", "general")
		if second := machine(workers); *second.InstanceId == *first.InstanceId || *second.ImageId != *first.ImageId {
			p.t.Errorf("replace gave %s with %s, for %s with %s", *second.InstanceId, *second.ImageId, *first.InstanceId, *first.ImageId)
		}
		p.run(0, "replace", "--yes", "--refresh-image", "general")
		if got := *machine(workers).ImageId; got != newest {
			p.t.Errorf("the worker has the image %s, not %s", got, newest)
		}
		if *machine(controlPlanes).InstanceId != *plane.InstanceId {
			p.t.Error("the control plane was replaced too")
		}
		// A machine that keeps its old image still takes what changes in place.
		p.edit("workers.general.count", "control_plane.cloud.metadata_hops = 2\nworkers.general.count")
		p.run(0, applying...)
		if now := machine(controlPlanes); *now.InstanceId != *plane.InstanceId || *now.MetadataOptions.HttpPutResponseHopLimit != 2 {
			p.t.Errorf("the control plane is %s, with %d hops", *now.InstanceId, *now.MetadataOptions.HttpPutResponseHopLimit)
		}
	})

	try("new zone", conformance.Private, "workers.general.type = 'm4.large'\n", func(p *project, c *cloud, machine func(string) ec2types.Instance) {
		p.edit("workers.general.count", "workers.general.zones = ['"+awssim.OldZone+"']\nworkers.general.count")
		p.run(0, applying...)
		if zone, balancer := *machine(workers).Placement.AvailabilityZone, (view{c.account, p.Cluster}).balancer(); zone != awssim.OldZone || len(balancer.AvailabilityZones) != 4 {
			p.t.Errorf("the worker is in %s, and the load balancer in %d zones", zone, len(balancer.AvailabilityZones))
		}
	})

	try("address of a lost machine", full, "", func(p *project, c *cloud, machine func(string) ec2types.Instance) {
		group, rule := &(view{c.account, p.Cluster}).balancer().SecurityGroups[0], tcp(apiPort, *machine(workers).PublicIpAddress+"/32")
		must(c.ec2.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: group, IpPermissions: []ec2types.IpPermission{rule}}))
		rule.IpRanges[0].Description = new("slipway-task=prod-general-lost-api")
		c.admit(group, rule)
		p.converge(c.account)
	})

	// A rule of the load balancer's, or an Elastic IP, is a machine's own.
	for _, variant := range []conformance.Variant{full, unbalanced} {
		try("own resources "+string(variant), variant, "", func(p *project, c *cloud, machine func(string) ec2types.Instance) {
			old := machine(controlPlanes)
			p.run(0, "replace", "--yes", "cp")
			p.converge(c.account)
			for _, r := range c.Inventory() {
				if slices.ContainsFunc([]string{tagMap(old.Tags)["Name"], `"` + *old.PublicIpAddress + `"`, *old.PublicIpAddress + "/32"}, func(trace string) bool { return strings.Contains(r.Content, trace) }) {
					p.t.Errorf("the old control plane has left %+v", r)
				}
			}
		})
	}
}

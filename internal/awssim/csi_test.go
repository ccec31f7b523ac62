//go:build conformance

package awssim_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/conformance/conformancetest"
)

func TestConformanceCSI(t *testing.T) {
	c := newCloud(conformance.Options{Shuffle: true})
	url, _ := serve(t, c.Sim, "")
	p := newProject(t, conformancetest.Suite(t, provider), url, operator, conformance.Default, "csi.enabled = false\n")
	mayMakeVolumes := func() bool {
		policy := must(c.iam.GetRolePolicy(ctx, &iam.GetRolePolicyInput{RoleName: new(p.Name + "-" + p.ID + "-cp"), PolicyName: new("slipway")}))
		return strings.Contains(*policy.PolicyDocument, "CreateVolume")
	}
	if p.converge(c.account); mayMakeVolumes() {
		t.Error("the control plane has the driver's rights without the driver")
	}
	p.edit("csi.enabled = false", "csi.enabled = true")
	p.requireChanges([]string{"role.policy"})
	if p.converge(c.account); !mayMakeVolumes() {
		t.Error("the control plane lacks the driver's rights")
	}

	v := view{c.account, p.Cluster}
	node := v.worker()
	// These are the tags that the driver sets, given the cluster's unique name and the file's tags.
	claim := func(name, cluster string) *string {
		all := tags{
			"CSIVolumeName": name, "Name": cluster + "-dynamic-" + name, "kubernetes.io/cluster/" + cluster: "owned",
			"KubernetesCluster": cluster, "ebs.csi.aws.com/cluster": "true", "ebs.csi.aws.com/cluster-name": cluster,
		}
		maps.Copy(all, p.Tags)
		return c.newVolume(node.Placement.AvailabilityZone, all)
	}
	must(c.ec2.AttachVolume(ctx, &ec2.AttachVolumeInput{VolumeId: claim("pvc-used", p.Name+"-"+p.ID), InstanceId: node.InstanceId, Device: new("/dev/xvdaa")}))
	claim("pvc-loose", p.Name+"-"+p.ID)
	foreign := claim("pvc-foreign", p.Name+"-abcdefgh2345")

	output := p.run(0, destroying...)
	if !strings.Contains(output, "volume/pvc-used") || !strings.Contains(output, "volume/pvc-loose") || strings.Contains(output, "pvc-foreign") || len(c.Inventory()) != 3 {
		t.Errorf("destroy left %v, and said:\n%s", c.Inventory(), output)
	}
	p.run(0, append(destroying, "--id", p.ID, "--delete-volumes")...)
	if left := c.Inventory(); len(left) != 1 || left[0].ID != *foreign || len(c.Violations()) > 0 {
		t.Errorf("the account holds %v; violations: %q", left, c.Violations())
	}
}

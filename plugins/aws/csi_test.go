package main

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

// permits judges a request as IAM would, for a policy that has only StringEquals.
func permits(policy, action, resource string, context map[string]string) bool {
	var parsed struct {
		Statement []struct {
			Action    json.RawMessage
			Resource  string
			Condition struct{ StringEquals map[string]string }
		}
	}
	must(0, json.Unmarshal([]byte(policy), &parsed))
	for _, s := range parsed.Statement {
		ok := strings.Contains(string(s.Action), `"`+action+`"`) && (s.Resource == "*" || must(path.Match(s.Resource, "arn:aws:ec2:eu-west-1:1:"+resource+"/id")))
		for key, want := range s.Condition.StringEquals {
			ok = ok && context[key] == want
		}
		if ok {
			return true
		}
	}
	return false
}

func TestTheDriverMayTouchOnlyTheVolumesThatItMakesForTheCluster(t *testing.T) {
	cluster := request().Cluster
	cluster.CSI, cluster.CCM = true, abi.PlacementHosted
	var values struct {
		Controller struct{ K8sTagClusterID string }
	}
	must(0, json.Unmarshal(must(addons(abi.AddonsRequest{Cluster: cluster})).Charts[0].Values, &values))
	tag := "kubernetes.io/cluster/" + values.Controller.K8sTagClusterID
	if tag != ccmTag(cluster) {
		t.Fatalf("the driver sets %s, and destroy looks for %s", tag, ccmTag(cluster))
	}
	made := map[string]string{tag: "owned", "ebs.csi.aws.com/cluster": "true"}
	node := map[string]string{tag: "owned"} // and its root disk
	namesake := map[string]string{"kubernetes.io/cluster/prod-otherid23456": "owned", "ebs.csi.aws.com/cluster": "true"}
	for _, c := range []struct {
		actions, resource, key, creating string
		tags                             map[string]string
	}{
		{"CreateVolume CopyVolumes", "volume", "aws:RequestTag/", "", made},
		{"CreateSnapshot", "snapshot", "aws:RequestTag/", "", made},
		{"CreateTags", "volume", "aws:RequestTag/", "CreateVolume", made},
		{"CreateTags", "snapshot", "aws:RequestTag/", "CreateSnapshot", made},
		{"AttachVolume DetachVolume ModifyVolume DeleteVolume CreateSnapshot", "volume", "aws:ResourceTag/", "", made},
		{"CreateVolume DeleteSnapshot", "snapshot", "aws:ResourceTag/", "", made},
		{"AttachVolume DetachVolume", "instance", "aws:ResourceTag/", "", node},
	} {
		try := func(action string, tags map[string]string, creating string) bool {
			context := map[string]string{"ec2:CreateAction": creating}
			for key, value := range tags {
				context[c.key+key] = value
			}
			return permits(controlPlanePolicy(cluster), "ec2:"+action, c.resource, context)
		}
		for action := range strings.FieldsSeq(c.actions) {
			switch {
			case !try(action, c.tags, c.creating):
				t.Errorf("it may not %s on its own %s", action, c.resource)
			case try(action, namesake, c.creating), try(action, nil, c.creating):
				t.Errorf("it may %s on another's %s", action, c.resource)
			case c.creating != "" && try(action, c.tags, ""):
				t.Errorf("it may tag a %s that exists, and so make it its own", c.resource)
			case c.creating == "" && c.resource == "volume" && try(action, node, ""):
				t.Errorf("it may %s on a root disk", action)
			}
		}
	}
}

func TestOnlyAWantedDriverHasRightsAndOnlyOnTheControlPlane(t *testing.T) {
	for _, wanted := range []bool{false, true} {
		req := request()
		req.Cluster.CSI = wanted
		response := must(design(req))
		for _, task := range response.Tasks {
			if has := strings.Contains(string(task.Spec["policy"]), "ec2:CreateVolume"); has != (wanted && task.Kind == role.Name && task.Name == "prod-cp") {
				t.Errorf("with csi = %t, whether %s/%s may make volumes is %t", wanted, task.Kind, task.Name, has)
			}
		}
		for _, template := range response.Templates {
			var spec metadata
			if must(0, json.Unmarshal(template.Tasks[0].Spec["metadata"], &spec)); spec.Hops != 1 {
				t.Errorf("with csi = %t, pods reach the metadata service: %+v", wanted, spec)
			}
		}
		if offered := must(addons(abi.AddonsRequest{Cluster: req.Cluster})); len(offered.Secrets) > 0 || (len(offered.Charts) == 1) != wanted {
			t.Errorf("with csi = %t, it offers %+v", wanted, offered)
		}
	}
}

func TestNodesLetInTheirPodNetworksPorts(t *testing.T) {
	udp := func(port int) rule { return rule{"udp", port, port, self} }
	all := []rule{udp(8472), udp(4789), tcp(4240, self), tcp(4244, self), tcp(5473, self)}
	for name, want := range map[string][]int{"flannel": {0}, "routes": {0}, "cilium": {0, 2, 3}, "calico": {1, 4}} {
		got := string(must(json.Marshal(nodeRules(abi.Network{CNI: name}))))
		for i, r := range all {
			if strings.Contains(got, string(must(json.Marshal(r)))) != slices.Contains(want, i) {
				t.Errorf("%s is wrong about %+v: %s", name, r, got)
			}
		}
	}
}

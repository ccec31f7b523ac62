package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

func TestValidate(t *testing.T) {
	type edit = func(*abi.ModelRequest)
	cloud := func(members string, more ...edit) edit {
		return func(r *abi.ModelRequest) {
			must(0, json.Unmarshal([]byte("{"+members+"}"), &r.Cluster.Cloud))
			for _, edit := range more {
				edit(r)
			}
		}
	}
	tags := func(tags map[string]string) edit { return func(r *abi.ModelRequest) { r.Cluster.Tags = tags } }
	nodes := func(ranges ...string) edit { return func(r *abi.ModelRequest) { r.Cluster.Network.Nodes = ranges } }
	workers := func(count int) edit {
		return func(r *abi.ModelRequest) { r.Cluster.API.From, r.Pools[1].Count = []string{"192.0.2.0/24"}, count }
	}
	csi := func(more edit) edit {
		return func(r *abi.ModelRequest) { r.Cluster.CSI = true; more(r) }
	}
	many := map[string]string{}
	for i := range maxTags + 1 {
		many[fmt.Sprint(i)] = ""
	}
	const existing = `"vpc": "vpc-1a", "subnets": ["subnet-1a"]`
	for i, c := range []struct {
		key  string
		edit edit
	}{
		{"", cloud("")},
		{"cloud.region", cloud(`"region": "eu-west-1a"`)},
		{"cloud.region", cloud(`"region": "cn-north-1"`)},
		{"cloud.region", cloud(`"region": "us-gov-west-1"`)},
		{"cloud.worker_policies", cloud(`"worker_policies": ["ReadOnly"]`)},
		{"cloud.control_plane_policies", cloud(`"control_plane_policies": ["arn:aws:iam::1:role/x"]`)},
		{"cloud.image_owners", cloud(`"image_owners": []`)},
		{"cloud.image_owners", cloud(`"image_owners": ["self", "099720109477", "canonical"]`)},
		{"", cloud(existing)},
		{"", cloud(existing+`, "public_subnets": ["subnet-2b"]`, makePrivate)},
		{"cloud.public_subnets", cloud(existing, makePrivate)},
		{"cloud.public_subnets", cloud(existing + `, "public_subnets": ["subnet-2b"]`)},
		{"cloud.vpc", cloud(`"subnets": ["subnet-1a"]`)},
		{"cloud.vpc", cloud(`"vpc": "vpc-1*a", "subnets": ["subnet-1a"]`)},
		{"cloud.subnets", cloud(`"vpc": "vpc-1a"`)},
		{"", nodes("10.0.0.0/21")},
		{"network.nodes", nodes("10.0.0.0/22")},
		{"network.nodes", nodes("10.0.0.0/15")},
		{"network.nodes", nodes("10.0.0.0/16", "10.1.0.0/16")},
		{"", workers(58)},
		{"api.from", workers(59)},
		{"", cloud("", workers(59), makePrivate)},
		{"", tags(map[string]string{"Name": "", "équipe": "a+b@c d"})},
		{"tags", tags(many)},
		{"tags.a", tags(map[string]string{"a": "b&c"})},
		{"tags.a", tags(map[string]string{"a": strings.Repeat("x", 257)})},
		{"tags.team", tags(map[string]string{"Team": "", "team": ""})},
		{"tags.AWS:x", tags(map[string]string{"AWS:x": ""})},
		{"tags.slipway-id", tags(map[string]string{"slipway-id": ""})},
		{"tags.kubernetes.io/cluster/x", tags(map[string]string{"kubernetes.io/cluster/x": "owned"})},
		{"", tags(map[string]string{"a=b": "", "kubernetes.io.team": ""})},
		{"", csi(tags(map[string]string{"team": "a=b"}))},
		{"tags.CSIVolumeName tags.a=b tags.ebs.csi.aws.com/cluster tags.kubernetes.io.team", csi(tags(map[string]string{"CSIVolumeName": "", "a=b": "", csiTag: "", "kubernetes.io.team": ""}))},
		{"tags.kubernetes.io/cluster/x", csi(tags(map[string]string{"kubernetes.io/cluster/x": "owned"}))},
		{"csi.enabled", csi(func(r *abi.ModelRequest) { r.Cluster.CCM = "" })},
		{"workers.arm.zones", func(r *abi.ModelRequest) { r.Pools[1].Zones = []string{"eu-west-1a", "eu-west-2a"} }},
		{"workers.arm.type", func(r *abi.ModelRequest) { r.Pools[1].Settings.Type = "m5.*" }},
		{"control_plane.disk_gb", func(r *abi.ModelRequest) { r.Pools[0].Settings.DiskGB = maxDiskGB + 1 }},
		{"control_plane.cloud.metadata_hops", func(r *abi.ModelRequest) { r.Pools[0].Settings.Cloud = abi.Values{"metadata_hops": []byte("0")} }},
	} {
		req := request()
		c.edit(&req)
		var keys []string
		problems := validate(abi.ValidateRequest(req))
		for _, problem := range problems {
			keys = append(keys, problem.Key)
		}
		if strings.Join(keys, " ") != c.key {
			t.Errorf("case %d: got %+v, want a problem at %q", i, problems, c.key)
		}
	}
}

package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// request is for a cluster that has been applied. Outside the sandbox every call
// to AWS fails, so a model that succeeds has made none.
func request() abi.ModelRequest {
	return abi.ModelRequest{
		Cluster: abi.Cluster{
			Name: "prod", ID: "abcdefgh2345", Kubernetes: "1.34.3", CCM: abi.PlacementCluster,
			Cloud:   abi.Values{"region": json.RawMessage(`"eu-west-1"`)},
			API:     abi.API{LoadBalancer: abi.LoadBalancerPublic},
			Network: abi.Network{Nodes: []string{defaultRange}, CNI: "flannel"},
			Pins: map[string]string{
				"zone/0": "eu-west-1a", "zone/1": "eu-west-1c", "zone/2": "eu-west-1d", "cloud-controller-manager/1.34": ccmImage.Repository + ":v1.34.0",
				"default-type/node": `"m5.large"`, "default-type/bastion": `"m5.large"`, "default-disk/node": "30", "default-disk/bastion": "8",
				"type/m5.large":        `{"arch":"x86_64","zones":["eu-west-1a","eu-west-1c","eu-west-1d"]}`,
				"type/m7g.large":       `{"arch":"arm64","zones":["eu-west-1b","eu-west-1c"]}`,
				"image/x86_64/default": `"ami-86"`, "ami/ami-86": `{"arch":"x86_64","device":"/dev/sda1","gb":10,"user":"ubuntu"}`,
				"image/arm64/default": `"ami-a4"`, "ami/ami-a4": `{"arch":"arm64","device":"/dev/xvda","gb":10,"user":"admin"}`,
			},
		},
		Pools: []abi.Pool{
			{Name: "cp", Role: abi.RoleControlPlane, Count: 1},
			{Name: "arm", Role: abi.RoleWorker, Count: 2, Settings: abi.Settings{Type: "m7g.large"}},
		},
	}
}

func makePrivate(req *abi.ModelRequest) {
	req.Cluster.Network.Private = true
	req.Pools = append(req.Pools, abi.Pool{Name: "bastion", Role: abi.RoleBastion, Count: 1})
}

func TestPinsDecideWithoutAskingAWS(t *testing.T) {
	req := request()
	makePrivate(&req)
	response := must(design(req))
	var got []string
	for _, template := range response.Templates {
		s := template.Settings
		got = append(got, fmt.Sprintf("%s %s %s %s %d", req.Pools[template.Pool].Name, template.Zone[9:], s.Type, s.Image, s.DiskGB))
	}
	want := []string{
		"cp a m5.large ami-86 30", "cp c m5.large ami-86 30", "cp d m5.large ami-86 30", "arm c m7g.large ami-a4 30",
		"bastion a m5.large ami-86 10", "bastion c m5.large ami-86 10", "bastion d m5.large ami-86 10",
	}
	if !slices.Equal(got, want) || len(response.Pins) > 0 {
		t.Errorf("got %q and the new pins %v", got, response.Pins)
	}
}

func TestAPoolThatCannotBeMadeIsRefused(t *testing.T) {
	for want, edit := range map[string]func(*abi.Pool){
		"is for x86_64, and the type m7g.large is arm64": func(p *abi.Pool) { p.Settings.Image = "ami-86" },
		"needs a disk of 10 GB, not 9":                   func(p *abi.Pool) { p.Settings.DiskGB = 9 },
		"eu-west-1a does not offer m7g.large":            func(p *abi.Pool) { p.Zones = []string{"eu-west-1a", "eu-west-1c"} },
	} {
		req := request()
		edit(&req.Pools[1])
		if _, err := design(req); err == nil || !strings.HasPrefix(err.Error(), "[workers.arm]") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEveryShapeIsWholeAndClosed(t *testing.T) {
	reference := regexp.MustCompile(`"\$ref":\{"kind":"(\w+)","name":"([^"]+)"`)
	for _, scheme := range []abi.LoadBalancer{abi.LoadBalancerPublic, abi.LoadBalancerInternal, abi.LoadBalancerNone} {
		for _, private := range []bool{false, true} {
			t.Run(fmt.Sprint(scheme, " private=", private), func(t *testing.T) {
				req := request()
				req.Cluster.API = abi.API{LoadBalancer: scheme, From: []string{"203.0.113.0/24"}}
				req.Cluster.Network.SSHFrom = []string{"192.0.2.0/24"}
				if private {
					makePrivate(&req)
				}
				response := must(design(req))
				text := string(must(json.Marshal(response)))
				for _, match := range reference.FindAllStringSubmatch(text, -1) {
					if !slices.ContainsFunc(response.Tasks, func(task abi.Task) bool { return task.Kind == match[1] && task.Name == match[2] }) {
						t.Errorf("there is no task %s/%s", match[1], match[2])
					}
				}
				for source, want := range map[string]int{sdk.Everywhere: 0, "203.0.113.0/24": 1, "192.0.2.0/24": 1} {
					if got := strings.Count(text, source); got != want {
						t.Errorf("%d rules admit %s, want %d", got, source, want)
					}
				}
				if admitted := strings.Contains(text, `"public_range"`); admitted != (scheme == abi.LoadBalancerPublic) {
					t.Errorf("the nodes' public addresses are admitted: %t", admitted)
				}
				for _, task := range response.Tasks {
					mayHave := task.Kind == subnet.Name || task.Kind == group.Name && task.Name == "prod-node"
					if has := strings.Contains(string(task.Spec["tags"]), ccmTag(req.Cluster)); has != mayHave {
						t.Errorf("%s/%s has the CCM's tag: %t", task.Kind, task.Name, has)
					}
				}
				for _, template := range response.Templates {
					public := template.Tasks[0].Spec["public"] != nil
					if pool := req.Pools[template.Pool]; public != (!private || pool.Role == abi.RoleBastion) {
						t.Errorf("%s has a public address: %t", pool.Name, public)
					}
				}
			})
		}
	}
}

func TestSubnetsFitAnyRange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		start := netip.AddrFrom4([4]byte{10, byte(random.Uint()), byte(random.Uint())})
		whole := must(start.Prefix(widestRange + random.IntN(narrowestRange-widestRange+1)))
		m := &modeller{cluster: request().Cluster}
		m.cluster.Network = abi.Network{Nodes: []string{whole.String()}, Private: true}
		zones := strings.Split("abcdefg", "")[:1+random.IntN(maxZones)]
		must(m.ownNetwork(zones))
		var ranges []netip.Prefix
		for _, task := range m.tasks {
			if task.Kind != subnet.Name {
				continue
			}
			r := netip.MustParsePrefix(strings.Trim(string(task.Spec["range"]), `"`))
			if r != r.Masked() || !whole.Contains(r.Addr()) || r.Bits() > 27 || slices.ContainsFunc(ranges, r.Overlaps) {
				t.Fatalf("in %s, %s does not fit beside %s", whole, r, ranges)
			}
			ranges = append(ranges, r)
		}
		if len(ranges) != 2*len(zones) {
			t.Fatalf("%d zones have the subnets %s", len(zones), ranges)
		}
	}
}

func TestAnyClusterNameMakesABalancersName(t *testing.T) {
	valid := regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,30}[a-z0-9]$`)
	for _, name := range []string{"a", "internal", "internal--x", "internal-tools-of-the-tm", strings.Repeat("a", 24), "eighteen-character-s"} {
		cluster := abi.Cluster{Name: name, ID: "abcdefgh2345"}
		if got := balancerName(cluster); !valid.MatchString(got) || strings.HasPrefix(got, "internal-") || !strings.HasSuffix(got, cluster.ID) {
			t.Errorf("%q gives %q", name, got)
		}
	}
}

func TestExistingSubnets(t *testing.T) {
	all := []subnetFound{{ID: "pub-a", Zone: "a"}, {ID: "pub-b", Zone: "b"}, {ID: "priv-a", Zone: "a"}, {ID: "dead-c", Zone: "c"}}
	var tables []routeTableFound
	must(0, json.Unmarshal([]byte(`[
		{"Routes": [{"To": "0.0.0.0/0", "Gateway": "igw-1"}], "Associations": [{"ID": "1", "Main": true}, {"ID": "2", "Subnet": "pub-a"}]},
		{"Routes": [{"To": "0.0.0.0/0", "NAT": "nat-1"}], "Associations": [{"ID": "3", "Subnet": "priv-a"}]},
		{"Routes": [{"To": "0.0.0.0/0", "Gateway": "igw-0", "State": "blackhole"}], "Associations": [{"ID": "4", "Subnet": "dead-c"}]}
	]`), &tables))
	for _, c := range []struct {
		nodes, public string
		private       bool
		want          string
	}{
		{"pub-a pub-b", "", false, "a=pub-a,pub-a b=pub-b,pub-b "},
		{"priv-a", "pub-b pub-a", true, "a=priv-a,pub-a b=,pub-b "},
		{"priv-a", "", false, "priv-a has no default route"},
		{"priv-a", "dead-c", true, "dead-c has no default route"},
		{"priv-a pub-a", "", true, "pub-a is a second subnet in a"},
		{"other", "", true, "has no subnet other"},
	} {
		sites, err := existingSites(config{Subnets: strings.Fields(c.nodes), PublicSubnets: strings.Fields(c.public)}, c.private, all, tables)
		got := ""
		for _, s := range sites {
			got += fmt.Sprintf("%s=%s,%s ", s.zone, s.nodes.Get(), s.public.Get())
		}
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v gives %q, %v", c, got, err)
		}
	}
}

func resource(kind, name string, out outputs) abi.Resource {
	return abi.Resource{Kind: kind, Name: name, Outputs: sdk.Encode(out)}
}

func TestALoneControlPlaneIsReachedAtItsElasticIP(t *testing.T) {
	cluster := request().Cluster
	cluster.API.LoadBalancer = abi.LoadBalancerNone
	machine := abi.Machine{Name: "m", Role: abi.RoleControlPlane, Zone: "eu-west-1c", Settings: abi.Settings{Image: "ami-a4"}}
	resources := []abi.Resource{
		resource(instance.Name, "m", outputs{ID: "i-1", PrivateIP: "10.0.0.4"}.at("192.0.2.1")),
		resource(address.Name, "m"+addressSuffix, outputs{}.at("192.0.2.2")),
	}
	node := must(bootstrap(abi.BootstrapRequest{Cluster: cluster, Machine: machine, Resources: resources}))
	if node.SSH != (abi.SSH{Address: "192.0.2.2:22", User: "admin"}) || node.ProviderID != "aws:///eu-west-1c/i-1" || node.NodeIP != "10.0.0.4" {
		t.Errorf("got %+v", node)
	}
	if api := must(endpoint(abi.EndpointRequest{Cluster: cluster, Resources: resources})); api.External != "192.0.2.2:6443" || api.Internal != "10.0.0.4:6443" {
		t.Errorf("got %+v", api)
	}
	cluster.Network.Private = true
	for role, want := range map[abi.Role]string{abi.RoleWorker: "10.0.0.4:22", abi.RoleBastion: "192.0.2.1:22"} {
		machine.Role = role
		if got := must(bootstrap(abi.BootstrapRequest{Cluster: cluster, Machine: machine, Resources: resources[:1]})).SSH.Address; got != want {
			t.Errorf("beside private nodes, a %s is at %s", role, got)
		}
	}
}

func TestTheCCMGetsARoleOrAKeyButNotBoth(t *testing.T) {
	resources := []abi.Resource{resource(vpc.Name, "prod", outputs{ID: "vpc-1"}), resource(subnet.Name, "prod-public-eu-west-1a", outputs{ID: "subnet-1"})}
	const want = "[Global]\nRegion = \"eu-west-1\"\nVPC = \"vpc-1\"\nSubnetID = \"subnet-1\"\nKubernetesClusterID = \"prod-abcdefgh2345\"\n"
	for _, placement := range []abi.Placement{abi.PlacementCluster, abi.PlacementHosted} {
		req := request()
		req.Cluster.CCM = placement
		response := must(ccm(abi.CCMRequest{Cluster: req.Cluster, Resources: resources}))
		if got := joined(response.Files[ccmConfig]); got != want || response.Image != ccmImage.Repository+":v1.34.0" {
			t.Errorf("%s: got %s with %q", placement, response.Image, got)
		}
		_, hasKey := response.Env["AWS_SECRET_ACCESS_KEY"]
		hasRole := strings.Contains(string(must(json.Marshal(must(design(req))))), "elasticloadbalancing:")
		if hosted := placement == abi.PlacementHosted; hasKey != hosted || hasRole == hosted {
			t.Errorf("%s: it has a key: %t, and a role: %t", placement, hasKey, hasRole)
		}
	}
	for kubernetes, want := range map[string]string{"1.29.0": "v1.31.9", "1.33.5": "v1.33.4", "1.40.1": "v1.35.2"} {
		response := must(ccm(abi.CCMRequest{Cluster: abi.Cluster{ID: abi.Unknown, Kubernetes: kubernetes}}))
		if !strings.HasSuffix(response.Image, want) || strings.Count(joined(response.Files[ccmConfig]), abi.Unknown) != 3 {
			t.Errorf("before any apply, %s gets %+v", kubernetes, response)
		}
	}
}

func joined(text abi.Text) (whole string) {
	for _, part := range text {
		whole += part.Literal
	}
	return whole
}

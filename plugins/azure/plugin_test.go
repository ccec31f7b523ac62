package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const testSubscription = "5AB5C217-0000-4000-8000-00000000ABCD"

func testCluster(group string) abi.Cluster {
	return abi.Cluster{
		Name: "prod", ID: "abcdefgh2345", Kubernetes: "1.34.3", CCM: abi.PlacementCluster, CSI: true,
		Cloud:   sdk.Encode(config{Subscription: testSubscription, Location: "westeurope", ResourceGroup: group}),
		API:     abi.API{LoadBalancer: abi.LoadBalancerPublic},
		Network: abi.Network{Nodes: []string{"10.0.0.0/16"}},
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestBootstrap(t *testing.T) {
	const name = "prod-cp-abcde"
	req := abi.BootstrapRequest{Cluster: testCluster("Platform"), Machine: abi.Machine{Name: name}, Resources: []abi.Resource{
		{Kind: networkInterface.Name, Name: name + nicSuffix, Outputs: sdk.Encode(outputs{IP: "10.0.0.4"})},
		{Kind: machineIP.Name, Name: name + ipSuffix, Outputs: sdk.Encode(outputs{IP: "198.51.100.4"})},
	}}
	want := abi.BootstrapResponse{
		SSH: abi.SSH{Address: "198.51.100.4:22", User: "slipway"}, NodeName: name, NodeIP: "10.0.0.4", Tunnel: true,
		ProviderID: "azure:///subscriptions/5ab5c217-0000-4000-8000-00000000abcd/resourceGroups/platform/providers/Microsoft.Compute/virtualMachines/prod-cp-abcde",
	}
	if got := must(bootstrap(req)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	req.Cluster.Network.Private = true
	for role, address := range map[abi.Role]string{abi.RoleWorker: "10.0.0.4:22", abi.RoleBastion: "198.51.100.4:22"} {
		if req.Machine.Role = role; must(bootstrap(req)).SSH.Address != address {
			t.Errorf("a private cluster's %s is not reached at %s", role, address)
		}
	}
}

// TestCaseOfReferencesIsNoDrift has Azure spell what a resource refers to otherwise than it was sent.
func TestCaseOfReferencesIsNoDrift(t *testing.T) {
	s := siteOf(testCluster("Platform"))
	rules, address, balancer := s.id(securityGroups, "prod"), s.id(publicIPs, "prod-cp-abcde"+ipSuffix), s.id(loadBalancers, "prod"+apiSuffix)
	want := interfaceSpec{SecurityGroup: sdk.Known(rules), PublicIP: sdk.Known(address), Balancers: []link{sdk.Known(balancer)}}
	for _, respell := range []func(string) string{strings.Clone, strings.ToUpper, strings.ToLower} {
		var card resource[interfaceProperties]
		card.Properties.SecurityGroup.ID = respell(rules)
		card.Properties.Configurations = []part[configuration]{{configurationName, configuration{
			PublicIP: reference{respell(address)}, Pools: []reference{{respell(balancer + poolPath)}, {respell(balancer + "/backendAddressPools/other")}},
		}}}
		if got, _ := viewInterface(s, card, common{}); !reflect.DeepEqual(got, want) {
			t.Errorf("got %s, want %s", sdk.Encode(got), sdk.Encode(want))
		}
	}
}

// settingsIn reads a cloud config, with the name of each part of the credential as its value.
func settingsIn(text abi.Text) (settings object) {
	var filled string
	for _, part := range text {
		if filled += part.Literal; part.Secret != nil {
			filled += strconv.Quote(string(part.Secret.Part))
		}
	}
	must(0, json.Unmarshal([]byte(filled), &settings))
	return settings
}

func TestOnlyAHostedCCMGetsTheSecret(t *testing.T) {
	cluster := testCluster("")
	inCluster := settingsIn(must(ccm(abi.CCMRequest{Cluster: cluster})).Files[ccmConfig])
	cluster.CCM = abi.PlacementHosted
	hosted := settingsIn(must(ccm(abi.CCMRequest{Cluster: cluster})).Files[ccmConfig])
	driver := settingsIn(must(addons(abi.AddonsRequest{Cluster: cluster})).Secrets[0].Data["cloud-config"])

	if !reflect.DeepEqual(driver, inCluster) || inCluster["aadClientSecret"] != nil || inCluster["useManagedIdentityExtension"] != true ||
		!strings.HasSuffix(text(inCluster, "userAssignedIdentityID"), "/userAssignedIdentities/prod-abcdefgh2345") {
		t.Errorf("the CCM has %v, and the driver %v", inCluster, driver)
	}
	if hosted["aadClientSecret"] != string(abi.PartPassword) || hosted["useInstanceMetadata"] != false || hosted["useManagedIdentityExtension"] != nil {
		t.Errorf("a hosted CCM has %v", hosted)
	}
	for _, key := range []string{"resourceGroup", "vnetResourceGroup", "vnetName", "securityGroupName"} {
		if hosted[key] != "prod-abcdefgh2345" {
			t.Errorf("%s is %v", key, hosted[key])
		}
	}
}

func TestNodeManagerGoesWithTheCCM(t *testing.T) {
	for version, want := range map[string]string{"1.36.2": "oss/v2/kubernetes/%s:v1.36.4", "1.33.0": "oss/v2/kubernetes/%s:v1.33.16"} {
		cluster := testCluster("")
		cluster.Kubernetes, want = version, "mcr.microsoft.com/"+want
		got := must(ccm(abi.CCMRequest{Cluster: cluster}))
		if got.Image != fmt.Sprintf(want, "azure-cloud-controller-manager") || !strings.Contains(string(got.Companions[3]), fmt.Sprintf(want, "azure-cloud-node-manager")) {
			t.Errorf("%s has %s and %s", version, got.Image, got.Companions[3])
		}
	}
}

// TestRulesDecide follows packets through the rules as Azure does, by priority and then by its own defaults.
func TestRulesDecide(t *testing.T) {
	const node, peer, office, stranger = "10.0.0.9", "10.8.0.9", "192.0.2.9", "198.51.100.9"
	cluster := testCluster("")
	cluster.API.From, cluster.Network.SSHFrom = []string{"192.0.2.0/24"}, []string{"192.0.2.0/24"}
	admits := func(role abi.Role, bastion bool, from string, port int) bool {
		rules := must(mergeRules(nil, rulesFor(cluster, role, bastion)))
		priority := func(r any) int { return int(child(r.(object), "properties")["priority"].(float64)) }
		slices.SortFunc(rules, func(a, b any) int { return priority(a) - priority(b) })
		isNeighbour := strings.HasPrefix(from, "10.")
		for _, r := range rules {
			p := r.(object)["properties"]
			source, _ := netip.ParsePrefix(text(p, "sourceAddressPrefix"))
			if (source.Contains(netip.MustParseAddr(from)) || isNeighbour && text(p, "sourceAddressPrefix") == neighbours) &&
				slices.Contains([]string{"*", strconv.Itoa(port)}, text(p, "destinationPortRange")) {
				return text(p, "access") == "Allow"
			}
		}
		return isNeighbour
	}
	for _, c := range []struct {
		role    abi.Role
		bastion bool
		port    int
		want    []string
	}{
		{abi.RoleWorker, false, sdk.SSHPort, []string{node, office}},
		{abi.RoleWorker, false, sdk.APIPort, []string{node, office}},
		{abi.RoleWorker, false, 443, []string{node, peer}},
		{abi.RoleWorker, true, sdk.SSHPort, []string{node}},
		{abi.RoleBastion, true, sdk.SSHPort, []string{office}},
	} {
		got := slices.DeleteFunc([]string{node, peer, office, stranger}, func(from string) bool { return !admits(c.role, c.bastion, from, c.port) })
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v admits %v", c, got)
		}
	}
}

func TestMergeKeepsOthersRulesAndSettles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var rules, foreign []any
		for i, priority := range random.Perm(12)[:random.IntN(12)] {
			foreign = append(foreign, object{"name": fmt.Sprint("other-", i), "properties": object{"priority": float64([]int{firstPriority + priority, denyPriority - priority}[i%2])}})
		}
		rules = slices.Clone(foreign)
		for range 3 {
			cluster := testCluster("")
			for range random.IntN(6) {
				cluster.Network.SSHFrom = append(cluster.Network.SSHFrom, fmt.Sprintf("192.0.2.%d/32", random.IntN(8)))
			}
			wanted := rulesFor(cluster, abi.RoleWorker, false)
			rules = must(mergeRules(rules, wanted))
			priorities := map[any]bool{}
			for _, r := range rules {
				priorities[child(r.(object), "properties")["priority"]] = true
			}
			if len(priorities) != len(rules) || len(rules) != len(foreign)+len(wanted) || len(foreign) > 0 && !reflect.DeepEqual(rules[:len(foreign)], foreign) ||
				!reflect.DeepEqual(must(mergeRules(rules, wanted)), rules) {
				t.Fatalf("%v and %v became %v", foreign, wanted, rules)
			}
		}
	}
}

func TestTooManyRanges(t *testing.T) {
	cluster := testCluster("")
	for i := range 300 {
		cluster.API.From = append(cluster.API.From, fmt.Sprintf("198.18.%d.%d/32", i/200, i%200))
	}
	if got := validate(abi.ValidateRequest{Cluster: cluster}); len(got) != 1 || got[0].Key != "api.from" {
		t.Errorf("got %+v", got)
	}
	if _, err := mergeRules(nil, rulesFor(cluster, abi.RoleWorker, false)); err == nil {
		t.Error("a priority was found for each")
	}
}

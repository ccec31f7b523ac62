package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"gopkg.in/gcfg.v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// cloudConf has the names and types that cloud-provider-openstack reads, and gcfg refuses any other.
type cloudConf struct {
	Global struct {
		AuthURL                     string `gcfg:"auth-url"`
		UserID                      string `gcfg:"user-id"`
		TenantID                    string `gcfg:"tenant-id"`
		EndpointType                string `gcfg:"os-endpoint-type"`
		ApplicationCredentialID     string `gcfg:"application-credential-id"`
		ApplicationCredentialSecret string `gcfg:"application-credential-secret"`
		Password, Region            string
		CAFileContents              string
	}
	LoadBalancer struct {
		Enabled  bool
		Subnet   string `gcfg:"subnet-id"`
		Floating string `gcfg:"floating-network-id"`
		Provider string `gcfg:"lb-provider"`
		Method   string `gcfg:"lb-method"`
		Groups   bool   `gcfg:"manage-security-groups"`
		Monitor  bool   `gcfg:"create-monitor"`
	}
	BlockStorage struct {
		IgnoreZone bool `gcfg:"ignore-volume-az"`
	}
}

const (
	oddPassword = `p"a\s;s # "\n [Global]`
	someCA      = "-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----\n"
)

// readConf fills in a password and a CA, quoted as the host does it, and leaves the other parts empty.
func readConf(t *testing.T, text abi.Text) (conf cloudConf) {
	var file strings.Builder
	for _, part := range text {
		if file.WriteString(part.Literal); part.Secret != nil && part.Secret.Quote == abi.QuoteINI {
			value := map[abi.SecretPart]string{abi.PartPassword: oddPassword, abi.PartCA: someCA}[part.Secret.Part]
			file.WriteString(strings.TrimSpace(strings.TrimPrefix(sdk.INI("", value)[0].Literal, " =")))
		}
	}
	if err := gcfg.ReadStringInto(&conf, file.String()); err != nil {
		t.Fatalf("%v in\n%s", err, &file)
	}
	if g := conf.Global; g.Password != oddPassword || g.CAFileContents != someCA || g.ApplicationCredentialSecret != "" {
		t.Errorf("the login is read as %+v", g)
	}
	return conf
}

func TestTheCCMReadsItsSettings(t *testing.T) {
	const oddProvider = `a "b" \ ; c`
	cluster := abi.Cluster{Name: "prod", ID: "abcdefabcdef", Kubernetes: "1.34.3", Pins: map[string]string{pinProvider: oddProvider, pinExternal: "outside"}}
	got, err := ccm(abi.CCMRequest{Cluster: cluster, Resources: []abi.Resource{{Kind: subnet.Name, Name: "prod", Outputs: sdk.Encode(outputs{ID: "inside"})}}})
	if err != nil {
		t.Fatal(err)
	}
	if lb := readConf(t, got.Files[configFile]).LoadBalancer; lb.Subnet != "inside" || lb.Floating != "outside" || lb.Provider != oddProvider || !lb.Groups {
		t.Errorf("load balancers are set to %+v", lb)
	}
	// It names a load balancer after this flag, and the sweep must know that name.
	i := slices.IndexFunc(got.Command, func(arg string) bool { return strings.HasPrefix(arg, "--cluster-name=") })
	made := apiBalancer{head: head{Name: "kube_service_" + strings.TrimPrefix(got.Command[i], "--cluster-name=") + "_default_web"}}
	if serviceClaim(cluster, made) != certain || serviceClaim(abi.Cluster{Name: "prod", ID: "aaaaaaaaaaaa"}, made) != unrelated {
		t.Errorf("the sweep mistakes %s", made.Name)
	}
}

func TestTheDriverMarksVolumesAsTheSweepKnowsThem(t *testing.T) {
	cluster := abi.Cluster{Name: "prod", ID: "abcdefabcdef", Kubernetes: "1.40.0", CSI: true, Cloud: sdk.Encode(config{VolumeZone: "nova: {{"})}
	got, err := addons(abi.AddonsRequest{Cluster: cluster})
	if err != nil {
		t.Fatal(err)
	}
	var values struct {
		ClusterID    string
		Secret       struct{ Name, Filename string }
		StorageClass struct{ Custom string }
	}
	var class struct{ Parameters map[string]string }
	if err := json.Unmarshal(got.Charts[0].Values, &values); err != nil {
		t.Fatal(err)
	} else if err := yaml.Unmarshal([]byte(values.StorageClass.Custom), &class); err != nil {
		t.Fatal(err)
	}
	if verdict, err := volumeClaim(cluster, apiVolume{Metadata: map[string]string{"cinder.csi.openstack.org/cluster": values.ClusterID}}); verdict != certain {
		t.Errorf("a volume of %q is judged %d, %v", values.ClusterID, verdict, err)
	}
	if secret := got.Secrets[0]; secret.Name != values.Secret.Name || !readConf(t, secret.Data[values.Secret.Filename]).BlockStorage.IgnoreZone {
		t.Errorf("the chart is told of %+v, and the Secret is %+v", values.Secret, secret)
	}
	if class.Parameters["availability"] != "nova: {{" || got.Charts[0].Version != "2.36.0" {
		t.Errorf("the chart is %s, with %v", got.Charts[0].Version, class.Parameters)
	}
}

func TestMachinesAreReachedAsTheirNetworkAllows(t *testing.T) {
	resources := []abi.Resource{
		{Kind: server.Name, Name: "m", Outputs: sdk.Encode(outputs{ID: "uuid"})},
		{Kind: port.Name, Name: "m-port", Outputs: sdk.Encode(outputs{Address: "10.0.0.5"})},
		{Kind: floatingIP.Name, Name: "m-ip", Outputs: sdk.Encode(outputs{Address: "192.0.2.5"})},
		{Kind: loadBalancer.Name, Name: "prod-api", Outputs: sdk.Encode(outputs{Address: "10.0.0.9"})},
		{Kind: apiAddress.Name, Name: "prod-api", Outputs: sdk.Encode(outputs{Address: "192.0.2.9"})},
	}
	for _, c := range []struct {
		private  bool
		role     abi.Role
		balancer abi.LoadBalancer
		ssh      string
		api      abi.EndpointResponse
	}{
		{false, abi.RoleWorker, abi.LoadBalancerPublic, "192.0.2.5:22", abi.EndpointResponse{External: "192.0.2.9:6443", Internal: "10.0.0.9:6443"}},
		{true, abi.RoleBastion, abi.LoadBalancerInternal, "192.0.2.5:22", abi.EndpointResponse{External: "10.0.0.9:6443", Internal: "10.0.0.9:6443", Private: true}},
		{false, abi.RoleControlPlane, abi.LoadBalancerNone, "192.0.2.5:22", abi.EndpointResponse{External: "192.0.2.5:6443", Internal: "10.0.0.5:6443"}},
		{true, abi.RoleControlPlane, abi.LoadBalancerNone, "10.0.0.5:22", abi.EndpointResponse{External: "10.0.0.5:6443", Internal: "10.0.0.5:6443", Private: true}},
	} {
		cluster := abi.Cluster{Name: "prod", API: abi.API{LoadBalancer: c.balancer}, Network: abi.Network{Private: c.private}}
		machine := abi.Machine{Name: "m", Role: c.role, Settings: abi.Settings{Cloud: sdk.Encode(poolConfig{User: "debian"})}}
		node, err := bootstrap(abi.BootstrapRequest{Cluster: cluster, Machine: machine, Resources: resources})
		if err != nil || node.SSH != (abi.SSH{Address: c.ssh, User: "debian"}) || node.NodeIP != "10.0.0.5" || node.ProviderID != "openstack:///uuid" {
			t.Errorf("%+v: the node is %+v, %v", c, node, err)
		}
		api, err := endpoint(abi.EndpointRequest{Cluster: cluster, Resources: resources})
		if err != nil || api.External != c.api.External || api.Internal != c.api.Internal || api.Private != c.api.Private {
			t.Errorf("%+v: the API is at %+v, %v", c, api, err)
		}
	}
}

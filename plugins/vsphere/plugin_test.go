package main

import (
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
	"gopkg.in/gcfg.v1"
	appsv1 "k8s.io/api/apps/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var prod = abi.Cluster{
	Name: "prod", ID: "abcdefgh2345", Kubernetes: "1.34.3", CSI: true,
	API:     abi.API{Address: "10.0.0.5:6443"},
	Network: abi.Network{Pods: []string{"10.244.0.0/16"}, Services: []string{"10.96.0.0/12"}},
	Cloud:   sdk.Encode(config{Datacenter: `/Europe/"Main" \ DC`, StoragePolicy: "Gold"}),
}

func TestANodeIsKnownByItsOwnAddressInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 2))
	for range 200 {
		cluster, want := prod, "10.0.0.20"
		addresses := []string{"10.0.0.5", "10.244.3.0", "10.96.0.1", "169.254.1.1", "127.0.0.1", "fe80::1", "2001:db8::1", "junk"}
		if random.IntN(2) == 0 {
			cluster.Network.Nodes, addresses = []string{"10.0.0.0/24"}, append(addresses, "192.168.0.1")
		}
		if random.IntN(4) == 0 {
			want = ""
		} else {
			addresses = append(addresses, want, "10.0.0.6")
		}
		nics := []guestNIC{{Device: -1, Addresses: []string{"10.0.0.99"}}, {Device: 4000, Addresses: addresses, Lengths: map[string]int{want: 24, "10.0.0.6": 32}}}
		random.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
		random.Shuffle(len(nics), func(i, j int) { nics[i], nics[j] = nics[j], nics[i] })
		if got := nodeAddress(cluster, nics); got != want {
			t.Fatalf("%+v within %v: got %q, want %q", nics, cluster.Network.Nodes, got, want)
		}
	}
}

func TestBootstrapGivesTheCCMsProviderID(t *testing.T) {
	request := func(out outputs) abi.BootstrapRequest {
		return abi.BootstrapRequest{Machine: abi.Machine{Name: "m"}, Resources: []abi.Resource{{Kind: vm.Name, Name: "m", Outputs: sdk.Encode(out)}}}
	}
	node, err := bootstrap(request(outputs{"vm-1", "422E4956-AD22-1139-6D72-59CC8F26BC90", "10.0.0.20"}))
	if err != nil || node.ProviderID != "vsphere://422e4956-ad22-1139-6d72-59cc8f26bc90" || node.NodeIP != "10.0.0.20" || node.SSH.Address != "10.0.0.20:22" {
		t.Errorf("got %+v, %v", node, err)
	}
	if _, err := bootstrap(request(outputs{ID: "vm-1"})); err == nil {
		t.Error("a VM with no address became a node")
	}
}

func TestOnlyAVMsOwnDisksGoWithIt(t *testing.T) {
	const vmx = "[ds] node/node.vmx"
	for file, borrowed := range map[string]bool{
		"[ds] node/node.vmdk": false, "[ds] node/node_1.vmdk": false,
		"[ds] kubevols/a.vmdk": true, "[ds] node_1/node.vmdk": true, "[other] node/node.vmdk": true, "[ds] a.vmdk": true,
	} {
		disk := device{Kind: kindDisk, Backing: &backing{FileName: file}}
		if disk.isBorrowed(vmx) != borrowed || !disk.isBorrowed("") {
			t.Errorf("%s is taken for borrowed: %t", file, !borrowed)
		}
		// A migration of storage moves a volume into the VM's folder.
		if disk.VolumeID = "1"; !disk.isBorrowed(vmx) {
			t.Errorf("the volume in %s would be deleted", file)
		}
	}
}

func TestANameStaysTextInSOAP(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 3))
	pieces := []string{"<", ">", "&", `"`, "'", "]]>", "</name>", "&amp;", "é", " ", "a", "<!--"}
	for range 200 {
		var name string
		for range 1 + random.IntN(8) {
			name += pieces[random.IntN(len(pieces))]
		}
		req, err := envelope("CloneVM_Task", cloneRequest{method: method{ref{typeVM, name}}, Name: name})
		if err != nil {
			t.Fatal(err)
		}
		call, err := simulator.UnmarshalBody(types.TypeFunc(), req.Body)
		if err != nil || call.This.Value != name || call.Body.(*types.CloneVM_Task).Name != name {
			t.Fatalf("%q is read from %s as %+v, %v", name, req.Body, call, err)
		}
	}
}

func TestFaultsAreClassed(t *testing.T) {
	const reply = xml.Header + `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><s:Body><s:Fault>
		<faultstring>It went wrong</faultstring><detail><RuntimeFaultFault xmlns="urn:vim25" i:type=%q/></detail></s:Fault></s:Body></s:Envelope>`
	for kind, want := range map[string]abi.ErrorClass{
		"NoPermission": abi.ErrorForbidden, "NoDiskSpace": abi.ErrorCapacity, "InsufficientCpuResourcesFault": abi.ErrorCapacity,
		"TaskInProgress": abi.ErrorRetry, "InvalidArgument": abi.ErrorFatal, "vim25:NoPermission": abi.ErrorForbidden,
	} {
		if got := readFault(fmt.Appendf(nil, reply, kind)).explain("X"); got.Class != want || !strings.Contains(got.Message, "It went wrong") {
			t.Errorf("%s: got %s, %v", kind, got.Class, got)
		}
	}
	if got := readFault([]byte("<html><body>Bad Gateway</body></html>")); got != (fault{}) {
		t.Errorf("a proxy's page is read as %+v", got)
	}
}

func TestOnlyAVolumeThatIsGoneCountsAsDeleted(t *testing.T) {
	for kind, deleted := range map[string]bool{"NotFound": true, "vim25:NotFound": true, "vim25:ResourceInUse": false} {
		ended := task{object{Properties: map[string]value{"info.state": {Text: "success"}, "info.result": {Volumes: []fault{{Type: kind}}}}}}
		if err := ended.err("deleting it", "NotFound"); (err == nil) != deleted {
			t.Errorf("%s: got %v", kind, err)
		}
	}
}

// Both programs read their file with gcfg, and ignore a key that they do not know.
func TestTheConfigFilesHaveTheProgramsKeys(t *testing.T) {
	type vcenter struct {
		User, Password, Port, Datacenters, Thumbprint string
		Insecure                                      bool `gcfg:"insecure-flag"`
	}
	var file struct {
		Global struct {
			Cluster string `gcfg:"cluster-id"`
		}
		VirtualCenter map[string]*vcenter
		Nodes         struct {
			Internal string `gcfg:"exclude-internal-network-subnet-cidr"`
			External string `gcfg:"exclude-external-network-subnet-cidr"`
		}
	}
	manager, _ := ccm(abi.CCMRequest{Cluster: prod})
	driver, _ := addons(abi.AddonsRequest{Cluster: prod})
	for _, text := range []abi.Text{manager.Files["vsphere.conf"], driver.Secrets[0].Data[csiFile]} {
		var content string
		for _, part := range text {
			if content += part.Literal; part.Secret != nil {
				content += strings.Replace(`"`+string(part.Secret.Part)+`"`, "insecure", "true", 1)
			}
		}
		file.VirtualCenter = nil
		want := vcenter{"user_id", "password", "port", `Europe/"Main" \ DC`, "thumbprint", true}
		if err := gcfg.ReadStringInto(&file, content); err != nil || file.VirtualCenter["server"] == nil || *file.VirtualCenter["server"] != want {
			t.Errorf("%v in\n%s", err, content)
		}
	}
	if file.Global.Cluster != "slipway-prod-abcdefgh2345" || file.Nodes.Internal != "10.244.0.0/16,10.96.0.0/12,10.0.0.5/32" {
		t.Errorf("got %+v", file)
	}
}

func TestTheDriverHasADefaultClassAndKeepsThePasswordOffWorkers(t *testing.T) {
	offer, err := addons(abi.AddonsRequest{Cluster: prod})
	if err != nil {
		t.Fatal(err)
	}
	var seen []string
	for _, manifest := range offer.Manifests {
		var workload appsv1.Deployment
		var class storagev1.StorageClass
		switch _ = yaml.Unmarshal(manifest, &workload); workload.Kind { // other kinds have no more than that
		case "Deployment", "DaemonSet":
			_, onControlPlane := workload.Spec.Template.Spec.NodeSelector["node-role.kubernetes.io/control-plane"]
			if hasSecret := strings.Contains(string(manifest), "secretName"); hasSecret != onControlPlane {
				t.Errorf("%s has the Secret: %t", workload.Name, hasSecret)
			}
			seen = append(seen, workload.Name)
		case "StorageClass":
			err := yaml.UnmarshalStrict(manifest, &class)
			if err != nil || class.Parameters["storagepolicyname"] != "Gold" || class.Annotations["storageclass.kubernetes.io/is-default-class"] != "true" {
				t.Errorf("%s: %v", manifest, err)
			}
			seen = append(seen, class.Name)
		}
	}
	if slices.Sort(seen); !slices.Equal(seen, []string{"vsphere", "vsphere-csi-controller", "vsphere-csi-node", "vsphere-csi-syncer"}) {
		t.Errorf("got %q", seen)
	}
}

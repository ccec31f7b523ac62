package localcloud

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability"
	"github.com/slipway/slipway/host/internal/plan"
	"github.com/slipway/slipway/host/internal/sandbox"
	"github.com/slipway/slipway/internal/builtin"
	"github.com/slipway/slipway/internal/localapi"
	"github.com/slipway/slipway/internal/localsim"
)

// testKey is both the machines' host key and the key that logs in to them.
var testKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func testSigner() ssh.Signer {
	signer, _ := ssh.NewSignerFromKey(testKey) // takes any Ed25519 key
	return signer
}

func testAccess() *abi.Access {
	block, _ := ssh.MarshalPrivateKey(testKey, "") // takes any Ed25519 key
	return &abi.Access{
		HostKey:        string(pem.EncodeToMemory(block)),
		AuthorizedKeys: []string{string(ssh.MarshalAuthorizedKey(testSigner().PublicKey()))},
	}
}

// driver runs the real module, as the engine would, for the machines "cp" and "worker".
type driver struct {
	*testing.T
	plugin  *sandbox.Plugin
	kinds   []abi.Kind
	cluster abi.Cluster
	owned   plan.Owned
}

var testPools = []abi.Pool{
	{Name: "cp", Role: abi.RoleControlPlane, Count: 1, Zones: []string{"a"}},
	{Name: "worker", Role: abi.RoleWorker, Count: 1, Zones: []string{"b"}, Settings: abi.Settings{Type: "3gb"}},
}

func newDriver(t *testing.T, module *sandbox.Module, cloud http.Handler) *driver {
	caps := must(capability.New(capability.Config{
		Manifest: module.Manifest(), Services: map[abi.Feature]http.Handler{abi.FeatureLocalCloud: cloud},
	}))(t)
	t.Cleanup(caps.Close)
	return &driver{T: t, plugin: module.Open(caps), kinds: module.Manifest().Kinds, owned: plan.Owned{}, cluster: abi.Cluster{
		Name: "demo", ID: "aaaaaaaaaaaa", Tags: map[string]string{"team": "web", "old": "x"},
		Cloud:   abi.Values{"internet": json.RawMessage("true")},
		Network: abi.Network{Nodes: []string{"172.30.0.0/24"}, Pods: []string{"10.244.0.0/16"}, Services: []string{"10.96.0.0/16"}},
	}}
}

func (d *driver) observe() plan.World {
	world := plan.World{}
	for _, kind := range d.kinds {
		for cursor, more := "", true; more; more = cursor != "" {
			page := must(d.plugin.Observe(d.Context(), abi.ObserveRequest{Cluster: d.cluster, Kind: kind.Name, Cursor: cursor}))(d)
			world[kind.Name], cursor = plan.Listing{Items: append(world[kind.Name].Items, page.Items...)}, page.Next
		}
	}
	return world
}

// apply checks what the plan changes, carries that out, and returns every resource.
func (d *driver) apply(want ...string) (resources []abi.Resource) {
	d.Helper()
	wanted := must(d.plugin.Model(d.Context(), abi.ModelRequest{Cluster: d.cluster, Pools: testPools}))(d)
	var instances []plan.Instance
	for _, template := range wanted.Templates {
		instances = append(instances, plan.Instance{Machine: testPools[template.Pool].Name, Template: template})
	}
	model := must(plan.Expand(d.kinds, wanted.Tasks, instances))(d)
	outputs := map[plan.Key]abi.Values{}
	var got []string
	for _, step := range must(plan.Diff(model, d.observe(), nil, d.owned))(d).Steps {
		write := must(step.Write(func(key plan.Key) (abi.Values, bool) { return outputs[key], true }))(d)
		request := abi.WriteRequest{Cluster: d.cluster, Task: write.Task, Actual: step.Actual, Changes: write.Changes, Access: testAccess()}
		switch step.Action {
		case plan.Create:
			outputs[step.Key] = must(d.plugin.Create(d.Context(), request))(d).Outputs
		case plan.Update:
			outputs[step.Key] = must(d.plugin.Update(d.Context(), request))(d).Outputs
		default:
			outputs[step.Key] = step.Actual.Outputs
		}
		if step.Action != plan.Keep {
			got = append(got, string(step.Action)+" "+step.Name)
		}
		d.owned[step.String()] = write.Owned
		resources = append(resources, abi.Resource{Kind: step.Kind, Name: step.Name, Outputs: outputs[step.Key]})
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		d.Errorf("the plan was %q, want %q", got, want)
	}
	return resources
}

func (d *driver) create() []abi.Resource {
	d.Helper()
	return d.apply("create cp", "create demo", "create demo-api", "create worker")
}

// destroy knows only the cluster's name and ID.
func (d *driver) destroy() {
	d.cluster = abi.Cluster{Name: d.cluster.Name, ID: d.cluster.ID}
	for _, doomed := range must(plan.Destroy(d.kinds, d.observe(), plan.Destruction{ClusterID: d.cluster.ID}))(d).Deletions {
		must(d.plugin.Delete(d.Context(), abi.WriteRequest{
			Cluster: d.cluster, Task: abi.Task{Kind: doomed.Kind, Name: doomed.Name}, Actual: &doomed.Item,
		}))(d)
	}
}

func compilePlugin(t *testing.T) *sandbox.Module {
	module := must(sandbox.Compile(t.Context(), "local", must(builtin.Plugin("local"))(t), sandbox.Options{}))(t)
	t.Cleanup(func() { _ = module.Close(t.Context()) })
	return module
}

func TestPlugin(t *testing.T) {
	module := compilePlugin(t)
	for name, test := range map[string]func(*driver, *localsim.Cloud){
		"converges": testConverges, "addresses": testAddresses, "namesake": testNamesake,
		"slow image": testSlowImage, "validate": testValidate,
	} {
		t.Run(name, func(t *testing.T) {
			cloud := localsim.New()
			cloud.SetPageSize(1)
			test(newDriver(t, module, cloud), cloud)
		})
	}
}

func testConverges(d *driver, cloud *localsim.Cloud) {
	d.create()
	d.apply()

	must(0, cloud.DeleteMachine("worker"))(d)
	must(0, cloud.Change(localapi.Machines, "cp", localapi.Patch{Running: new(false), SetLabels: localapi.Labels{"theirs": "y"}}))(d)
	d.cluster.Cloud["internet"] = json.RawMessage("false")
	d.apply("create worker", "update cp", "update demo")
	if cloud.List(localapi.Networks)[0].Internet || !cloud.Machines()[0].Running {
		d.Errorf("the cloud has %v and %v", cloud.List(localapi.Networks), cloud.Machines())
	}

	d.cluster.Tags = map[string]string{"team": "db"}
	d.apply("update cp", "update demo", "update demo-api", "update worker")
	d.apply()
	want := localapi.Labels{
		"team": "db", "theirs": "y",
		"slipway-cluster": "demo", "slipway-id": d.cluster.ID, "slipway-task": "cp", "slipway-role": "control-plane",
	}
	if got := cloud.Machines()[0].Labels; !maps.Equal(got, want) {
		d.Errorf("the labels are %v, want %v", got, want)
	}

	d.destroy()
	for _, kind := range localapi.Kinds {
		if left := cloud.List(kind); len(left) > 0 {
			d.Errorf("destroy left %v", left)
		}
	}
}

func testAddresses(d *driver, cloud *localsim.Cloud) {
	cloud.SetSSHAddress("127.0.0.1:2222")
	resources := d.create()
	balancer, machines := cloud.List(localapi.LoadBalancers)[0], cloud.Machines()
	for _, m := range machines {
		node := must(d.plugin.Bootstrap(d.Context(), abi.BootstrapRequest{Cluster: d.cluster, Machine: abi.Machine{Name: m.Name}, Resources: resources}))(d)
		if node.SSH != (abi.SSH{Address: "127.0.0.1:2222", User: "root"}) || node.NodeName != m.Name || node.NodeIP != m.Address.String() {
			d.Errorf("%s is the node %+v", m.Name, node)
		}
		if target := m.Labels.Match(balancer.Selector); target != (m.Name == "cp") {
			d.Errorf("%s is a target of the load balancer: %t", m.Name, target)
		}
	}
	if machines[0].MemoryGB != 0 || machines[1].MemoryGB != 3 {
		d.Errorf("the machines are %+v, and only the worker should have a cap, of 3 GB", machines)
	}
	endpoint := must(d.plugin.Endpoint(d.Context(), abi.EndpointRequest{Cluster: d.cluster, Resources: resources}))(d)
	if endpoint.External != balancer.Published || endpoint.Internal != "172.30.0.2:6443" {
		d.Errorf("the endpoint is %+v", endpoint)
	}
}

func testNamesake(d *driver, cloud *localsim.Cloud) {
	d.create()
	first := d.cluster.ID
	d.cluster.ID = "bbbbbbbbbbbb"
	items := d.observe()["machine"].Items
	if len(items) != 2 || items[0].Class != abi.ClassNamesake || items[0].ClusterID != first {
		d.Errorf("observed %+v", items)
	}
	if d.destroy(); len(cloud.Machines()) != 2 {
		d.Error("a namesake's machine was destroyed")
	}
}

func testSlowImage(d *driver, cloud *localsim.Cloud) {
	d.create()
	request := abi.WriteRequest{Cluster: d.cluster, Access: testAccess(), Task: abi.Task{
		Kind: "machine", Name: "late", Spec: abi.Values{"network": json.RawMessage(`"demo-aaaaaaaaaaaa"`)},
	}}
	cloud.SetImage(localapi.Image{State: localapi.ImagePreparing})
	if request.Resume = must(d.plugin.Create(d.Context(), request))(d).Pending; request.Resume == "" {
		d.Fatal("the write was not pending")
	}
	for state, want := range map[localapi.ImageState]abi.PollState{
		localapi.ImagePreparing: abi.PollPending, localapi.ImageFailed: abi.PollFailed,
		localapi.ImageIdle: abi.PollResume, localapi.ImageReady: abi.PollResume,
	} {
		cloud.SetImage(localapi.Image{State: state, Error: "no room"})
		poll := abi.PollRequest{Cluster: d.cluster, Operations: []abi.Operation{{Kind: "machine", Token: request.Resume}}}
		got := must(d.plugin.Poll(d.Context(), poll))(d).Results[0]
		if got.State != want || want == abi.PollFailed && !strings.Contains(got.Error.Message, "no room") {
			d.Errorf("with the image %s, poll gave %+v", state, got)
		}
	}
	cloud.SetImage(localapi.Image{State: localapi.ImageReady})
	if done := must(d.plugin.Create(d.Context(), request))(d); done.Pending != "" || len(cloud.Machines()) != 3 {
		d.Errorf("the resumed write gave %+v", done)
	}

	_, err := d.plugin.Create(d.Context(), request)
	if failure, ok := errors.AsType[*abi.Error](err); !ok || failure.Class != abi.ErrorFatal || !strings.Contains(failure.Message, "machines/late exists already") {
		d.Errorf("a repeated write gave %v, want the cloud's own words", err)
	}
}

func testValidate(d *driver, _ *localsim.Cloud) {
	for _, test := range []struct {
		nodes, tag string
		machines   int
		want       string
	}{
		{"10.0.0.0/29", "team", 4, ""},
		{"10.0.0.0/29", "team", 5, "network.nodes"},
		{"10.0.0.0/32", "team", 1, "network.nodes"},
		{"fd00::/64", "team", 1, "network.nodes"},
		{"240.0.0.0/24", "team", 1, "network.nodes"},
		{"10.0.0.0/24 10.0.1.0/24", "team", 1, "network.nodes"},
		{"10.0.0.0/24", "slipway-id", 1, "tags.slipway-id"},
		{"10.0.0.0/30", "a=b", 1, "tags.a=b network.nodes"},
	} {
		d.cluster.Network.Nodes, d.cluster.Tags = strings.Fields(test.nodes), map[string]string{test.tag: "x"}
		reply := must(d.plugin.Validate(d.Context(), abi.ValidateRequest{Cluster: d.cluster, Pools: []abi.Pool{{Count: test.machines}}}))(d)
		var keys []string
		for _, problem := range reply.Problems {
			keys = append(keys, problem.Key)
		}
		if strings.Join(keys, " ") != test.want {
			d.Errorf("%+v gave %+v", test, reply.Problems)
		}
	}

	d.cluster.Network.Nodes, d.cluster.Tags = []string{"10.0.0.0/24"}, nil
	for text, want := range map[string]int{"4gb": 0, "0gb": 1, "04gb": 1, "4": 1, "1025gb": 1, "large": 1, "a,b=c": 2, "-1gb": 2} {
		pool := abi.Pool{Name: "w", Zones: []string{text}, Settings: abi.Settings{Type: text}}
		if reply := must(d.plugin.Validate(d.Context(), abi.ValidateRequest{Cluster: d.cluster, Pools: []abi.Pool{pool}}))(d); len(reply.Problems) != want {
			d.Errorf("%q as a type and a zone gave %+v, want %d problems", text, reply.Problems, want)
		}
	}
}

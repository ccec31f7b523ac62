package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var prod = abi.Cluster{Name: "prod", ID: "abcdefgh2345"}

// An Engine may cap a page, leave out any total, count its pages by the limit that
// it was asked for, or ignore paging.
func TestWalkReadsEveryItemOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 1))
	for range 500 {
		count, size, shape, totals := random.IntN(12), 1+random.IntN(5), random.IntN(3), random.IntN(5)
		var want []entry
		for i := range count {
			want = append(want, entry{ID: fmt.Sprint(i)})
		}
		got, err := walk[entry]("things", func(number int) ([]byte, error) {
			if number > count+2 {
				return nil, fmt.Errorf("page %d was asked for", number)
			}
			items := append([]entry{}, want[min(count, (number-1)*size):min(count, number*size)]...)
			pages := (count + size - 1) / size
			flat := []object{{}, {"total_pages": pages}, {"total_items": count, "total_pages": pages}, {"total_items": count, "total_pages": 1}, {}}[totals]
			if totals == 4 {
				items = append([]entry{}, want...)
			}
			flat["data"] = items
			return json.Marshal([]any{items, flat, object{"state": "success", "data": flat}}[shape])
		})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("%d items in pages of %d, shape %d, totals %d: got %v, %v", count, size, shape, totals, got, err)
		}
	}
}

func TestWhatIsNoListIsNeverEmpty(t *testing.T) {
	for _, body := range []string{``, `null`, `{}`, `{"data": null}`, `{"data": {}}`, `{"items": []}`, `<html>`, `[1]`, `[{}]`, `{"data": {"data": {"data": []}}}`} {
		if got, err := walk[entry]("things", func(int) ([]byte, error) { return []byte(body), nil }); err == nil {
			t.Errorf("%s is read as %v", body, got)
		}
	}
}

func TestAListThatShrinksIsReadAgain(t *testing.T) {
	// "a" is deleted after the first page, so that "b" moves up to it.
	pages := []string{`{"total_items": 3, "data": [{"identifier": "a"}]}`, `{"total_items": 2, "data": [{"identifier": "c"}]}`}
	got, err := walk[entry]("things", func(number int) ([]byte, error) { return []byte(pages[number-1]), nil })
	if err == nil || !strings.Contains(err.Error(), "shrank") {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestOwnerOfVM(t *testing.T) {
	for name, want := range map[string]string{
		"47110-prod-cp-x7k2p-abcdefgh2345":       "managed prod-cp-x7k2p",
		"prod-a-b-x7k2p-abcdefgh2345":            "managed prod-a-b-x7k2p",
		"47110-prod-cp-x7k2p-zzzzzzzz2345":       "namesake prod-cp-x7k2p",
		"47110-prod-2-cp-x7k2p-zzzzzzzz2345":     "",
		"47110-prod-cp-x7k2p":                    "",
		"47110-prod-cp-x7k2p-abcdefgh2345-clone": "",
		"47110-old-prod-cp-x7k2p-abcdefgh2345":   "",
		"47110-prod-cp-x7k2p-copy-abcdefgh2345":  "",
		"47110-prod-proxy-abcdefgh2345":          "",
		"copy-prod-cp-x7k2p-abcdefgh2345":        "",
		"prod-x.web.default.prod-abcdefgh2345":   "",
		"":                                       "",
	} {
		var got string
		if owner, ok := ownerOfVM(prod, name); ok {
			got = fmt.Sprint(owner.Class, " ", owner.Name)
		}
		if got != want {
			t.Errorf("%q is %q, not %q", name, got, want)
		}
	}
	digits := abi.Cluster{Name: "47110", ID: prod.ID}
	for _, name := range []string{"47110-47110-cp-x7k2p-abcdefgh2345", "47110-cp-x7k2p-abcdefgh2345"} {
		if owner, ok := ownerOfVM(digits, name); !ok || owner.Name != "47110-cp-x7k2p" {
			t.Errorf("%q is %+v", name, owner)
		}
	}
}

func TestTaskFailure(t *testing.T) {
	for body, want := range map[string]string{
		`{"progress": 40, "status": "2", "errors": []}`: "",
		`{"status": "-1"}`:                     "its task failed",
		`{"status": 3}`:                        "its task was cancelled",
		`{"status": -1, "errors": ["a", "b"]}`: "a, b",
		`{"errors": ["The attempted operation cannot be performed in the current state (Powered on)."]}`: "",
	} {
		var got task
		if err := json.Unmarshal([]byte(body), &got); err != nil || got.failure() != want {
			t.Errorf("%s gives %q, %v", body, got.failure(), err)
		}
	}
}

func TestExplainTakesBothFormsOfValidation(t *testing.T) {
	for validation, want := range map[string]string{
		`[]`:                     "No (POST /x: status 422)",
		`{"b": "2", "a": ["1"]}`: `No (POST /x: status 422), a: ["1"], b: "2"`,
	} {
		err := &abi.Error{Message: "POST /x?y=z: status 422: body"}
		explain(sdk.Response{Status: 422, Body: []byte(`{"error": {"message": "No", "validation": ` + validation + `}}`)}, err)
		if err.Message != want || err.Mend == "" {
			t.Errorf("got %q", err)
		}
	}
}

func TestTheDriverNamesVolumesAsDestroyKnowsThem(t *testing.T) {
	cluster := prod
	cluster.CSI, cluster.Cloud = true, sdk.Encode(config{StorageInterface: "d1", StorageClass: "ENT6"})
	offer, err := addons(abi.AddonsRequest{Cluster: cluster})
	if err != nil {
		t.Fatal(err)
	}
	var controller appsv1.Deployment
	var node appsv1.DaemonSet
	var class storagev1.StorageClass
	for _, manifest := range offer.Manifests {
		for kind, into := range map[string]any{"Deployment": &controller, "DaemonSet": &node, "StorageClass": &class} {
			if strings.Contains(string(manifest), `"kind":"`+kind+`"`) {
				if err := yaml.UnmarshalStrict(manifest, into); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
	pod := controller.Spec.Template.Spec
	args := pod.Containers[1].Args
	name := strings.TrimPrefix(args[len(args)-1], "--volume-name-prefix=") + "-3f2a9c1e-7b4d-4e8f-9a6b-0c5d1e2f3a4b"
	if !isVolume(cluster, name) || isVolume(cluster, name+"-backup") || isVolume(abi.Cluster{Name: "prod", ID: "zzzzzzzz2345"}, name) {
		t.Errorf("destroy is wrong about %s", name)
	}
	if ref := pod.Containers[0].Env[0].ValueFrom.SecretKeyRef; ref.Name != offer.Secrets[0].Name || offer.Secrets[0].Data[ref.Key] == nil {
		t.Errorf("the driver reads %+v, and the Secrets are %+v", ref, offer.Secrets)
	}
	driver := node.Spec.Template.Spec.Containers[0]
	if env := driver.Env[0]; !slices.Contains(driver.Args, "--nodeid=$("+env.Name+")") || env.ValueFrom.FieldRef.FieldPath != "spec.nodeName" {
		t.Errorf("the node's driver is %+v", driver)
	}
	if class.Name != "anexia-ent6" || class.Parameters["csi.anx.io/ads-class"] != "ENT6" || class.Parameters["csi.anx.io/storage-server-identifier"] != "d1" {
		t.Errorf("the class is %+v", class)
	}
}

func TestBootstrapAndEndpoint(t *testing.T) {
	cluster := prod
	cluster.API.LoadBalancer = abi.LoadBalancerNone
	req := abi.BootstrapRequest{Cluster: cluster, Machine: abi.Machine{Name: "m"}, Resources: []abi.Resource{{Kind: "vm", Name: "m", Outputs: sdk.Encode(outputs{"e1", "10.0.0.2"})}}}
	if node, err := bootstrap(req); err != nil || node.ProviderID != "e1" || node.NodeIP != "10.0.0.2" || node.SSH.Address != "10.0.0.2:22" || node.Before != nil {
		t.Errorf("got %+v, %v", node, err)
	}
	if e, err := endpoint(abi.EndpointRequest{Cluster: cluster, Resources: req.Resources}); err != nil || e.External != "10.0.0.2:6443" || e.Private {
		t.Errorf("got %+v, %v", e, err)
	}
	req.Cluster.CSI = true
	if node, _ := bootstrap(req); len(node.Before) == 0 {
		t.Error("a node gets no NFS for the driver")
	}
	req.Resources[0].Outputs = sdk.Encode(outputs{ID: "e1"})
	if node, err := bootstrap(req); err == nil {
		t.Errorf("a VM with no address gives %+v", node)
	}
}

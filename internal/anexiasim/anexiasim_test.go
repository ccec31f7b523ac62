package anexiasim_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"go.anx.io/go-anxcloud/pkg/api"
	"go.anx.io/go-anxcloud/pkg/api/types"
	core "go.anx.io/go-anxcloud/pkg/apis/core/v1"
	lbaas "go.anx.io/go-anxcloud/pkg/apis/lbaas/v1"
	"go.anx.io/go-anxcloud/pkg/client"
	"go.anx.io/go-anxcloud/pkg/ipam/address"
	"go.anx.io/go-anxcloud/pkg/vsphere/provisioning/progress"
	"go.anx.io/go-anxcloud/pkg/vsphere/provisioning/vm"
	"go.anx.io/go-anxcloud/pkg/vsphere/search"

	"github.com/slipway/slipway/internal/anexiasim"
)

const token = "anexia-canary-Zq81kVw3Lr7Yt0Bn5Xc2"

// connect returns both of the clients in Anexia's module.
func connect(url string) (client.Client, api.API, error) {
	options := []client.Option{client.BaseURL(url), client.TokenFromString(token)}
	legacy, err := client.New(options...)
	if err != nil {
		return nil, nil, err
	}
	engine, err := api.NewAPI(api.WithClientOptions(options...))
	return legacy, engine, err
}

func serve(t *testing.T) (*anexiasim.Cloud, client.Client, api.API) {
	cloud := anexiasim.New(token)
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	legacy, engine, err := connect(server.URL)
	check(t, err)
	return cloud, legacy, engine
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func call(cloud *anexiasim.Cloud, method, path, body string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, anexiasim.BasePath+path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "Token "+token)
	cloud.ServeHTTP(w, r)
	return w
}

const (
	reservePath = "/ipam/v1/address/reserve/ip/count.json"
	reservation = `{"location_identifier": "` + anexiasim.LocationID + `", "vlan_identifier": "` + anexiasim.VLAN + `", "count": 1}`
)

func TestAMisspeltFieldFails(t *testing.T) {
	cloud := anexiasim.New(token)
	backend, frontend := cloud.Add(anexiasim.Resource{Kind: anexiasim.KindBackend}), cloud.Add(anexiasim.Resource{Kind: anexiasim.KindFrontend})
	machine := `{"hostname": "a", "cpus": 1, "memory_mb": 1024, "disk_gb": 10, "disk_type": "ENT2", "ssh": "key",
		"network": [{"nic_type": "virtio", "vlan": "` + anexiasim.VLAN + `", "ips": ["198.51.100.2"]}]}`
	const vms = "/vsphere/v1/provisioning/vm.json/" + anexiasim.LocationID + "/templates/debian-13-b9"
	for _, c := range []struct{ method, path, body, right, wrong string }{
		{"POST", reservePath, reservation, "vlan_identifier", "vlan_id"},
		{"POST", vms, machine, "disk_type", "disktype"},
		{"POST", vms, machine, "disk_type", "Disk_Type"},
		{"POST", vms, machine, "nic_type", "nic"},
		{"POST", "/LBaaS/v1/backend.json", `{"name": "a", "mode": "tcp", "health_check": "x", "load_balancer": "` + anexiasim.LoadBalancer + `"}`, "health_check", "healthcheck"},
		{"POST", "/LBaaS/v1/bind.json", `{"name": "a", "address": "192.0.2.1", "port": 1, "frontend": "` + frontend + `"}`, "address", "ip"},
		{"POST", "/LBaaS/v1/server.json", `{"name": "a", "ip": "192.0.2.1", "port": 1, "check": "enabled", "backend": "` + backend + `"}`, "check", "checks"},
		{"GET", "/LBaaS/v1/server.json?limit=5", "", "limit", "per_page"},
		{"GET", "/LBaaS/v1/server.json?filters=backend%3Da", "", "backend", "back_end"},
		{"GET", "/LBaaS/v1/server.json", "", "server", "servers"},
	} {
		before := len(cloud.Violations())
		if w := call(cloud, c.method, c.path, c.body); w.Code != http.StatusOK {
			t.Errorf("%s %s is refused: %s", c.method, c.path, w.Body)
		}
		misspell := strings.NewReplacer(c.right, c.wrong).Replace
		w := call(cloud, c.method, misspell(c.path), misspell(c.body))
		if found := cloud.Violations()[before:]; w.Code != http.StatusBadRequest || len(found) != 1 || !strings.Contains(found[0], c.wrong) {
			t.Errorf("%s in place of %s gives %d and the violations %q", c.wrong, c.right, w.Code, found)
		}
	}
}

func TestAnexiasClientMakesAndDeletesAVM(t *testing.T) {
	cloud, legacy, engine := serve(t)
	ctx, vms := t.Context(), vm.NewAPI(legacy)
	reserved, err := address.NewAPI(legacy).ReserveRandom(ctx, address.ReserveRandom{LocationID: anexiasim.LocationID, VlanID: anexiasim.VLAN, Count: 1})
	check(t, err)
	d := vms.NewDefinition(anexiasim.LocationID, "templates", "debian-13-b9", "web", 2, 2048, 10,
		[]vm.Network{{NICType: "virtio", VLAN: anexiasim.VLAN, IPs: []string{reserved.Data[0].Address}}})
	d.SSH, d.Script = "key", "#!/bin/sh\n"
	cloud.Change(func(c *anexiasim.Conditions) { c.Stalled = true })
	order, err := vms.Provision(ctx, d, true)
	check(t, err)
	early, err := progress.NewAPI(legacy).Get(ctx, order.Identifier)
	check(t, err)
	if found, err := search.NewAPI(legacy).ByName(ctx, "%web"); err != nil || len(found) > 0 || early.Progress == 100 {
		t.Fatalf("a VM that is being made is at %+v, and listed as %+v (%v)", early, found, err)
	}

	cloud.Change(func(c *anexiasim.Conditions) { c.Stalled = false })
	done, err := progress.NewAPI(legacy).Get(ctx, order.Identifier)
	check(t, err)
	check(t, core.Tag(ctx, engine, &core.Resource{Identifier: done.VMIdentifier}, "a=b", "c", "c"))
	found, err := search.NewAPI(legacy).ByName(ctx, "%-web")
	check(t, err)
	want := search.VM{Name: anexiasim.Customer + "-web", Identifier: done.VMIdentifier, LocationCode: anexiasim.Location, PrimaryIPv4: reserved.Data[0].Address, Tags: "a=b,c"}
	if len(found) != 1 || found[0] != want {
		t.Fatalf("found %+v, not %+v", found, want)
	}
	_, err = vms.Deprovision(ctx, done.VMIdentifier, false)
	check(t, err)
	if left, violations := cloud.Resources(), cloud.Violations(); len(left)+len(violations) > 0 {
		t.Errorf("left %+v, with the violations %q", left, violations)
	}
}

func TestAnexiasClientReadsEveryShape(t *testing.T) {
	cloud, _, engine := serve(t)
	const count = 5
	for i := range count {
		b := &lbaas.Backend{Name: fmt.Sprint("b", i), Mode: lbaas.TCP, LoadBalancer: lbaas.LoadBalancer{Identifier: anexiasim.LoadBalancer}}
		check(t, engine.Create(t.Context(), b))
		check(t, engine.Update(t.Context(), b))
	}
	for shape, start := range map[anexiasim.Shape]string{anexiasim.Bare: `[{`, anexiasim.Flat: `{"data":[`, anexiasim.Nested: `{"data":{"data":[`} {
		cloud.Change(func(c *anexiasim.Conditions) { c.Shape, c.PageSize = shape, 2 })
		if body := call(cloud, "GET", "/LBaaS/v1/backend.json", "").Body.String(); !strings.HasPrefix(body, start) {
			t.Errorf("a %s list is %s", shape, body)
		}
		var objects types.ObjectChannel
		check(t, engine.List(t.Context(), &lbaas.Backend{}, api.ObjectChannel(&objects)))
		var names string
		for retrieve := range objects {
			var b lbaas.Backend
			check(t, retrieve(&b))
			names += b.Name
		}
		if names != "b0b1b2b3b4" {
			t.Errorf("a %s list has %s", shape, names)
		}
	}
}

func TestTwoReservationsAtOnceGetOneAddress(t *testing.T) {
	cloud := anexiasim.New(token)
	var both, group sync.WaitGroup
	both.Add(2)
	cloud.Change(func(c *anexiasim.Conditions) { c.Reserving = func() { both.Done(); both.Wait() } })
	for range 2 {
		group.Go(func() {
			if body := call(cloud, "POST", reservePath, reservation).Body.String(); !strings.Contains(body, `"198.51.100.2"`) {
				t.Errorf("got %s", body)
			}
		})
	}
	group.Wait()
}

package tenant_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/tenant"
	"github.com/slipway/slipway/host/internal/tenant/opening"
	"github.com/slipway/slipway/internal/builtin"
	"github.com/slipway/slipway/internal/hetznersim"
	"github.com/slipway/slipway/internal/testregistry"
)

func eventually(t *testing.T, fault func() string) {
	t.Helper()
	// Less than the time after which an idle connection ends by itself.
	for began := time.Now(); fault() != ""; time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > 20*time.Second {
			t.Fatal(fault())
		}
	}
}

func TestClustersShareCodeAndNothingElse(t *testing.T) {
	var shared tenant.Plugins
	defer shared.Close()
	var connections, requests, hanging atomic.Int32
	hetzner := func(handler http.Handler, token string) *tenant.Tenant {
		server := httptest.NewUnstartedServer(handler)
		server.Config.ConnState = func(_ net.Conn, now http.ConnState) {
			connections.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1}[now])
		}
		server.Start()
		t.Cleanup(server.Close)
		given := newTenant(t, "hetzner", "workers.general.count = 2", keys{"HCLOUD_ENDPOINT": server.URL + "/v1", "HCLOUD_TOKEN": token}, server.URL)
		given.Plugins, given.OnRequest = &shared, func() { requests.Add(1) }
		return given
	}
	stuck := hetzner(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		hanging.Add(1)
		<-r.Context().Done()
	}), own)
	var others []*tenant.Tenant
	for i := range 3 {
		token := fmt.Sprint(own, i)
		others = append(others, hetzner(hetznersim.New(hetznersim.Options{Token: token}), token))
	}
	goroutines := runtime.NumGoroutine()

	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	var waiting, working sync.WaitGroup
	// More calls hang than one cluster may have instances.
	const hangs = 8
	for range hangs {
		waiting.Go(func() {
			cluster, err := opening.Open(ctx, stuck, host.Options{})
			if err == nil {
				defer cluster.Close()
				_, err = cluster.Plan(ctx, infra)
			}
			if ctx.Err() == nil {
				t.Errorf("the plan ended by itself: %v", err)
				hanging.Add(1)
			}
		})
	}
	for hanging.Load() < hangs {
		time.Sleep(10 * time.Millisecond)
	}
	for _, given := range others {
		cluster := open(t, given)
		working.Go(func() {
			if _, err := cluster.Apply(t.Context(), host.ApplyOptions{PlanOptions: infra}); err != nil {
				t.Error(err)
			} else if again, err := cluster.Plan(t.Context(), infra); err != nil || len(again.Changes) > 0 {
				t.Errorf("the next plan is %v, %v", again, err)
			}
		})
	}
	working.Wait()
	if n := shared.Instances(); n < hangs {
		t.Errorf("%d calls hang in %d instances", hangs, n)
	}
	giveUp()
	waiting.Wait()

	// The others are still open.
	if shared.Compiled() != 1 || shared.Instances() != 0 || requests.Load() <= hanging.Load() {
		t.Errorf("%d compilations, %d instances at rest, %d requests", shared.Compiled(), shared.Instances(), requests.Load())
	}
	eventually(t, func() string {
		if connections.Load() == 0 && runtime.NumGoroutine() <= goroutines {
			return ""
		}
		stacks := make([]byte, 1<<16)
		return fmt.Sprintf("%d connections are left, and these goroutines:\n%s", connections.Load(), stacks[:runtime.Stack(stacks, true)])
	})
}

// Or a tenant could test a guess at another's secret, by whether it is masked.
func TestEachClusterMasksOnlyItsOwnSecrets(t *testing.T) {
	tokens := []string{own, canary}
	cloud := newTap(t, httptest.NewServer, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, fmt.Sprintf(`{"error": {"code": "forbidden", "message": "neither %s nor %s"}}`, own, canary), http.StatusForbidden)
	}))
	for i, token := range tokens {
		text := fmt.Sprint(plan(t, newTenant(t, "hetzner", "", keys{"HCLOUD_ENDPOINT": cloud.URL, "HCLOUD_TOKEN": token}, cloud.URL)))
		if strings.Contains(text, token) || !strings.Contains(text, tokens[1-i]) {
			t.Errorf("with %s: %s", token, text)
		}
	}
}

func TestADownloadedPluginNeedsTheAdministratorsGrant(t *testing.T) {
	wasm, err := builtin.Plugin("baremetal")
	check(t, err)
	dir := t.TempDir()
	provider := "oci://" + testregistry.Emulate(t, func(next http.Handler) http.Handler { return next }) + "/plugin:1"
	_, err = host.PushPlugin(t.Context(), plant(t, filepath.Join(dir, "plugin.wasm"), string(wasm)), provider)
	check(t, err)
	var shared tenant.Plugins
	defer shared.Close()
	given := newTenant(t, provider, "control_plane.hosts = [{name = 'a', address = '192.0.2.1'}]", nil)
	given.Plugins = &shared
	_, err = opening.Open(t.Context(), given, host.Options{})
	refused(t, err, "PluginNotAllowed", "does not allow")

	_, err = host.InstallPlugin(t.Context(), plant(t, filepath.Join(dir, "cluster.toml"), string(given.TOML)), host.InstallPluginOptions{})
	check(t, err)
	given.Policy.Granted, err = tenant.ReadGrants(filepath.Join(dir, "slipway.lock"))
	check(t, err)
	open(t, given)
	open(t, given)
	if n := shared.Compiled(); n != 1 {
		t.Errorf("%d compilations", n)
	}

	given.Policy.Granted[0].Granted.Machines = ""
	_, err = opening.Open(t.Context(), given, host.Options{})
	refused(t, err, "PluginNotAllowed", "not granted")

	given.Policy.Granted[0].Module = "sha256:" + "0000000000000000000000000000000000000000000000000000000000000000"
	if _, err = opening.Open(t.Context(), given, host.Options{}); !strings.Contains(fmt.Sprint(err), "its module is not the one") {
		t.Errorf("with another digest: %v", err)
	}
}

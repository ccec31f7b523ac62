//go:build unix

package steps

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

const (
	liveManifest = "etc/kubernetes/manifests/etcd.yaml"
	keptManifest = "var/lib/slipway/etcd.kept"
)

func hurry(t *testing.T) {
	steady, probing, swapping := steadyFor, probePatience, swapPatience
	steadyFor, probePatience, swapPatience = 12*time.Millisecond, 200*time.Millisecond, 200*time.Millisecond
	t.Cleanup(func() { steadyFor, probePatience, swapPatience = steady, probing, swapping })
}

// swapTo returns a plan for a pod that is healthy if its manifest says so, and else logs one more start.
func (m *machine) swapTo(manifest string) protocol.Plan {
	hurry(m.T)
	var starts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if live := string(must(os.ReadFile(m.path(liveManifest)))); !strings.HasPrefix(live, "good") {
			m.write(fmt.Sprintf("var/log/pods/kube-system_etcd-n1_%s/etcd/%d.log", live, starts.Add(1)), "2026-01-01T00:00:00Z stderr F no such flag\n")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	m.Cleanup(server.Close)
	m.write("stage/etcd.yaml", manifest)
	return planOf(named("swap", protocol.Step{Swap: &protocol.Swap{Name: "etcd", From: "/stage/etcd.yaml", Health: server.URL}}))
}

func TestASwapKeepsWhatWorks(t *testing.T) {
	for name, c := range map[string]struct {
		live, kept, wanted, ends, failure string
		migrates                          bool
	}{
		"the new one":                        {live: "good1", wanted: "good2", ends: "good2"},
		"the old one":                        {live: "good1", wanted: "bad", ends: "good1", failure: "no such flag"},
		"the one from before a cut-off swap": {live: "bad", kept: "good1", wanted: "bad", ends: "good1", failure: "it runs as it did before"},
		"a mended one after a cut-off swap":  {live: "bad", kept: "good1", wanted: "good2", ends: "good2"},
		"the new one if it has migrated":     {live: "bad1", wanted: "bad2", migrates: true, ends: "bad2", failure: "the new manifest stays"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.write(liveManifest, c.live)
			if c.kept != "" {
				m.write(keptManifest, c.kept)
			}
			plan := m.swapTo(c.wanted)
			if plan.Steps[0].Swap.Migrates = c.migrates; c.failure == "" {
				m.succeeds(plan)
			} else {
				m.fails(plan, c.failure)
			}
			if m.expectFile(liveManifest, c.ends); !c.migrates {
				m.expectFile(keptManifest, "(none)")
			}
		})
	}
}

func TestTheOldPodsHealthIsNotTakenForTheNewOnes(t *testing.T) {
	m := newMachine(t)
	m.write(liveManifest, "good1")
	m.write("proc/42/cmdline", "etcd\x00--name=n1\x00")
	m.fails(m.swapTo("good2"), "has not stopped the old pod")
	m.expectFile(liveManifest, "good1")
}

func TestADependentHasStoppedBeforeTheSwap(t *testing.T) {
	server := exec.CommandContext(t.Context(), "sleep", "600")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	m := newMachine(t)
	m.write(liveManifest, "good1")
	command := fmt.Sprintf("proc/%d/cmdline", server.Process.Pid)
	m.write(command, "/usr/local/bin/kube-apiserver\x00")
	last := make(chan string, 1)
	go func() {
		err := server.Wait()
		manifest, _ := os.ReadFile(m.path(liveManifest))
		last <- fmt.Sprintf("%v, beside %s", err, manifest)
		_ = os.Remove(m.path(command))
	}()
	plan := m.swapTo("good2")
	plan.Steps[0].Swap.Dependent = "kube-apiserver"
	m.succeeds(plan)
	_ = server.Process.Kill()
	if got, want := <-last, "signal: terminated, beside good1"; got != want {
		t.Errorf("the API server ended with %q, not %q", got, want)
	}
	m.expectFile(liveManifest, "good2")
}

func TestAFailedPlanIsUndone(t *testing.T) {
	m := newMachine(t)
	hurry(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if string(must(os.ReadFile(m.path("config")))) == "bad" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer server.Close()
	change := func(content string) protocol.Plan {
		plan := planOf(fileStep("/config", content), named("probe", protocol.Step{Probe: &protocol.Probe{URL: server.URL, Unit: "a.service"}}, "/config"))
		plan.Undo = &protocol.Undo{Files: []string{"/config"}, Unit: "a.service"}
		return plan
	}
	m.write("config", "first")
	m.succeeds(change("second"))
	m.fails(change("bad"), "500 Internal Server Error", "the journal's last line")
	m.expectFile("config", "second")
	m.expectCalls("systemctl daemon-reload", "systemctl restart a.service")
}

func TestThePlansEnvironmentReachesThePackageManager(t *testing.T) {
	m := newMachine(t)
	t.Setenv("http_proxy", "")
	m.write("hook-apt-get", `echo "$1 $http_proxy" >>seen`)
	plan := planOf(protocol.Step{NodeTask: abi.NodeTask{Name: "install", Packages: []string{"kmod"}}})
	plan.Env = []string{"http_proxy=http://proxy.test:3128"}
	m.succeeds(plan)
	m.expectFile("seen", "update http://proxy.test:3128\ninstall http://proxy.test:3128\n")
}

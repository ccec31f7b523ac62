//go:build unix

package steps

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

func TestAssetsAreVerifiedFromEverySource(t *testing.T) {
	for _, source := range []string{"push", "download", "folder"} {
		for content, want := range map[string]string{"binary": "binary", "tampered": "(none)"} {
			t.Run(source+" "+content, func(t *testing.T) {
				m := newMachine(t)
				asset := m.offer("binary")
				plan := protocol.Plan{Steps: []protocol.Step{named("install", protocol.Step{Asset: asset, Program: "/bin/tool"})}}
				complaint := "wrong checksum for tool"
				switch source {
				case "push":
					plan.Push, m.push[asset.SHA256] = true, content
				case "download":
					server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) }))
					defer server.Close()
					asset.URLs = []string{server.URL}
				case "folder":
					plan.AssetDir, complaint = m.path("shared"), "no sound copy of tool"
					m.write("shared/"+asset.SHA256, content)
				}
				if content == want {
					m.succeeds(plan)
				} else {
					m.fails(plan, complaint)
				}
				m.expectFile("bin/tool", want)
				m.expectFile(workDir+"/assets/"+asset.SHA256, "(none)")
			})
		}
	}
}

func TestAnAssetIsPushedOnce(t *testing.T) {
	m := newMachine(t)
	asset := m.offer("binary")
	m.write("shared/"+asset.SHA256, "a damaged copy, which is passed over")
	plan := planOf(
		named("one", protocol.Step{Asset: asset, Program: "/bin/one"}), named("two", protocol.Step{Asset: asset, Program: "/bin/two"}, "setup"),
		taskStep(abi.NodeTask{Name: "setup", Command: &abi.Command{Args: []string{"configure"}}}))
	plan.AssetDir = m.path("shared")
	m.write("hook-configure", "exit 1")
	failed := collect(m.start(plan))
	m.write("hook-configure", "")
	if again := m.succeeds(plan); failed.done || len(failed.needs) != 1 || len(again.needs) != 0 {
		t.Errorf("the first run was %+v, and the second %+v", failed, again)
	}
	m.expectFile("bin/two", "binary")
}

func TestAnArchiveThatWasHalfReplacedIsNotTakenAsInstalled(t *testing.T) {
	m := newMachine(t)
	plan := func(content string) protocol.Plan {
		return planOf(named("unpack", protocol.Step{Asset: m.offer(content), Archive: &protocol.Archive{Dir: "/opt"}}))
	}
	m.succeeds(plan(tarOf("a")))
	m.fails(plan(tarOf("a", "b")[:1200]), "not a sound tar")
	if o := m.succeeds(plan(tarOf("a"))); len(o.notes) != 1 {
		t.Errorf("going back did %q", o.notes)
	}
}

func TestTheRunGoesOnWithoutTheHost(t *testing.T) {
	m := newMachine(t)
	plan := planOf(
		named("install", protocol.Step{Asset: m.offer("binary"), Program: "/bin/tool"}),
		named("join", protocol.Step{Kubeadm: &protocol.Kubeadm{Args: []string{"join"}}}), fileStep("/last", "x", "join"))
	gone, output := io.Pipe()
	check(gone.Close())
	err := Run(t.Context(), m.root, bytes.NewReader(append(must(json.Marshal(plan)), '\n')), output)
	if err == nil || !strings.Contains(err.Error(), "the host stopped sending before tool") {
		t.Errorf("got %v", err)
	}
	m.expectFile("last", "x")

	whole := m.push[plan.Steps[0].Asset.SHA256]
	m.push[plan.Steps[0].Asset.SHA256] = whole[:3]
	m.fails(plan, "nothing was stored")
	m.expectFile("bin/tool", "(none)")
	m.offer(whole)
	m.succeeds(plan)
	m.expectCalls("kubeadm join")
}

func TestASecondRunWaitsForTheFirst(t *testing.T) {
	m := newMachine(t)
	check(syscall.Mkfifo(m.path("gate"), 0o600))
	m.write("hook-kubeadm", `[ "$1" = reset ] || [ -s passed ] || { echo y >passed; read -r line <gate; }`)
	plan := planOf(named("join", protocol.Step{Kubeadm: &protocol.Kubeadm{Args: []string{"join"}}}))
	first := m.start(plan)
	<-first
	second := m.start(plan)
	if event := <-second; !strings.Contains(event.Note, "waiting for an earlier run") {
		t.Errorf("the second run began with %+v", event)
	}
	m.write("gate", "go on\n")
	if one, two := collect(first), collect(second); !one.done || !two.done {
		t.Errorf("the runs ended with %+v and %+v", one, two)
	}
	m.expectCalls("kubeadm join")
}

//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/pki"
)

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestOnlyPinnedHostKeysAreAccepted(t *testing.T) {
	s, other := newServer(t), must(pki.NewSSHKey())
	login := s.login
	for _, login.HostKeys = range [][]string{nil, {""}, {other.Public}} {
		if _, err := Dial(t.Context(), login); !errors.Is(err, ErrHostKey) {
			t.Errorf("pinning %q gave %v", login.HostKeys, err)
		}
	}
	login.HostKeys = append(login.HostKeys, s.login.HostKeys...)
	must(Dial(t.Context(), login)).Close()
	login.PrivateKey = other.Private
	_, err := Dial(t.Context(), login)
	expectError(t, err, "unable to authenticate")
}

func TestAServerThatNeverSpeaks(t *testing.T) {
	login, silent := newServer(t).login, listen(t)
	login.Address = silent.Addr().String()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		socket := must(silent.Accept())
		defer socket.Close()
		_, _ = socket.Read(make([]byte, 1))
		cancel()
		_, _ = io.Copy(io.Discard, socket)
	}()
	if _, err := Dial(ctx, login); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted login gave %v", err)
	}
	ctx, cancel = context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	_, err := Dial(ctx, login)
	expectError(t, err, "no SSH server answered")
}

func TestQuoteThroughARealShell(t *testing.T) {
	words := []string{"", "a b", "it's", `'\''`, "$HOME", "`echo x`", "$(echo x)", "*", "~", "a\nb", "é"}
	rng := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		word := make([]byte, rng.IntN(8))
		for i := range word {
			const special = "'\"\\$ \n*?#!{}a"
			word[i] = special[rng.IntN(len(special))]
		}
		words = append(words, string(word))
	}
	var output strings.Builder
	status, err := newServer(t).dial(t).Shell(t.Context(), Quote(append([]string{"printf", `%s\0`}, words...)...), nil, &output, nil)
	if want := strings.Join(words, "\x00") + "\x00"; status != 0 || err != nil || output.String() != want {
		t.Errorf("got %q, %d, %v; want %q", output.String(), status, err, want)
	}
}

func TestShellPassesStreamsAndStatus(t *testing.T) {
	var stdout, stderr strings.Builder
	status, err := newServer(t).dial(t).Shell(t.Context(), "cat; echo oops >&2; exit 7", strings.NewReader("in"), &stdout, &stderr)
	if status != 7 || err != nil || stdout.String() != "in" || stderr.String() != "oops\n" {
		t.Errorf("got %d, %v, %q, %q", status, err, stdout.String(), stderr.String())
	}
}

func agentFor(arch string) (Agent, error) { return NewAgent([]byte("for " + arch)), nil }

func TestInstall(t *testing.T) {
	s := newServer(t)
	conn, path := s.dial(t), filepath.Join(s.dir, "agent")
	if facts := must(conn.Install(t.Context(), agentFor)); facts != (Facts{Arch: "amd64"}) || s.read("agent") != "for amd64" {
		t.Errorf("got %+v and the agent %q", facts, s.read("agent"))
	}
	first := must(os.Stat(path))
	must(conn.Install(t.Context(), agentFor))
	if first.Mode() != 0o755 || !os.SameFile(first, must(os.Stat(path))) {
		t.Errorf("the agent has the mode %v, or was uploaded twice", first.Mode())
	}

	s.program(t, "uname", "echo aarch64")
	s.program(t, "stat", "echo tmpfs")
	_, err := conn.Install(t.Context(), func(arch string) (Agent, error) {
		agent, err := agentFor(arch)
		agent.binary = agent.binary[:3]
		return agent, err
	})
	expectError(t, err, "uploading the agent")
	if left := must(filepath.Glob(path + "*")); len(left) != 1 || s.read("agent") != "for amd64" {
		t.Errorf("half an upload left %v and the agent %q", left, s.read("agent"))
	}
	if facts := must(conn.Install(t.Context(), agentFor)); facts != (Facts{Arch: "arm64", CgroupV1: true}) || s.read("agent") != "for arm64" {
		t.Errorf("got %+v and the agent %q", facts, s.read("agent"))
	}

	s.program(t, "uname", "echo riscv64")
	_, err = conn.Install(t.Context(), agentFor)
	expectError(t, err, `processor is "riscv64"; use a type with an amd64 or arm64 one`)
	if s.read("sudo.log") != "" {
		t.Error("root used sudo")
	}
}

func TestOtherUsersGoThroughSudo(t *testing.T) {
	s := newServer(t)
	s.login.User = "ubuntu"
	conn := s.dial(t)
	must(conn.Install(t.Context(), agentFor))
	s.program(t, "agent", `echo '{"done": true}'`)
	if err := conn.Run(t.Context(), protocol.Plan{}, nil, nil); err != nil || s.read("sudo.log") != strings.Repeat("--non-interactive --\n", 3) {
		t.Errorf("got %v, and sudo heard %q", err, s.read("sudo.log"))
	}
	s.program(t, "sudo", "echo 'sudo: a password is required' >&2; exit 1")
	_, err := conn.Install(t.Context(), agentFor)
	expectError(t, err, "a password is required")
}

// folder holds each asset under its name.
type folder string

func (f folder) File(_ context.Context, asset assets.Asset) (string, error) {
	return filepath.Join(string(f), asset.Name), nil
}

func TestRunPushesOnlyThePlansAssets(t *testing.T) {
	s := newServer(t)
	s.program(t, "agent", `read -r plan; echo "$plan" >plan
echo '{"need": "other"} {"need": "aa"} {"note": "working"}'
read -r head; echo "$head" >sent; head -c 10 >>sent; echo '{"done": true}'`)
	s.program(t, "tool", "")
	plan := protocol.Plan{Push: true, Steps: []protocol.Step{{Asset: &assets.Asset{Name: "tool", SHA256: "aa", URLs: []string{"https://user:hunter2@example.com"}}}}}
	var notes []string
	err := s.dial(t).Run(t.Context(), plan, folder(s.dir), func(note string) { notes = append(notes, note) })
	if err != nil || fmt.Sprint(notes) != "[working]" || s.read("sent") != `{"sha256":"aa","size":11}`+"\n#!/bin/sh\n" {
		t.Errorf("got %v and %q, having sent %q", err, notes, s.read("sent"))
	}
	if sent := s.read("plan"); !strings.Contains(sent, "tool") || strings.Contains(sent, "hunter2") || plan.Steps[0].Asset.URLs == nil {
		t.Errorf("the agent got %s, and the caller is left with %+v", sent, plan.Steps[0].Asset)
	}
}

func TestRunSaysWhyItFailed(t *testing.T) {
	s := newServer(t)
	plan := protocol.Plan{Push: true, Steps: []protocol.Step{{Asset: &assets.Asset{Name: "missing", SHA256: "aa"}}}}
	for script, want := range map[string]string{
		`echo '{"failed": "join", "error": "its log"} {"failed": "later"}'; exit 1`: `the step "join" failed: its log`,
		"echo 'out of memory' >&2; exit 2":                                          "status 2): out of memory",
		"exit 0":                                                                    "the agent ended early",
		"echo garbled; cat >/dev/null":                                              "the agent ended early",
		`echo '{"need": "aa"}'; cat >/dev/null`:                                     "missing: no such file",
		`echo '{"note": "interrupt"}'; cat >/dev/null`:                              "context canceled",
	} {
		s.program(t, "agent", script)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		expectError(t, s.dial(t).Run(ctx, plan, folder(s.dir), func(string) { cancel() }), want)
		cancel()
	}
}

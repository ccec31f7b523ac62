//go:build e2e && linux

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// cmdRoster sets $ID, $CP1, $CP2, …, $W1, $W2, … and $BASTION1 from the state of "demo".
func cmdRoster(ts *testscript.TestScript, _ bool, _ []string) {
	var state struct {
		Cluster struct{ ID string }
		Roster  struct{ Machines []struct{ Name, Role string } }
	}
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(".slipway/demo/state.json")), &state))
	ts.Setenv("ID", state.Cluster.ID)
	counts := map[string]int{}
	for _, machine := range state.Roster.Machines {
		prefix := map[string]string{"control-plane": "CP", "worker": "W", "bastion": "BASTION"}[machine.Role]
		counts[prefix]++
		ts.Setenv(fmt.Sprint(prefix, counts[prefix]), machine.Name)
	}
}

// cmdCapture is `capture NAME`. It sets $NAME to the last program's output.
func cmdCapture(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// cmdEventually is exec, repeated until the program succeeds.
func cmdEventually(ts *testscript.TestScript, _ bool, args []string) {
	if err := retry(func() error { return ts.Exec(args[0], args[1:]...) }); err != nil {
		ts.Fatalf("it never succeeded: %v", err)
	}
}

func retry(try func() error) error {
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(500 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// cmdKillAt is `kill-at PATTERN DELAY ARGS...`. It runs slipway, and sends SIGKILL
// to its whole process group so long after a line of its progress has matched.
// It fails if slipway ends first.
func cmdKillAt(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[0])
	delay, err := time.ParseDuration(args[1])
	ts.Check(err)
	cmd := exec.Command(os.Getenv("SLIPWAY_BIN"), args[2:]...)
	cmd.Dir = ts.MkAbs(".")
	for _, name := range []string{"PATH", "HOME", "SLIPWAY_BUNDLE", "SLIPWAY_LOCAL_DIR", "HCLOUD_ENDPOINT", "HCLOUD_TOKEN"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output, err := cmd.StdoutPipe()
	ts.Check(err)
	cmd.Stderr = cmd.Stdout
	ts.Check(cmd.Start())

	var seen strings.Builder
	var timer *time.Timer
	for lines := bufio.NewScanner(output); lines.Scan(); {
		fmt.Fprintln(&seen, lines.Text())
		if timer == nil && pattern.MatchString(lines.Text()) {
			timer = time.AfterFunc(delay, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
		}
	}
	if timer != nil {
		timer.Stop()
	}
	err = cmd.Wait()
	ts.Logf("%s", seen.String())
	if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); !status.Signaled() {
		ts.Fatalf("%s ended before it was killed: %v", filepath.Base(cmd.Path), err)
	}
}

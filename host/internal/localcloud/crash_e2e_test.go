//go:build e2e && linux

package localcloud

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway/slipway/internal/localapi"
)

// clientVariable makes the test binary a client of the cloud in $SLIPWAY_LOCAL_DIR:
// "apply" or "destroy".
const clientVariable = "LOCALCLOUD_TEST_CLIENT"

func runClient() error {
	fmt.Println()
	if os.Getenv(clientVariable) == "destroy" {
		return newClient("").deleteAll()
	}
	return newClient("").apply()
}

// apply makes what is missing and starts what has stopped, as Slipway does.
func (c client) apply() error {
	for _, want := range []struct {
		kind    string
		request localapi.Request
	}{{"networks", networkRequest()}, {"load_balancers", balancerRequest()}, {"machines", machineRequest("a", nil)}} {
		path := want.kind + "/" + want.request.Name
		var found localapi.Resource
		err := c.call("GET", path, nil, &found)
		if err != nil {
			err = c.call("POST", want.kind, want.request, nil)
		} else if !found.Running {
			err = c.call("PATCH", path, localapi.Patch{Running: new(true)}, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f fixture) clientCommand(verb string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe")
	cmd.Env = append(os.Environ(), clientVariable+"="+verb, "SLIPWAY_LOCAL_DIR="+f.dir)
	return cmd
}

// startClient returns once the client, in a process group of its own, is at work.
func (f fixture) startClient(verb string, inherited ...*os.File) *exec.Cmd {
	cmd := f.clientCommand(verb)
	cmd.Stderr, cmd.ExtraFiles = os.Stderr, inherited
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output := must(cmd.StdoutPipe())(f.T)
	f.check(cmd.Start())
	must(output.Read(make([]byte, 1)))(f.T)
	return cmd
}

func (f fixture) expectWorking() {
	f.Helper()
	f.eventually("the machine reaches the gateway and the load balancer", func() bool {
		// With no target, the load balancer accepts and then resets.
		_, err := runOn(f.do("GET", "machines/a", nil), `exec 3</dev/tcp/172.30.0.1/53 && { cat </dev/tcp/172.30.0.2/6443; } 2>&1 | grep reset`, nil)
		return err == nil
	})
}

func TestE2ENoRoot(t *testing.T) {
	cmd := newFixture(t).clientCommand("destroy")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), "again with sudo") {
		t.Errorf("got %v and %q, want a refusal that names sudo", err, output)
	}
}

func TestE2EOutlivesItsCaller(t *testing.T) {
	f := newFixture(t)
	ours, theirs, err := os.Pipe()
	f.check(err)
	defer ours.Close()
	// As descriptor 9, above those that a helper is given.
	cmd := f.startClient("apply", nil, nil, nil, nil, nil, nil, theirs)
	theirs.Close()
	f.check(cmd.Wait())
	if err := unix.Kill(-cmd.Process.Pid, 0); err == nil {
		t.Error("something is left in the caller's process group")
	}
	f.check(ours.SetReadDeadline(time.Now().Add(20 * time.Second)))
	if _, err := io.ReadAll(ours); err != nil {
		t.Errorf("something holds the caller's pipe: %v", err)
	}
	for _, pid := range []int{f.trace(localapi.Machines, "a").Helper.PID, f.initPID("a")} {
		if env := must(os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)))(t); strings.Contains(string(env), clientVariable) {
			t.Errorf("process %d has the caller's environment", pid)
		}
	}
	f.expectWorking()
}

func TestE2EKilledCaller(t *testing.T) {
	f := newFixture(t)
	random := rand.New(rand.NewPCG(1, 2))
	interrupt := func(verb string, within time.Duration) {
		cmd := f.startClient(verb)
		time.Sleep(time.Duration(random.Int64N(int64(within))))
		f.check(unix.Kill(-cmd.Process.Pid, unix.SIGKILL))
		_ = cmd.Wait() // killed, or done already
	}
	f.check(f.apply()) // unpacks the image
	for round := range 12 {
		interrupt("destroy", 120*time.Millisecond)
		f.check(f.deleteAll())
		// A kill after the last record went may leave empty folders.
		for _, left := range f.leftovers() {
			if !strings.HasPrefix(left, "file ") {
				t.Fatalf("round %d left %s", round, left)
			}
		}
		interrupt("apply", 200*time.Millisecond)
		if round%2 == 1 {
			f.check(f.apply())
			f.expectWorking()
		}
	}
}

// After the host reboots, a trace's process IDs belong to others.
func TestE2EStaleTrace(t *testing.T) {
	f := newFixture(t)
	f.check(f.apply())
	bystander := exec.Command("sleep", "600")
	f.check(bystander.Start())
	defer func() { _, _ = bystander.Process.Kill(), bystander.Wait() }()
	self := must(findProcess(bystander.Process.Pid))(t)

	for _, e := range store(f.dir).traced() {
		stale := f.trace(e.kind, e.name)
		f.power(e.String(), false)
		stale.Helper.PID, stale.Init.PID = self.PID, self.PID
		f.check(e.saveTrace(stale))
		if f.do("GET", e.String(), nil).Running {
			t.Errorf("%s is listed as running", e)
		}
	}
	f.check(os.Truncate(filepath.Join(f.dir, "traces", "networks.net"), 0))
	f.check(f.apply())
	f.expectWorking()
	if !self.alive() {
		t.Error("the bystander was killed")
	}
}

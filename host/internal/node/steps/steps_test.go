//go:build unix

package steps

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

func taskStep(task abi.NodeTask) protocol.Step { return protocol.Step{NodeTask: task} }

func TestEachStepChecksBeforeItChanges(t *testing.T) {
	m := newMachine(t)
	plan := planOf(
		fileStep("/etc/app/config", "text"),
		taskStep(abi.NodeTask{Name: "packages", Packages: []string{"kmod"}}),
		taskStep(abi.NodeTask{Name: "kernel", Kernel: &abi.Kernel{Modules: []string{"overlay"}, Sysctls: map[string]string{"net.ipv4.ip_forward": "1"}}}),
		taskStep(abi.NodeTask{Name: "unit", Unit: &abi.Unit{Name: "app.service", Content: "[Unit]"}}),
		taskStep(abi.NodeTask{Name: "unless", Command: &abi.Command{Args: []string{"configure"}, Unless: []string{"probe"}}}),
		taskStep(abi.NodeTask{Name: "once", Command: &abi.Command{Args: []string{"modprobe", "once"}}}),
		named("program", protocol.Step{Asset: m.offer("binary"), Program: "/bin/tool"}),
		named("archive", protocol.Step{Asset: m.offer(tarOf("a", "b")), Archive: &protocol.Archive{Dir: "/opt", Members: []string{"a"}}}),
		named("image", protocol.Step{Asset: m.offer("layers"), Image: true}),
		named("kubeadm", protocol.Step{Kubeadm: &protocol.Kubeadm{Args: []string{"join"}}}),
		named("system", protocol.Step{System: true}),
		named("address", protocol.Step{Address: "127.0.0.1"}),
	)
	if o := m.succeeds(plan); len(o.notes) != len(plan.Steps)-2 {
		t.Errorf("the first run did %q", o.notes)
	}
	for name, want := range map[string]string{
		"etc/app/config": "text", "bin/tool": "binary", "opt/a": "a", "opt/b": "(none)", "etc/systemd/system/app.service": "[Unit]",
		"proc/sys/net/ipv4/ip_forward": "1", "etc/sysctl.d/zy-slipway-kernel.conf": "net.ipv4.ip_forward = 1\n", "etc/modules-load.d/zy-slipway-kernel.conf": "overlay\n",
	} {
		m.expectFile(name, want)
	}
	m.write("calls", "")
	if o := m.succeeds(plan); len(o.notes)+len(o.needs) > 0 {
		t.Errorf("the second run did %+v", o)
	}
	m.expectCalls()

	repairs := func(drift, step string) {
		if o := m.succeeds(plan); !slices.Equal(o.notes, []string{step}) {
			t.Errorf("after a change to %s the run did %q, want only %q", drift, o.notes, step)
		}
	}
	for name, step := range map[string]string{
		"etc/app/config": "/etc/app/config", "installed": "packages", "proc/sys/net/ipv4/ip_forward": "kernel", "active": "unit", "enabled": "unit",
		"etc/systemd/system/app.service": "unit", "configured": "unless", "bin/tool": "program", "imported": "image",
	} {
		m.write(name, "")
		repairs(name, step)
	}
	for name, step := range map[string]string{"etc/app/config": "/etc/app/config", "bin/tool": "program"} {
		check(os.Chmod(m.path(name), 0o600))
		repairs("the mode of "+name, step)
	}
	check(os.Remove(m.path("opt/a")))
	repairs("opt/a", "archive")
}

func TestAUnitRestartsWhenItsInputsChange(t *testing.T) {
	m := newMachine(t)
	plan := func(config string) protocol.Plan {
		return planOf(fileStep("/config", config),
			taskStep(abi.NodeTask{Name: "unit", After: []string{"/config"}, Unit: &abi.Unit{Name: "app.service", Content: "[Unit]"}}),
			taskStep(abi.NodeTask{Name: "once", After: []string{"/config", "unit"}, Command: &abi.Command{Args: []string{"configure", "a b"}}}))
	}
	const enable, reload, restart = "systemctl enable --quiet --no-reload app.service", "systemctl daemon-reload", "systemctl restart app.service"
	m.succeeds(plan("one"))
	m.expectCalls(enable, restart, "configure a b")
	m.succeeds(plan("two"))
	m.expectCalls(enable, reload, restart)

	m.succeeds(planOf(fileStep("/config", "three"))) // as if killed before the restart
	m.succeeds(plan("three"))
	m.expectCalls(enable, reload, restart)

	m.write("config", "drift")
	m.write("hook-systemctl", `[ "$1" != restart ] || exit 1`)
	m.fails(plan("three"), "unit: systemctl restart", "the log of app.service ends:", "the journal's last line")
	m.write("hook-systemctl", "")
	m.succeeds(plan("three"))
	m.expectCalls(enable, reload, restart, enable, reload, restart)
}

func TestKernelSettingsThatWereNotSavedAreTriedAgain(t *testing.T) {
	m := newMachine(t)
	plan := planOf(taskStep(abi.NodeTask{Name: "kernel", Kernel: &abi.Kernel{Sysctls: map[string]string{"net.ipv4.ip_forward": "1"}}}))
	m.write("etc/sysctl.d", "in the way")
	m.fails(plan, "sysctl.d")
	m.fails(plan, "sysctl.d")
}

func TestKubeadmIsResetOnlyAfterAnUnfinishedAttempt(t *testing.T) {
	m := newMachine(t)
	run := &protocol.Kubeadm{Args: []string{"init"}, Settings: "one", Files: []abi.File{{Path: "/ca", Content: "key"}, {Path: "/secret", Content: "x"}}, Discard: []string{"/secret"}}
	plan := planOf(named("kubeadm init", protocol.Step{Kubeadm: run}))
	m.write("hook-kubeadm", "exit 1")
	m.fails(plan, "the log of kubelet.service ends:")
	m.expectCalls("kubeadm init")
	m.expectFile("secret", "(none)")
	m.fails(plan, "undoing an earlier attempt")
	m.expectCalls("kubeadm reset --force")

	m.write("hook-kubeadm", `if [ "$1" = reset ]; then : >ca; else [ -s ca ] && [ -s secret ] || exit 1; fi`)
	m.succeeds(plan)
	m.expectCalls("kubeadm reset --force", "kubeadm init")
	m.expectFile("secret", "(none)")

	run.Args, run.Files[0].Content = []string{"init", "--other"}, "another key"
	m.succeeds(plan)
	run.Settings = "two"
	m.fails(plan, "with other settings")
	m.expectCalls()
	m.expectFile("ca", "key")
}

func TestAFailedJoinIsRepeatedUnlessItReachedEtcd(t *testing.T) {
	plan := planOf(named("kubeadm join", protocol.Step{Kubeadm: &protocol.Kubeadm{Args: []string{"join"}}}))
	failed := func(t *testing.T) *machine {
		m := newMachine(t)
		m.write("hook-kubeadm", "exit 1")
		m.fails(plan, "exit status 1")
		m.expectCalls("kubeadm join")
		return m
	}

	t.Run("worker", func(t *testing.T) {
		worker := failed(t)
		worker.write("hook-kubeadm", `[ "$1" = reset ] || [ -e refused ] || { : >refused; echo 'a Node with name "n" and status "Ready" already exists in the cluster'; exit 1; }`)
		worker.succeeds(plan)
		worker.expectCalls("kubeadm reset --force", "kubeadm join", "kubeadm join")
	})
	t.Run("member", func(t *testing.T) {
		member := failed(t)
		if err := os.MkdirAll(member.path(etcdData), 0o700); err != nil {
			t.Fatal(err)
		}
		member.fails(plan, "could cost etcd its quorum")
		member.expectCalls()
	})
}

// Failure mode: a node fails and nothing says why.
func TestAFailureNamesTheStepAndTheEndOfItsLog(t *testing.T) {
	m := newMachine(t)
	m.write("hook-configure", `i=0; while [ $i -lt 40 ]; do i=$((i+1)); echo "line $i."; done; printf 'no such disk' >&2; exit 3`)
	failure := m.fails(planOf(
		taskStep(abi.NodeTask{Name: "mount the disk", Command: &abi.Command{Args: []string{"configure"}}}),
		fileStep("/dependent", "x", "mount the disk"), fileStep("/independent", "x"),
	), "mount the disk: configure: exit status 3", "line 40.\n    no such disk")
	if log := string(must(os.ReadFile(m.path(protocol.LogPath)))); strings.Contains(failure, "line 1.") || !strings.Contains(log, "mount the disk: line 1.") {
		t.Errorf("the start of the output belongs in the log alone; the error is %q", failure)
	}
	m.expectFile("dependent", "(none)")
	m.expectFile("independent", "x")
}

func TestALateAddressIsAwaited(t *testing.T) {
	t.Cleanup(func() { interfaceAddrs = net.InterfaceAddrs })
	synctest.Test(t, func(t *testing.T) {
		m, boot := newMachine(t), time.Now()
		interfaceAddrs = func() ([]net.Addr, error) {
			if time.Since(boot) < 2*time.Minute {
				return nil, nil
			}
			return []net.Addr{&net.IPNet{IP: net.ParseIP("fd00::5")}}, nil
		}
		m.succeeds(planOf(named("wait", protocol.Step{Address: "FD00:0::5"})))
		if waited := time.Since(boot); waited < 2*time.Minute {
			t.Errorf("waited only %v", waited)
		}
		m.fails(planOf(named("wait", protocol.Step{Address: "10.0.0.6"})), "no interface got the address 10.0.0.6", "the machine has fd00::5")
	})
}

func TestTheSystemIsChecked(t *testing.T) {
	m, plan := newMachine(t), planOf(named("system", protocol.Step{System: true}))
	for release, want := range map[string]string{
		"ID=\"rocky\"\nPRETTY_NAME=\"Rocky Linux 9\"\n":       `runs "Rocky Linux 9"; use an image of Debian 12,`,
		"ID=amzn\nVERSION_ID=2\nPRETTY_NAME='Amazon Linux 2'": `runs "Amazon Linux 2"`,
		"ID=ubuntu\nVERSION_ID=\"20.04\"\n":                   `runs "ubuntu"`,
		"ID=debian\nVERSION_ID=\"11\"\n":                      `runs "debian"`,
		"ID=kali\nID_LIKE=debian\n":                           `runs "kali"`,
	} {
		m.write("etc/os-release", release)
		m.fails(plan, want)
	}
	for _, release := range []string{"ID=debian\nVERSION_ID=\"12\"\n", "ID=debian\n", "ID=ubuntu\nVERSION_ID=\"22.04\"", "ID=\"amzn\"\nVERSION_ID=\"2023\"\n"} {
		m.write("etc/os-release", release)
		m.succeeds(plan)
	}
	check(os.RemoveAll(m.path("run/systemd")))
	m.fails(plan, "does not run systemd")
	check(os.Remove(m.path("etc/os-release")))
	m.fails(plan, "cannot tell the operating system")
}

func TestFaultyStepsRunNothing(t *testing.T) {
	m := newMachine(t)
	m.write("calls", "")
	for want, task := range map[string]abi.NodeTask{
		"exactly one kind":                {Command: &abi.Command{}},
		"must be of exactly one":          {File: &abi.File{Path: "/a"}, Packages: []string{"a"}},
		"is not absolute":                 {File: &abi.File{Path: "a"}},
		"not the name of a package":       {Packages: []string{"--nogpgcheck"}},
		"not the name of a systemd unit":  {Unit: &abi.Unit{Name: "--now"}},
		"not the name of a kernel module": {Kernel: &abi.Kernel{Modules: []string{"-r"}}},
		"is not a kernel setting":         {Kernel: &abi.Kernel{Sysctls: map[string]string{"net.ipv4.ip_forward": "1\nother = 2"}}},
	} {
		task.Name = "faulty"
		m.fails(planOf(taskStep(task)), want, "faulty")
	}
	m.expectCalls()
}

//go:build e2e && linux

package localcloud

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway/slipway/internal/localapi"
	"github.com/slipway/slipway/internal/machine"
)

func (f fixture) initPID(machine string) int {
	f.Helper()
	text := must(os.ReadFile(filepath.Join(f.dir, "machines", machine, "pid")))(f.T)
	return must(strconv.Atoi(strings.TrimSpace(string(text))))(f.T)
}

func TestE2EBoot(t *testing.T) {
	defer unix.Umask(unix.Umask(0o077))
	f := newFixture(t)
	f.do("POST", "networks", networkRequest())
	machines := f.boot(nil, "a", "b", "c")
	a := machines[0]
	for _, m := range machines {
		f.expect(m, "hostname; hostname -i; systemctl is-system-running --wait", fmt.Sprintf("%s\n%s\nrunning", m.Name, m.Address))
		f.run(a, "busybox ping -c1 "+m.Address.String())
	}
	f.expect(a, "stat -c %a / /etc /etc/hosts /etc/resolv.conf /usr/bin/sudo", "755\n755\n644\n644\n4755")
	f.expect(a, "ls /etc/ssh/ssh_host*", "/etc/ssh/ssh_host_ed25519_key")
	f.expect(a, "find /dev -type b; ls /sys/block; tail -n +2 /proc/swaps", "")
	f.expect(a, "findmnt -no FSTYPE /var/lib/containerd | grep -vc overlay", "1")

	// What the kubelet and the agent do. The fixture checks the host afterwards.
	f.expect(a, "sysctl -n kernel.panic vm.overcommit_memory", "10\n1")
	f.expect(a, "test -w /proc/sys/vm/swappiness || echo read-only", "read-only")
	f.run(a, "sysctl -w net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1")

	// Traffic between pods crosses the bridge, although the gateway blocks their range.
	f.run(machines[1], "ip address add 10.96.0.1/32 dev lo")
	f.run(a, "ip route add 10.96.0.1 via "+machines[1].Address.String()+" && exec 3</dev/tcp/10.96.0.1/22")

	data := bytes.Repeat([]byte("0123456789abcdef"), 2<<20)
	if got := must(runOn(a, "sha256sum", data))(t); got != fmt.Sprintf("%x  -", sha256.Sum256(data)) {
		t.Errorf("32 MiB arrived as %s", got)
	}

	f.run(a, "cd /etc/ssh && ssh-keygen -qt ed25519 -N '' -f new && mv new ssh_host_ed25519_key && systemctl try-reload-or-restart ssh.service")
	f.eventually("the new host key is served", func() bool {
		_, err := runOn(a, "true", nil)
		return err != nil && strings.Contains(err.Error(), "host key mismatch")
	})
}

func TestE2EStopAndStart(t *testing.T) {
	testStopAndStart(newFixture(t))
}

func testStopAndStart(f fixture) {
	f.do("POST", "networks", networkRequest())
	m := f.boot(nil, "a")[0]
	f.run(m, "echo root >/kept; echo data >/var/lib/etcd/kept")
	for name, stop := range map[string]func(){
		"the API":       func() { f.power("machines/a", false) },
		"poweroff":      func() { _, _ = runOn(m, "poweroff", nil) },
		"killed PID 1":  func() { f.kill("machines/a", f.initPID("a")) },
		"killed helper": func() { f.kill("machines/a", f.trace(localapi.Machines, "a").Helper.PID) },
	} {
		stop()
		f.eventually("stopped by "+name, func() bool { return !f.do("GET", "machines/a", nil).Running })
		if again := f.power("machines/a", true); !again.Running || again.Address != m.Address || again.Published != m.Published {
			f.Errorf("after %s the machine is %+v, and was %+v", name, again, m)
		}
		f.expect(m, "cat /kept /var/lib/etcd/kept", "root\ndata")
	}

	_, _ = runOn(m, "touch /run/old; reboot", nil) // may cut its own connection
	f.eventually("the machine has rebooted", func() bool {
		_, err := runOn(m, "test ! -e /run/old -a -e /kept", nil)
		return err == nil
	})
	if !f.do("GET", "machines/a", nil).Running {
		f.Error("the machine is listed as stopped after its reboot")
	}
}

// On a version 1 host this shows the layout and systemd's boot, but no
// controllers: those are bound to the other hierarchies.
func TestE2ECgroupV2(t *testing.T) {
	var stat unix.Statfs_t
	if err := unix.Statfs(machine.CgroupRoot, &stat); err != nil {
		t.Fatal(err)
	}
	if stat.Type != unix.CGROUP2_SUPER_MAGIC {
		if err := unix.Mount("cgroup2", machine.CgroupRoot, "cgroup2", 0, ""); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = unix.Unmount(machine.CgroupRoot, unix.MNT_DETACH) })
	}
	f := newFixture(t)
	testStopAndStart(f)
	m := f.do("GET", "machines/a", nil)
	f.expect(m, "stat -fc %T /sys/fs/cgroup; grep ^0:: /proc/1/cgroup; systemctl is-system-running --wait", "cgroup2fs\n0::/init.scope\nrunning")
	offered := strings.Fields(string(must(os.ReadFile(machine.CgroupRoot + "/cgroup.controllers"))(t)))
	offered = slices.DeleteFunc(offered, func(c string) bool { return !slices.Contains([]string{"cpu", "cpuset", "io", "memory", "pids"}, c) })
	f.expect(m, "cat /sys/fs/cgroup/cgroup.controllers", strings.Join(offered, " "))
}

func TestE2ERemovedFolder(t *testing.T) {
	f := newFixture(t)
	f.do("POST", "networks", networkRequest())
	machines := f.boot(nil, "killed", "alive", "frozen")
	f.run(machines[2], `systemd-run -u nap sleep 999
		if cd /sys/fs/cgroup/freezer; then
			mkdir nap && systemctl show -P MainPID nap >nap/cgroup.procs && echo FROZEN >nap/freezer.state
		else systemctl freeze nap; fi`)
	alive := f.trace(localapi.Machines, "alive").Init
	f.kill("machines/killed", f.initPID("killed"))
	for _, m := range machines {
		f.check(os.RemoveAll(filepath.Join(f.dir, "machines", m.Name)))
	}

	var page localapi.Page
	f.check(f.call("GET", "machines", nil, &page))
	if len(page.Items) > 0 || !alive.alive() {
		t.Fatalf("a read listed %v, or swept (PID 1 alive: %t)", page.Items, alive.alive())
	}
	next := f.boot(nil, "next")[0]
	if alive.alive() || next.Address.String() != "172.30.0.3" {
		t.Errorf("the write did not sweep: PID 1 alive: %t, address %s", alive.alive(), next.Address)
	}
	f.expect(next, "hostname", "next")
	// This one is left for the network's deletion to find.
	f.check(os.RemoveAll(filepath.Join(f.dir, "machines", "next")))
}

func TestE2EFailedBoot(t *testing.T) {
	f := newFixture(t)
	f.do("POST", "networks", networkRequest())
	m := f.boot(nil, "a")[0]
	f.run(m, `rm /sbin/init && printf '#!/bin/sh\necho out of luck >/dev/console\n' >/sbin/init && chmod +x /sbin/init`)
	f.power("machines/a", false)
	err := f.call("PATCH", "machines/a", localapi.Patch{Running: new(true)}, nil)
	if err == nil || !strings.Contains(err.Error(), "out of luck") {
		t.Errorf("got %v, want the console's last words", err)
	}
	if f.do("GET", "machines/a", nil).Running {
		t.Error("the machine is listed as running")
	}
}

func TestE2EDirOnOverlay(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"lower", "upper", "work", "top"} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := unix.Mount("overlay", "top", "overlay", 0, "lowerdir=lower,upperdir=upper,workdir=work,volatile"); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Unmount("top", unix.MNT_DETACH) }()
	err := newClient("top/cloud").call("POST", "networks", networkRequest(), nil)
	if err == nil || !strings.Contains(err.Error(), "set SLIPWAY_LOCAL_DIR") || exists("top/cloud") {
		t.Errorf("got %v, want a refusal that makes nothing", err)
	}
}

func TestE2ENoDebootstrap(t *testing.T) {
	t.Setenv("PATH", "")
	if err := unix.Mount("tmpfs", "/usr/sbin", "tmpfs", 0, ""); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Unmount("/usr/sbin", unix.MNT_DETACH) }()
	c := client{New(Options{Dir: t.TempDir(), ImageCache: t.TempDir()})}
	if err := c.call("POST", "machines", machineRequest("a", nil), nil); err == nil || !strings.Contains(err.Error(), "install the package debootstrap") {
		t.Errorf("got %v, want the mend", err)
	}
}

// BenchmarkBoot times three machines at once, from the request until each has
// run a command over SSH.
func BenchmarkBoot(b *testing.B) {
	c := newClient(b.TempDir())
	round := func() time.Duration {
		defer func() { must(0, c.deleteAll())(b) }()
		must(0, c.call("POST", "networks", networkRequest(), nil))(b)
		began, errs := time.Now(), make(chan error, 3)
		for i := range cap(errs) {
			go func() {
				var m localapi.Resource
				err := c.call("POST", "machines", machineRequest(fmt.Sprint("m", i), nil), &m)
				if err == nil {
					_, err = runOn(m, "true", nil)
				}
				errs <- err
			}()
		}
		for range cap(errs) {
			must(0, <-errs)(b)
		}
		return time.Since(began)
	}
	round() // unpacks the image
	var total time.Duration
	for b.Loop() {
		total += round()
	}
	b.ReportMetric(total.Seconds()/float64(b.N), "s-to-ssh")
}

func TestE2EMemoryCap(t *testing.T) {
	f := newFixture(t)
	f.do("POST", "networks", networkRequest())
	request := machineRequest("a", nil)
	request.MemoryGB = 1
	capped, free := f.do("POST", "machines", request), f.boot(nil, "b")[0]
	const hog = "dd if=/dev/zero of=/dev/null count=1 iflag=fullblock bs=%s 2>/dev/null & echo 1000 >/proc/$!/oom_score_adj; wait $! 2>/dev/null; echo $?"
	f.expect(capped, fmt.Sprintf(hog, "500M"), "0")
	f.expect(capped, fmt.Sprintf(hog, "1200M"), "137")
	f.expect(free, fmt.Sprintf(hog, "1200M"), "0")
}

func TestE2EDeleteOne(t *testing.T) {
	f := newFixture(t)
	network := f.do("POST", "networks", networkRequest())
	stays := f.boot(nil, "a")[0]
	traces := func() (all []string) {
		hub := findHub(store(f.dir), network.Name)
		defer release(hub)
		f.check(machine.InNamespace(hub, func() error {
			links, err := net.Interfaces()
			for _, link := range links {
				all = append(all, link.Name)
			}
			return err
		}))
		return slices.Concat(all, must(filepath.Glob(filepath.Join(f.dir, "*", "*")))(t))
	}
	before := traces()
	goes := f.boot(nil, "b")[0]
	was := f.trace(localapi.Machines, "b")
	f.do("DELETE", "machines/b", nil)
	if after := traces(); !slices.Equal(after, before) || was.Helper.alive() || was.Init.alive() || greets(goes.Published) {
		t.Errorf("a process is left, or there is %q where there was %q", after, before)
	}
	for _, group := range was.Cgroups {
		if _, err := os.Stat(group.Path); err == nil {
			t.Errorf("%s is left", group.Path)
		}
	}
	f.expect(stays, "hostname", "a")
	f.expect(stays, "busybox ping -c1 "+f.boot(nil, "c")[0].Address.String()+" >/dev/null && echo reached", "reached")
}

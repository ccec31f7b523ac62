//go:build unix

package steps

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/footprint"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	hostile  = "it's \"x\" $(echo ran) `echo ran` {{.X}} %i \\\nsecond line"
	ownKeys  = "ssh-ed25519 AAAA slipway\nssh-rsa BBBB the-owners-own"
	keysPath = "home/admin/.ssh/authorized_keys"
)

// configured returns a node whose files each hold the text that is their fingerprint.
func configured(settings state.Node) recipe.Node {
	n := recipe.Node{Settings: settings, Texts: state.Texts{}}
	n.SSH.User = "admin"
	for _, file := range settings.Files {
		n.Texts[file.Content] = []byte(file.Content)
	}
	return n
}

func (m *machine) configure(settings state.Node) {
	m.Helper()
	m.succeeds(must(configured(settings).Configure()))
}

// snapshot describes the files that a user would care about.
func (m *machine) snapshot() string {
	var all strings.Builder
	for _, dir := range []string{"etc", "home", "proc", "usr"} {
		_ = filepath.WalkDir(m.path(dir), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				content, _ := os.ReadFile(path)
				fmt.Fprintf(&all, "%s %s %q\n", strings.TrimPrefix(path, m.root), must(entry.Info()).Mode(), strings.TrimSpace(string(content)))
			}
			return err
		})
	}
	return all.String()
}

func usedMachine(t *testing.T, release string) *machine {
	m := newMachine(t)
	m.write("etc/os-release", "ID="+release+"\n")
	m.write(keysPath, ownKeys)
	m.write("etc/theirs.conf", "theirs")
	m.write("etc/dnf/dnf.conf", "[main]\ngpgcheck=1\n[extra]\nname=x\n")
	m.write("proc/sys/vm/swappiness", "60\n")
	check(os.Chmod(m.path("etc/theirs.conf"), 0o660))
	check(os.Symlink("theirs.conf", m.path("etc/link.conf")))
	return m
}

func TestSettingsAreMadeOnceAndTakenBack(t *testing.T) {
	m := usedMachine(t, "debian")
	before := m.snapshot()
	unit := state.File{Path: "/etc/systemd/system/app.service", Content: "[Service]"}
	settings := state.Node{
		SSHKeys: []string{"ssh-ed25519 CCCC ann", "ssh-ed25519 DDDD bob"}, TrustedCAs: []string{"a CA"}, Packages: []string{"htop"},
		Files: []state.File{
			{Path: "/etc/theirs.conf", Content: hostile, Mode: 0o600}, {Path: "/etc/link.conf", Content: "\xff\x00binary"}, {Path: "/etc/new/empty"}, unit,
		},
		Sysctls: map[string]string{"vm.swappiness": "1"}, Units: []state.Unit{{Name: "app.service", Files: []state.File{unit}}},
		Commands: [][]string{{"configure", "one"}, {"configure", "two"}},
	}
	m.configure(settings)
	m.expectCalls("update-ca-certificates --fresh", "apt-get update --quiet",
		"apt-get install --yes --quiet --no-install-recommends --no-upgrade --option=APT::Cmd::Pattern-Only=true --option=DPkg::Lock::Timeout=60 --option=DPkg::Options::=--force-confold -- htop",
		"systemctl enable --quiet --no-reload app.service", "systemctl daemon-reload", "systemctl restart app.service", "configure one", "configure two")
	m.expectFile("etc/theirs.conf", hostile)
	m.expectFile("etc/link.conf", "\xff\x00binary")
	m.expectFile("etc/new/empty", "")
	m.expectFile("proc/sys/vm/swappiness", "1")
	m.configure(settings)
	m.expectCalls()

	// What is new is done, whatever its place, and nothing else is done again.
	settings.Commands = slices.Insert(settings.Commands, 1, []string{"configure", "between"})
	settings.Files, settings.SSHKeys = settings.Files[1:], settings.SSHKeys[1:]
	m.configure(settings)
	m.expectCalls("configure between")
	m.expectFile("etc/theirs.conf", "theirs")
	m.expectFile(keysPath, ownKeys+"\n"+blockStart+"\nssh-ed25519 DDDD bob\n"+blockEnd+"\n")

	settings.Files[2].Content = "[Service]\nNice=1"
	m.configure(settings)
	m.expectCalls("systemctl enable --quiet --no-reload app.service", "systemctl daemon-reload", "systemctl restart app.service")

	m.succeeds(recipe.Strip())
	m.expectCalls("systemctl stop --quiet app.service", "systemctl disable --quiet app.service", "update-ca-certificates --fresh", "systemctl daemon-reload")
	if after := m.snapshot(); after != before {
		t.Errorf("the machine had:\n%s\nand has:\n%s", before, after)
	}
	m.configure(state.Node{Commands: settings.Commands[:1]})
	m.expectCalls("configure one")
}

func TestAUnitThatRanBeforeKeepsRunningWhenItIsDropped(t *testing.T) {
	m := newMachine(t)
	m.write("active", "y")
	m.write("enabled", "y")
	dropIn := []state.File{{Path: "/etc/systemd/system/ssh.service.d/nice.conf", Content: "[Service]"}}
	m.configure(state.Node{Files: dropIn, Units: []state.Unit{{Name: "ssh.service", Files: dropIn}}})
	m.write("calls", "")
	m.configure(state.Node{})
	m.expectCalls("systemctl daemon-reload", "systemctl try-restart ssh.service")
}

// Whatever came before, and wherever it failed, a machine ends as a new one would.
func TestSettingsLeaveNoHistory(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	some := func(all ...string) []string {
		return slices.DeleteFunc(all, func(string) bool { return random.IntN(2) == 0 })
	}
	choose := func() recipe.Node {
		settings := state.Node{SSHKeys: some("key a", "key b"), TrustedCAs: some("CA a", "CA b"), Sysctls: map[string]string{}}
		for _, path := range some("/etc/theirs.conf", "/etc/link.conf", "/etc/ours.conf") {
			settings.Files = append(settings.Files, state.File{Path: path, Content: state.Fingerprint(fmt.Sprint(random.IntN(2)))})
		}
		for _, value := range some("1", "2") {
			settings.Sysctls["vm.swappiness"] = value
		}
		n := configured(settings)
		n.Proxy.URL, n.Proxy.NoProxy = []string{"", "http://a.test", "http://b.test"}[random.IntN(3)], some("mirror.test", ".corp.test")
		return n
	}
	for _, release := range []string{"debian", "amzn"} {
		for range 5 {
			used, last := usedMachine(t, release), must(choose().Configure())
			for range 3 {
				plan := must(choose().Configure())
				plan.Steps = plan.Steps[:1+random.IntN(len(plan.Steps))]
				used.succeeds(plan)
			}
			used.succeeds(last)
			fresh := usedMachine(t, release)
			if fresh.succeeds(last); used.snapshot() != fresh.snapshot() {
				t.Errorf("a used machine has:\n%s\nand a new one:\n%s", used.snapshot(), fresh.snapshot())
			}
		}
	}
}

func TestTheProxyIsStoredForThePackageManager(t *testing.T) {
	n := recipe.Node{Proxy: state.Proxy{URL: "http://proxy.test:3128", NoProxy: []string{"mirror.test", ".corp.test", "192.0.2.0/24"}}}
	t.Run("dnf", func(t *testing.T) {
		m := usedMachine(t, "amzn")
		m.succeeds(must(n.Configure()))
		m.expectFile("etc/dnf/dnf.conf", "[main]\n"+blockStart+"\nproxy=http://proxy.test:3128\n"+blockEnd+"\ngpgcheck=1\n[extra]\nname=x\n")
	})
	t.Run("apt", func(t *testing.T) {
		m := usedMachine(t, "debian")
		m.succeeds(must(n.Configure()))
		got := string(must(os.ReadFile(m.path("etc/apt/apt.conf.d/90slipway-proxy"))))
		if !strings.Contains(got, `Acquire::https::Proxy "http://proxy.test:3128";`) || !strings.Contains(got, `Acquire::http::Proxy::mirror.test "DIRECT";`) || strings.Contains(got, "corp") {
			t.Errorf("got:\n%s", got)
		}
	})
}

func TestACommandGetsItsTextUnchangedAndCannotPrintASecret(t *testing.T) {
	m := newMachine(t)
	check(os.Symlink(shell, m.path("fakes/sh")))
	const secret = "canary-in-a-file"
	plan := must(configured(state.Node{
		Files: []state.File{{Path: "/etc/token", Content: secret + "\n", Secret: true}},
		Commands: [][]string{
			{"sh", "-c", `printf %s "$1" >"$ROOT/said"`, "sh", hostile},
			{"sh", "-ec", `read -r token <"$ROOT/etc/token"; echo "refused $token"; exit 3`},
			{"configure", "never"},
		},
	}).Configure())
	failure := m.fails(plan, `run "read -r token`, "exit status 3", "refused [redacted]")
	if log := string(must(os.ReadFile(m.path(protocol.LogPath)))); strings.Contains(log+failure, secret) {
		t.Errorf("the secret is in:\n%s\n%s", log, failure)
	}
	m.expectFile("said", hostile)
	m.expectFile("calls", "(none)")
}

func TestAFileNeverTakesAFoldersPlace(t *testing.T) {
	m := usedMachine(t, "debian")
	m.fails(must(configured(state.Node{Files: []state.File{{Path: "/etc/dnf"}}}).Configure()), "/etc/dnf is a folder")
	m.configure(state.Node{})
}

func TestAResetSparesTheUsersFiles(t *testing.T) {
	remove := must(exec.LookPath("rm"))
	m := newMachine(t)
	m.write(kubeadmStarted, "")
	m.write("etc/kubernetes/manifests/vip.yaml", "a pod")
	m.write("hook-kubeadm", `[ "$1" != reset ] || `+remove+` -r etc/kubernetes`)
	m.succeeds(planOf(protocol.Step{NodeTask: abi.NodeTask{Name: "init"}, Kubeadm: &protocol.Kubeadm{Args: []string{"init"}, Spare: []string{"/etc/kubernetes/manifests/vip.yaml"}}}))
	m.expectCalls("kubeadm reset --force", "kubeadm init")
	m.expectFile("etc/kubernetes/manifests/vip.yaml", "a pod")
}

func TestABrokenMarkCostsNoOtherKey(t *testing.T) {
	const text = blockStart + "\nslipway's key\n" + blockStart + "\nold\n" + blockEnd + "\nadded later\n"
	if got, want := withBlock(text, "", nil), blockStart+"\nslipway's key\nadded later\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func forwarding() protocol.Plan {
	return planOf(protocol.Step{NodeTask: abi.NodeTask{Name: "kernel", Kernel: &abi.Kernel{Sysctls: map[string]string{"net.ipv4.ip_forward": "1"}}}})
}

func TestDroppingASysctlLeavesTheNodeForwarding(t *testing.T) {
	for _, name := range []string{"net.ipv4.ip_forward", "net.ipv4.conf.all.forwarding"} {
		m := newMachine(t)
		// The kernel has one setting under both names.
		m.write("proc/sys/net/ipv4/conf/all/.keep", "")
		check(os.Symlink("../../ip_forward", m.path("proc/sys/net/ipv4/conf/all/forwarding")))
		m.configure(state.Node{Sysctls: map[string]string{name: "1"}})
		m.succeeds(forwarding())
		m.configure(state.Node{})
		m.expectFile("proc/sys/net/ipv4/ip_forward", "1")
	}
}

func TestAtBootTheSystemsSysctlsComeFirstAndTheUsersLast(t *testing.T) {
	m := usedMachine(t, "debian")
	// A hardened server switches forwarding off here.
	m.write("etc/sysctl.d/99-sysctl.conf", "theirs\n")
	m.succeeds(forwarding())
	m.configure(state.Node{Sysctls: map[string]string{"vm.swappiness": "1"}})
	var read string
	for _, file := range must(filepath.Glob(m.path("etc/sysctl.d/*.conf"))) {
		read += string(must(os.ReadFile(file)))
	}
	if read != "theirs\nnet.ipv4.ip_forward = 1\nvm.swappiness = 1\n" {
		t.Errorf("systemd would read:\n%s", read)
	}

	m.succeeds(recipe.Strip())
	for _, pattern := range footprint.Patterns {
		for _, file := range must(filepath.Glob(m.path(pattern))) {
			check(os.Remove(file))
		}
	}
	if left := m.snapshot(); strings.Contains(left, "slipway-") {
		t.Errorf("a reset would leave:\n%s", left)
	}
}

func TestSystemdRereadsTheServiceThatATimerStarts(t *testing.T) {
	m := newMachine(t)
	timer := state.File{Path: "/etc/systemd/system/job.timer", Content: "[Timer]"}
	settings := state.Node{
		Files: []state.File{{Path: "/etc/systemd/system/job.service", Content: "[Service]"}, timer},
		Units: []state.Unit{{Name: "job.timer", Files: []state.File{timer}}},
	}
	m.configure(settings)
	m.write("calls", "")
	settings.Files[0].Content = "[Service]\nNice=1"
	m.configure(settings)
	m.expectCalls("systemctl daemon-reload")
}

func TestAUnitsJournalCannotShowASecret(t *testing.T) {
	m := newMachine(t)
	m.write("hook-systemctl", `[ "$1" != restart ] || exit 1`)
	const secret = "the journal's last line"
	failure := m.fails(must(configured(state.Node{
		Files: []state.File{{Path: "/etc/token", Content: secret, Secret: true}}, Units: []state.Unit{{Name: "app.service"}},
	}).Configure()), "the log of app.service ends:", "[redacted]")
	if log := string(must(os.ReadFile(m.path(protocol.LogPath)))); strings.Contains(log+failure, secret) {
		t.Errorf("the secret is in:\n%s\n%s", log, failure)
	}
}

func TestTheLoginsUmaskHasNoSay(t *testing.T) {
	m := newMachine(t)
	defer syscall.Umask(syscall.Umask(0o077))
	m.configure(state.Node{Files: []state.File{{Path: "/etc/app/config"}}})
	if mode := must(os.Stat(m.path("etc/app"))).Mode().Perm(); mode != 0o755 {
		t.Errorf("a file that all may read is in a folder with the mode %o", mode)
	}
}

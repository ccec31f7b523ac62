//go:build unix

package steps

import (
	"os"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/pki"
)

func TestABastionIsSetUpOnce(t *testing.T) {
	m := newMachine(t)
	plan := recipe.Node{Role: abi.RoleBastion, BootstrapResponse: abi.BootstrapResponse{
		Before: []abi.NodeTask{{Name: "forward", Kernel: &abi.Kernel{Modules: []string{"nf_nat"}, Sysctls: map[string]string{"net.ipv4.ip_forward": "1"}}}},
		After:  []abi.NodeTask{{Name: "masquerade", Command: &abi.Command{Args: []string{"configure", "nat"}, Unless: []string{"probe"}}}},
	}}.Bastion()
	m.succeeds(plan)
	m.expectCalls("modprobe nf_nat", "configure nat")
	m.expectFile("proc/sys/net/ipv4/ip_forward", "1")
	m.succeeds(plan)
	m.expectCalls()
}

func TestTheHostKeyIsSwappedWhateverSSHDIsCalled(t *testing.T) {
	const remove, reload = "rm -f /etc/ssh/ssh_host_ed25519_key.pub", "systemctl try-reload-or-restart "
	for unit, calls := range map[string][]string{
		"ssh.service":  {remove, reload + "ssh.service"},
		"sshd.service": {remove, reload + "ssh.service", reload + "sshd.service"},
		"none":         nil,
	} {
		t.Run(unit, func(t *testing.T) {
			m, plan := newMachine(t), recipe.SwapHostKey(pki.Key{Private: "private", Public: "public"})
			check(os.Symlink(shell, m.path("fakes/sh")))
			m.write("hook-systemctl", `[ "$2" = `+unit+` ] || { echo "Unit $2 not found."; exit 5; }`)
			if calls == nil {
				m.fails(plan, "reload sshd", "Unit ssh.service not found", "Unit sshd.service not found")
				return
			}
			m.succeeds(plan)
			m.expectCalls(calls...)
			m.expectFile("etc/ssh/ssh_host_ed25519_key", "private")
		})
	}
}

package recipe

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	claimSettings = "take back what is no longer set"
	trustCAs      = "trust the CAs"
)

// Strip takes back all that [node], [proxy] and [registries] have changed outside
// Slipway's own folders. It works from the machine's record, and so needs no state.
func Strip() protocol.Plan {
	return protocol.Plan{Steps: []protocol.Step{{NodeTask: task(claimSettings), Claim: true}}}
}

// Configure brings [node] and the proxy's login in line on a machine that is set up. It
// downloads none of a node's programs, and restarts none.
func (n Node) Configure() (protocol.Plan, error) {
	files, rest, err := n.settings()
	steps := n.access()
	return n.planOf(slices.Concat(steps, chain(lastOf(steps), slices.Concat(files, rest)...))), err
}

// planOf is for a plan that may run the user's commands.
func (n Node) planOf(steps []protocol.Step) protocol.Plan {
	plan := protocol.Plan{Steps: steps, Env: n.Environment()}
	hide := func(text state.Fingerprint) {
		if text != "" {
			plan.Secrets = append(plan.Secrets, string(n.Texts[text]))
		}
	}
	hide(n.Proxy.Login.Password)
	for _, registry := range n.Registries {
		hide(registry.Login.Password)
	}
	for _, file := range n.Settings.Files {
		if file.Secret {
			hide(file.Content)
		}
	}
	return plan
}

// chain has steps run one at a time, once the step of that name is done.
func chain(first string, steps ...protocol.Step) []protocol.Step {
	for i := range steps {
		steps[i].Follows, first = append(steps[i].Follows, first), steps[i].Name
	}
	return steps
}

func lastOf(steps []protocol.Step) string { return steps[len(steps)-1].Name }

func revocable(steps ...protocol.Step) []protocol.Step {
	for i := range steps {
		steps[i].Revocable = true
	}
	return steps
}

// access is the start of every plan that has a revocable step. It opens the ways in to the
// machine and out of it, and needs no network for that.
func (n Node) access() []protocol.Step {
	var steps []protocol.Step
	if len(n.Settings.SSHKeys) > 0 {
		steps = append(steps, protocol.Step{NodeTask: task("authorise the SSH keys"), Keys: &protocol.Keys{User: n.SSH.User, Lines: n.Settings.SSHKeys}})
	}
	if len(n.Settings.TrustedCAs) > 0 {
		steps = append(steps, protocol.Step{NodeTask: task(trustCAs), Trust: n.Settings.TrustedCAs})
	}
	steps = revocable(slices.Concat(steps, n.proxySteps())...)
	return append([]protocol.Step{{NodeTask: task(checkSystem), System: true}}, chain(checkSystem, append(Strip().Steps, steps...)...)...)
}

// trusting names the step, if there is one, after which a program must restart: Go reads the system's CAs once.
func (n Node) trusting() []string {
	if len(n.Settings.TrustedCAs) == 0 {
		return nil
	}
	return []string{trustCAs}
}

func (n Node) writeStep(path string, file state.File) protocol.Step {
	step := fileStep("write "+path, abi.File{Path: path, Mode: file.Mode})
	step.Data = n.Texts[file.Content]
	return step
}

func writers(files []state.File) (steps []string) {
	for _, file := range files {
		steps = append(steps, "write "+file.Path)
	}
	return steps
}

// settings returns the steps for files, which may tell the package manager where to look, and those for all that follows.
func (n Node) settings() (files, rest []protocol.Step, err error) {
	want := n.Settings
	for _, file := range want.Files {
		files = append(files, n.writeStep(file.Path, file))
	}
	if files, err = n.withRegistryFiles(files); err != nil {
		return nil, nil, err
	}
	if hasUnwatchedUnitFile(want) {
		rest = append(rest, always("reload systemd", "systemctl", "daemon-reload"))
	}
	if len(want.Packages) > 0 {
		rest = append(rest, protocol.Step{NodeTask: abi.NodeTask{Name: "install the packages of [node]", Packages: want.Packages}})
	}
	if len(want.Sysctls) > 0 {
		kernel, err := n.userKernel()
		if err != nil {
			return nil, nil, err
		}
		rest = append(rest, protocol.Step{NodeTask: abi.NodeTask{Name: "set the sysctls", Kernel: kernel}})
	}
	for _, unit := range want.Units {
		rest = append(rest, protocol.Step{NodeTask: abi.NodeTask{Name: "start " + unit.Name, After: writers(unit.Files), Unit: &abi.Unit{Name: unit.Name}}})
	}
	for _, args := range want.Commands {
		rest = append(rest, protocol.Step{NodeTask: abi.NodeTask{Name: "run " + CommandName(args), Command: &abi.Command{Args: args}}})
	}
	return revocable(files...), revocable(rest...), nil
}

// hasUnwatchedUnitFile reports whether a unit's file can change with no restart, which would
// have had systemd read it. The service that a timer starts is such a one.
func hasUnwatchedUnitFile(want state.Node) bool {
	watched := slices.Concat(want.KubeletFiles, want.ContainerdFiles)
	for _, unit := range want.Units {
		watched = append(watched, unit.Files...)
	}
	return slices.ContainsFunc(want.Files, func(file state.File) bool {
		return strings.HasPrefix(file.Path, "/etc/systemd/system/") && !slices.ContainsFunc(watched, func(other state.File) bool { return other.Path == file.Path })
	})
}

func (n Node) userKernel() (*abi.Kernel, error) {
	kernel := &abi.Kernel{Sysctls: n.Settings.Sysctls}
	for _, name := range slices.Sorted(maps.Keys(kernel.Sysctls)) {
		if n.SharedKernel && !strings.HasPrefix(name, "net.") {
			return nil, fmt.Errorf("the machine is a container, so the sysctl %s is its host's; set it there, and take it out of [node]", name)
		}
		// Nothing else loads it until kube-proxy runs.
		if !n.SharedKernel && strings.Contains(name, ".nf_conntrack_") {
			kernel.Modules = []string{"nf_conntrack"}
		}
	}
	return kernel, nil
}

// CommandName is short, and is no other command's.
func CommandName(args []string) string {
	const most = 60
	text := strings.Join(args, " ")
	isScript := len(args) == 3 && args[0] == "sh" && args[1] == "-ec"
	if isScript {
		text = args[2]
	}
	if isScript && len(text) <= most {
		return strconv.Quote(text)
	}
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "..."
	}
	sum := sha256.Sum256([]byte(strings.Join(args, "\x00")))
	return fmt.Sprintf("%q (%x)", text, sum[:4])
}

package provision

import (
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/state"
)

// With the components of [kubeadm], these are the parts that an update can change.
const (
	versionPart    = "kubernetes"
	proxyPart      = "proxy"
	loginPart      = "proxy login"
	namesPart      = "names"
	registriesPart = "registries"
	trustPart      = "trusted CAs"
	// These two are the files of [node] that the program reads.
	kubeletFilesPart    = "kubelet's files"
	containerdFilesPart = "containerd's files"
	// entryPart starts the name of each other entry of [node], which goes on in words for the user.
	entryPart = "node: "
)

// partKeys says where the cluster file has each setting.
var partKeys = map[string]string{
	proxyPart: "[proxy]", loginPart: "the proxy's login", namesPart: "api.extra_names", registriesPart: "[registries]", trustPart: "node.trusted_cas",
	kubeletFilesPart: "a file that the kubelet reads", containerdFilesPart: "a file that containerd reads",
	state.Etcd: "[kubeadm.etcd]", state.APIServer: "[kubeadm.api_server]", state.ControllerManager: "[kubeadm.controller_manager]",
	state.Scheduler: "[kubeadm.scheduler]", state.Kubelet: "[kubeadm.kubelet]", state.KubeProxy: "[kubeadm.kube_proxy]",
}

// machineSummary digests all the settings of a machine.
func machineSummary(s *state.State, settings state.Proven, m abi.Machine) state.MachineSetup {
	setup := summary(s, settings, componentsOf(m.Role)...)
	add := func(is bool, part, digest string) {
		if is {
			setup.Parts[part] = digest
		}
	}
	node := s.Setup.Nodes[m.Pool]
	if m.Role == abi.RoleBastion {
		setup.Kubernetes = ""
	} else {
		add(len(s.Setup.Registries) > 0, registriesPart, digest(s.Setup.Registries))
	}
	add(s.Setup.Proxy.Login != state.Login{}, loginPart, digest(s.Setup.Proxy.Login))
	add(len(node.TrustedCAs) > 0, trustPart, digest(node.TrustedCAs))
	add(len(node.KubeletFiles) > 0, kubeletFilesPart, digest(node.KubeletFiles))
	add(len(node.ContainerdFiles) > 0, containerdFilesPart, digest(node.ContainerdFiles))
	for _, line := range node.SSHKeys {
		setup.Parts[entryPart+"the SSH key "+keyName(line)] += digest(line)
	}
	for _, name := range node.Packages {
		setup.Parts[entryPart+"the package "+name] = "set"
	}
	for _, file := range node.Files {
		setup.Parts[entryPart+"the file "+file.Path] = digest(file)
	}
	for name, value := range node.Sysctls {
		setup.Parts[entryPart+"the sysctl "+name] = digest(value)
	}
	for _, unit := range node.Units {
		setup.Parts[entryPart+"the unit "+unit.Name] = digest(unit)
	}
	for _, args := range node.Commands {
		setup.Parts[entryPart+"the command "+recipe.CommandName(args)] = "set"
	}
	return setup
}

// keyName is what `ssh-keygen -l` shows of a key.
func keyName(line string) string {
	key, comment, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return digest(line)
	}
	return strings.TrimSpace(ssh.FingerprintSHA256(key) + " " + comment)
}

func reason(have, want state.MachineSetup) string {
	have.Changing = nil
	var clauses, keys, added, changed, dropped []string
	for _, part := range pending(have, want) {
		switch entry, isEntry := strings.CutPrefix(part, entryPart); {
		case part == versionPart:
			clauses = append(clauses, "Kubernetes goes from "+have.Kubernetes+" to "+want.Kubernetes)
		case !isEntry:
			keys = append(keys, partKeys[part])
		case have.Parts[part] == "":
			added = append(added, entry)
		case want.Parts[part] == "":
			dropped = append(dropped, entry)
		default:
			changed = append(changed, entry)
		}
	}
	if len(keys) > 0 {
		clauses = append(clauses, strings.Join(keys, ", ")+" changed")
	}
	var entries []string
	for verb, list := range map[string][]string{"adds ": added, "changes ": changed, "drops ": dropped} {
		if len(list) > 0 {
			entries = append(entries, verb+strings.Join(list, ", "))
		}
	}
	if slices.Sort(entries); len(entries) > 0 {
		clauses = append(clauses, "[node] "+strings.Join(entries, "; "))
	}
	if len(clauses) == 0 {
		return "an earlier update did not finish"
	}
	return strings.Join(clauses, ", and ")
}

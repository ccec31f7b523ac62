package recipe

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/state"
)

// StaticPods are the control plane's components, in the order in which they are changed.
var StaticPods = []string{state.Etcd, state.APIServer, state.ControllerManager, state.Scheduler}

// podArgs are Slipway's flags for a static pod, with the user's over them.
func (n Node) podArgs(component string, own ...argument) []argument {
	user := n.Tuning[component].Args
	args := slices.DeleteFunc(own, func(a argument) bool { _, set := user[a.Name]; return set })
	for _, name := range slices.Sorted(maps.Keys(user)) {
		// The kubelet expands $(NAME) in a container's command.
		args = append(args, argument{name, strings.ReplaceAll(user[name], "$", "$$")})
	}
	return args
}

// kubeletFlags is the user's flags, as the end of a unit's ExecStart. kubeadm's
// own file of flags could not hold a value that has a space.
func (n Node) kubeletFlags() string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "$", "$$")
	args := n.Tuning[state.Kubelet].Args
	var flags strings.Builder
	for _, name := range slices.Sorted(maps.Keys(args)) {
		flags.WriteString(` "--` + name + "=" + escape.Replace(args[name]) + `"`)
	}
	return flags.String()
}

// patchFiles are applied by kubeadm in the order of their names. It passes over an
// empty one, which is how a patch is taken back.
func (n Node) patchFiles() []abi.File {
	files := []abi.File{
		{Path: patchesPath + "/corednsdeployment+strategic.json", Content: coreDNSPatch},
		{Path: patchesPath + "/kubeletconfiguration+merge.json", Content: resolverPatch},
		{Path: patchesPath + "/kubeletconfiguration1+merge.json", Content: n.Tuning[state.Kubelet].Patch, Mode: 0o600},
	}
	if n.isControlPlane() {
		files = append(files, abi.File{Path: patchesPath + "/kube-scheduler+strategic.json", Content: schedulerPatch})
		for _, component := range StaticPods {
			files = append(files,
				abi.File{Path: patchesPath + "/" + component + "0+strategic.json", Content: n.mountsPatch(component)},
				abi.File{Path: patchesPath + "/" + component + "1+strategic.json", Content: n.Tuning[component].Patch, Mode: 0o600})
		}
	}
	return files
}

// mergePatch applies a JSON merge patch (RFC 7386).
func mergePatch(target, patch json.RawMessage) json.RawMessage {
	var changes, members map[string]json.RawMessage
	if json.Unmarshal(patch, &changes) != nil {
		return patch
	}
	if json.Unmarshal(target, &members) != nil || members == nil {
		members = map[string]json.RawMessage{}
	}
	for name, change := range changes {
		if string(change) == "null" {
			delete(members, name)
		} else {
			members[name] = mergePatch(members[name], change)
		}
	}
	return json.RawMessage(document(members))
}

// kubeProxyDocument has the user's patch in it, since kubeadm applies none to kube-proxy.
func (n Node) kubeProxyDocument() string {
	config := document(n.kubeProxyConfiguration())
	if patch := n.Tuning[state.KubeProxy].Patch; patch != "" {
		return string(mergePatch(json.RawMessage(config), json.RawMessage(patch)))
	}
	return config
}

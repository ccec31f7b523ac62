package recipe

import (
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/state"
)

// These plans change a node that has joined. Each can be run again from its start.

const (
	// updatePath is like the configuration of `kubeadm init`, whose phases read it.
	updatePath = "/etc/slipway/update.yaml"
	stagePath  = "/var/lib/slipway/stage"
	// The others are done by the plans here. kubeadm's own way of changing the static
	// pods waits for the kubelet to report them, takes a pod that keeps crashing for
	// a success, and undoes a failure by copying old files over etcd's.
	skippedPhases = "--skip-phases=preflight,control-plane,addon"
)

// always is a command that runs each time that its plan does.
func always(name string, args ...string) protocol.Step {
	return protocol.Step{NodeTask: abi.NodeTask{Name: name, Command: &abi.Command{Args: args, Unless: []string{"false"}}}}
}

func initPhase(name, phase string, flags ...string) protocol.Step {
	return always(name, slices.Concat([]string{"kubeadm", "init", "phase"}, strings.Fields(phase), flags, []string{"--config", updatePath})...)
}

// inTurn makes a plan whose steps run one after another.
func (n Node) inTurn(steps ...protocol.Step) protocol.Plan {
	for i := 1; i < len(steps); i++ {
		steps[i].After = append(steps[i].After, steps[i-1].Name)
	}
	return protocol.Plan{Steps: steps, Env: n.Environment()}
}

func (n Node) updateFile() abi.File {
	return abi.File{Path: updatePath, Content: n.initDocuments(n.clusterConfiguration(n.Endpoint), nil), Mode: 0o600}
}

// Stage writes the node's settings and a control plane's manifests, and pulls the images
// of an upgrade. It comes after [Node.Prepare], and changes nothing that runs.
func (n Node) Stage(upgrade bool) protocol.Plan {
	var steps []protocol.Step
	for _, file := range n.patchFiles() {
		steps = append(steps, fileStep("write "+file.Path, file))
	}
	if !n.isControlPlane() {
		return n.inTurn(steps...)
	}
	steps = append(append(steps, n.copySteps()...),
		fileStep("write kubeadm's configuration", n.updateFile()),
		always("clear the stage", "rm", "-rf", stagePath),
		always("make the stage", "mkdir", "-m", "700", stagePath),
		initPhase("write etcd's manifest", "etcd local", "--dry-run"),
		initPhase("write the control plane's manifests", "control-plane all", "--dry-run"),
	)
	if upgrade && !n.Offline {
		steps = append(steps, always("pull the images", "kubeadm", "config", "images", "pull", "--config", updatePath))
	}
	plan := n.inTurn(steps...)
	plan.Env = append(plan.Env, "KUBEADM_INIT_DRYRUN_DIR="+stagePath)
	return plan
}

// SwapPods puts staged manifests to work, one at a time. upgrade says that they are
// of a new version.
func (n Node) SwapPods(components []string, upgrade bool) protocol.Plan {
	health := map[string]string{
		state.Etcd:              "http://127.0.0.1:2381/health",
		state.APIServer:         "https://" + APIAddress(n.NodeIP) + "/readyz",
		state.ControllerManager: "https://127.0.0.1:10257/healthz",
		state.Scheduler:         "https://127.0.0.1:10259/healthz",
	}
	var steps []protocol.Step
	for _, name := range components {
		swap := &protocol.Swap{Name: name, From: stagePath + "/" + name + ".yaml", Health: health[name]}
		if name == state.Etcd {
			// An API server without its etcd keeps its clients and answers none. The kubelets
			// among them would miss their heartbeats, and all their pods would count as unready.
			swap.Migrates, swap.Dependent = upgrade, state.APIServer
		}
		steps = append(steps, protocol.Step{NodeTask: task("restart " + name), Swap: swap})
	}
	if slices.Contains(components, state.Etcd) {
		steps = append(steps, protocol.Step{NodeTask: task("wait for the API server"), Probe: &protocol.Probe{URL: health[state.APIServer], Unit: "kubelet.service"}})
	}
	return n.inTurn(append(steps, n.dropOldCopies())...)
}

// Rename gives the API server a certificate for the cluster's present names. The
// server takes it up by itself.
func (n Node) Rename() protocol.Plan {
	// kubeadm makes only a certificate that is missing, so it is shown a folder without one.
	cluster := n.clusterConfiguration(n.Endpoint)
	cluster.CertificatesDir = stagePath
	const path = stagePath + "/names.yaml"
	return n.inTurn(
		fileStep("list the API server's names", abi.File{Path: path, Content: n.initDocuments(cluster, nil), Mode: 0o600}),
		always("show kubeadm the authority", "ln", "-sf", pkiDir+"ca.crt", pkiDir+"ca.key", stagePath),
		always("issue the API server's certificate", "kubeadm", "init", "phase", "certs", "apiserver", "--config", path),
		always("install the API server's certificate", "mv", "-f", stagePath+"/apiserver.key", stagePath+"/apiserver.crt", pkiDir),
	)
}

// Publish puts the staged configuration where `kubeadm join` and `kubeadm upgrade` read it.
func (n Node) Publish() protocol.Plan {
	return n.inTurn(initPhase("publish kubeadm's configuration", "upload-config all"))
}

// UpdateKubelet has kubeadm write the kubelet's configuration and make what other
// changes its version calls for, and then restarts the kubelet. If that does not
// come up, the machine gets its old one back.
func (n Node) UpdateKubelet(upgrade bool) protocol.Plan {
	verb := []string{"node"}
	if upgrade && n.isControlPlane() {
		verb = []string{"apply", "v" + n.Cluster.Kubernetes, "--yes"}
	}
	configure := always("kubeadm upgrade", slices.Concat([]string{"kubeadm", "upgrade"}, verb, []string{skippedPhases, "--patches", patchesPath})...)
	plan := n.inTurn(
		configure,
		always("install kubelet", "sh", "-ec", `cp "$1" "$2.new"; sync "$2.new"; mv -f "$2.new" "$2"`, "sh", nextKubeletPath, kubeletPath),
		unitStep("kubelet", n.kubeletUnit(), configure.Name),
		protocol.Step{NodeTask: task("wait for the kubelet"), Probe: &protocol.Probe{URL: "http://127.0.0.1:10248/healthz", Unit: "kubelet.service"}},
	)
	plan.Undo = &protocol.Undo{
		Unit:  "kubelet.service",
		Files: []string{kubeletPath, "/etc/systemd/system/kubelet.service", "/var/lib/kubelet/config.yaml", "/var/lib/kubelet/kubeadm-flags.env"},
	}
	return plan
}

// Addons says what [Node.UpdateAddons] is to do.
type Addons struct {
	// Revision tells kube-proxy's settings from any others.
	Revision string
	// DNS says that CoreDNS is upgraded too, and AwaitDNS that its pods have somewhere to run.
	DNS, AwaitDNS bool
	Patience      time.Duration
}

// UpdateAddons rolls kube-proxy and CoreDNS out, from a control plane.
func (n Node) UpdateAddons(addons Addons) protocol.Plan {
	kubectl := func(name string, args ...string) protocol.Step {
		return always(name, append([]string{"kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "--namespace=kube-system"}, args...)...)
	}
	await := func(name, object string) protocol.Step {
		return kubectl("wait for "+name, "rollout", "status", object, "--timeout="+addons.Patience.String())
	}
	// kube-proxy reads its file once. It has no probe, so the pause is what keeps
	// one that crashes from going on to the other nodes.
	restart := `{"spec": {"minReadySeconds": 3, "template": {"metadata": {"annotations": {"slipway/revision": ` + strings.TrimSpace(document(addons.Revision)) + `}}}}}`
	steps := []protocol.Step{
		fileStep("write kubeadm's configuration", n.updateFile()),
		initPhase("update kube-proxy", "addon kube-proxy"),
		kubectl("restart kube-proxy", "patch", "daemonset/kube-proxy", "--patch", restart),
	}
	if addons.DNS {
		steps = append(steps, initPhase("update CoreDNS", "addon coredns"))
	}
	steps = append(steps, await("kube-proxy", "daemonset/kube-proxy"))
	if addons.DNS && addons.AwaitDNS {
		steps = append(steps, await("CoreDNS", "deployment/coredns"))
	}
	return n.inTurn(steps...)
}

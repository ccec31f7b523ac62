package recipe

import (
	"cmp"
	"slices"

	"github.com/BurntSushi/toml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

const (
	checkSystem = "check the system"
	kubeletPath = "/usr/local/bin/kubelet"
	// nextKubeletPath keeps a new kubelet until the control plane is ready for it.
	nextKubeletPath = "/var/lib/slipway/kubelet"
)

// Programs lists the assets that a node of this role needs.
func Programs(role abi.Role) []string {
	names := []string{"containerd", "runc", "kubelet", "kubeadm", "cni-plugins"}
	if role == abi.RoleControlPlane {
		names = append(names, "kubectl")
	}
	return names
}

// controlPlaneImages are of no use to a worker.
var controlPlaneImages = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// PauseImage is the image that holds each pod's namespaces. A bundle's wins.
func (n Node) PauseImage(images []assets.Asset) string {
	for _, image := range images {
		if image.Name == "pause" {
			return image.Image
		}
	}
	tag := map[string]string{"1.33": "3.10", "1.34": "3.10.1", "1.35": "3.10.1"}[n.minor()]
	return cmp.Or(n.ImageRegistry, "registry.k8s.io") + "/pause:" + cmp.Or(tag, "3.10.2")
}

// Prepare installs all that kubeadm needs. It depends on no other machine.
func (n Node) Prepare(programs map[string]assets.Asset, images []assets.Asset) (protocol.Plan, error) {
	config, err := n.containerdConfig(n.PauseImage(images))
	if err != nil {
		return protocol.Plan{}, err
	}
	files, settings, err := n.settings()
	if err != nil {
		return protocol.Plan{}, err
	}
	// The plugin's steps come before any download: they may mount a disk or set up the network.
	steps, ready := n.begin()
	system := slices.Concat(files, []protocol.Step{
		{NodeTask: abi.NodeTask{Name: "install packages", Packages: []string{"ca-certificates", "iproute2", "iptables", "kmod", "libseccomp2"}}},
		{NodeTask: abi.NodeTask{Name: "set up the kernel", Kernel: n.kernel()}},
	}, settings)
	system[0].Follows = ready
	chain(system[0].Name, system[1:]...)
	// So may the user's. Without any, the downloads need not wait for packages.
	if len(files)+len(settings)+len(n.Settings.TrustedCAs) > 0 {
		ready = []string{lastOf(system)}
	}
	whenReady := func(step protocol.Step) protocol.Step {
		step.Follows = ready
		return step
	}
	install := func(name string, step protocol.Step) protocol.Step {
		step.NodeTask, step.Asset = task("install "+name), new(programs[name])
		return whenReady(step)
	}
	for _, step := range n.copySteps() {
		steps = append(steps, whenReady(step))
	}
	steps = append(append(steps, system...),
		whenReady(protocol.Step{NodeTask: task("wait for the address " + n.NodeIP), Address: n.NodeIP}),
		install("containerd", protocol.Step{Archive: &protocol.Archive{Dir: "/usr/local", Members: []string{"bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr"}}}),
		whenReady(fileStep("configure containerd", abi.File{Path: "/etc/containerd/config.toml", Content: config, Mode: 0o600})),
		whenReady(n.proxyStep()),
		unitStep("containerd", containerdUnit, slices.Concat([]string{"install containerd", "configure containerd", setProxy}, n.trusting(), writers(n.Settings.ContainerdFiles))...),
	)
	imported := map[string]bool{}
	for _, image := range images {
		// A bundle lists an image again if an add-on uses it too.
		if !imported[image.Image] && (n.isControlPlane() || !slices.Contains(controlPlaneImages, image.Name)) {
			imported[image.Image] = true
			steps = append(steps, protocol.Step{NodeTask: task("import "+image.Image, "start containerd"), Asset: &image, Image: true})
		}
	}
	steps = append(steps,
		install("runc", protocol.Step{Program: "/usr/local/sbin/runc"}),
		install("kubeadm", protocol.Step{Program: "/usr/local/bin/kubeadm"}),
		install("cni-plugins", protocol.Step{Archive: &protocol.Archive{Dir: "/opt/cni/bin"}}),
	)
	if n.InPlace {
		steps = append(steps, install("kubelet", protocol.Step{Program: nextKubeletPath}))
	} else {
		steps = append(steps, install("kubelet", protocol.Step{Program: kubeletPath}), unitStep("kubelet", n.kubeletUnit(), "install kubelet"))
	}
	if n.isControlPlane() {
		steps = append(steps, install("kubectl", protocol.Step{Program: "/usr/local/bin/kubectl"}))
	}
	plan := n.planOf(steps)
	plan.FetchAfter = ready
	return plan, nil
}

// begin returns a machine's first steps, and the names of those after which it can reach the outside.
func (n Node) begin() (steps []protocol.Step, ready []string) {
	steps = n.access()
	before, ready := pluginSteps("plugin: ", n.Before, checkSystem)
	for i := range before {
		before[i].Follows = []string{lastOf(steps)}
	}
	return append(steps, before...), append(ready, lastOf(steps))
}

// Bastion sets up a machine that is no node: it gets the SSH keys, the CAs, the proxy and the plugin's steps.
func (n Node) Bastion() protocol.Plan {
	steps, ready := n.begin()
	after, _ := pluginSteps("plugin, last: ", n.After)
	for i := range after {
		after[i].Follows = ready
	}
	return n.planOf(append(steps, after...))
}

func (n Node) kernel() *abi.Kernel {
	// Both settings belong to the network namespace, so a container may have them too.
	kernel := &abi.Kernel{Sysctls: map[string]string{"net.ipv4.ip_forward": "1", "net.bridge.bridge-nf-call-iptables": "1"}}
	if !n.SharedKernel {
		kernel.Modules = []string{"overlay", "br_netfilter"}
		if cni := n.Cluster.Network.CNI; cni != kube.CNINone && (cni != kube.CNIRoutes || n.Tunnel) {
			kernel.Modules = append(kernel.Modules, "vxlan")
		}
	}
	return kernel
}

func (n Node) containerdConfig(pause string) (string, error) {
	type table = map[string]any
	plugins := table{
		"io.containerd.cri.v1.images": table{"pinned_images": table{"sandbox": pause}, "registry": n.registryConfig()},
		"io.containerd.cri.v1.runtime": table{
			// A container may lack the capability that lowering an OOM score takes,
			// and must not load AppArmor profiles into its host's kernel.
			"restrict_oom_score_adj": n.SharedKernel,
			"disable_apparmor":       n.SharedKernel,
			"containerd":             table{"runtimes": table{"runc": table{"options": table{"SystemdCgroup": n.cgroupDriver() == "systemd"}}}},
		},
	}
	if n.Volatile {
		// Otherwise each container that ends flushes the host's whole file system, and etcd waits for that.
		plugins["io.containerd.snapshotter.v1.overlayfs"] = table{"mount_options": []string{"volatile"}}
	}
	config, err := toml.Marshal(table{"version": 3, "plugins": plugins})
	return string(config), err
}

const containerdUnit = `[Unit]
Description=Container runtime
After=network.target

[Service]
Type=notify
EnvironmentFile=-` + proxyPath + `
ExecStart=/usr/local/bin/containerd
Restart=always
RestartSec=2
# Containers keep running while containerd restarts, in cgroups of their own.
KillMode=process
Delegate=yes
TasksMax=infinity
OOMScoreAdjust=-999

[Install]
WantedBy=multi-user.target
`

// resolverPath leads to the machine's DNS servers. systemd-resolved's stub is on
// loopback, where CoreDNS would find only itself.
const resolverPath = "/run/slipway-resolv.conf"

func (n Node) kubeletUnit() string {
	return `[Unit]
Description=Kubernetes node
After=containerd.service network-online.target
Wants=containerd.service network-online.target
# kubeadm writes this file, and then starts the kubelet.
ConditionPathExists=/var/lib/kubelet/config.yaml
StartLimitIntervalSec=0

[Service]
# Without this folder a worker's kubelet logs an error every second.
ExecStartPre=/bin/mkdir -p /etc/kubernetes/manifests
ExecStartPre=/bin/ln -sf /etc/resolv.conf ` + resolverPath + `
ExecStartPre=/bin/sh -c 'if grep -qs "^nameserver 127.0.0.53" /etc/resolv.conf; then ln -sf /run/systemd/resolve/resolv.conf ` + resolverPath + `; fi'
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-` + proxyPath + `
ExecStart=` + kubeletPath + ` --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS` + n.kubeletFlags() + `
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
`
}

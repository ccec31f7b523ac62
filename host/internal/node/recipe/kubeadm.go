package recipe

import (
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	configPath    = "/etc/slipway/kubeadm.yaml"
	discoveryPath = "/etc/slipway/discovery.conf"
	patchesPath   = "/etc/slipway/patches"
	schedulerPath = "/etc/slipway/scheduler.json"
)

// Init starts a new cluster on the node. kubeadm insists on making a token, which
// nothing uses, so it is given one that expires at once and that the caller can delete.
func (n Node) Init(keys *pki.PKI, endpoint abi.EndpointResponse, token string) (protocol.Plan, error) {
	files, err1 := n.controlPlaneFiles(keys, APIAddress(n.NodeIP))
	superAdmin, err2 := n.superAdminFile(keys)
	if err := errors.Join(err1, err2); err != nil {
		return protocol.Plan{}, err
	}
	files = append(files, superAdmin)
	cluster := n.clusterConfiguration(endpoint)
	config := n.initDocuments(cluster, []bootstrapToken{{token, "1s"}})
	settings := document(cluster) + document(n.Tuning) + document(n.Environment())
	return n.kubeadm(endpoint, config, protocol.Kubeadm{Args: []string{"init", "--skip-token-print"}, Files: files, Settings: settings}), nil
}

func (n Node) initDocuments(cluster clusterConfiguration, tokens []bootstrapToken) string {
	return strings.Join([]string{
		document(initConfiguration{
			typeMeta:         typeMeta{kubeadmVersion, "InitConfiguration"},
			BootstrapTokens:  tokens,
			LocalAPIEndpoint: apiEndpoint{n.NodeIP, apiPort},
			NodeRegistration: n.registration(),
			Patches:          patches{patchesPath},
		}),
		document(cluster),
		document(n.kubeletConfiguration()),
		n.kubeProxyDocument(),
	}, "---\n")
}

// Join adds the node to the cluster through the API server at via.
//
// The node is issued its kubelet's first certificate now, and has no token. So
// nothing can expire while a machine boots, no secret lets another machine in,
// and the join does not wait for the controller manager. The kubelet swaps the
// certificate at once for one whose key never left the node.
func (n Node) Join(keys *pki.PKI, endpoint abi.EndpointResponse, via string) (protocol.Plan, error) {
	discovery, err := n.kubeconfig(keys, via, pki.Client{Name: "system:node:" + n.NodeName, Group: "system:nodes"}, joinLifetime)
	if err != nil {
		return protocol.Plan{}, err
	}
	files := []abi.File{{Path: discoveryPath, Content: discovery, Mode: 0o600}}
	config := joinConfiguration{
		typeMeta:         typeMeta{kubeadmVersion, "JoinConfiguration"},
		NodeRegistration: n.registration(),
		Patches:          patches{patchesPath},
	}
	// A balancer may take minutes to find the control plane healthy. kubeadm allows five.
	config.Timeouts.Discovery = "10m"
	config.Discovery.File.KubeConfigPath = discoveryPath
	var last []protocol.Step
	var publish []string
	if n.isControlPlane() {
		config.ControlPlane = &joinControlPlane{apiEndpoint{n.NodeIP, apiPort}}
		more, err1 := n.controlPlaneFiles(keys, via)
		own, err2 := n.adminFile(keys, APIAddress(n.NodeIP))
		if err := errors.Join(err1, err2); err != nil {
			return protocol.Plan{}, err
		}
		files, last = append(files, more...), append(last, fileStep("turn to its own API server", own, "kubeadm join"))
		if n.Unpublished {
			// A control plane takes its version and its flags from the ConfigMap.
			n.Endpoint = endpoint
			files, publish = append(files, n.updateFile()), n.Publish().Steps[0].Command.Args
		}
	}
	plan := n.kubeadm(endpoint, document(config), protocol.Kubeadm{Args: []string{"join"}, Files: files, Seed: publish})
	plan.Steps = append(plan.Steps, last...)
	return plan, nil
}

// APIAddress is the host:port of a control-plane node's own API server.
func APIAddress(nodeIP string) string { return net.JoinHostPort(nodeIP, strconv.Itoa(apiPort)) }

// CoreDNS is found ready by a probe that kubeadm runs only every ten seconds.
const coreDNSPatch = `{"spec": {"template": {"spec": {"containers": [{"name": "coredns", "readinessProbe": {"periodSeconds": 1, "failureThreshold": 10}}]}}}}
`

// kubeadm would give every node the choice that suited the first.
const resolverPatch = `{"resolvConf": "` + resolverPath + `"}
`

// A scheduler that fills its caches before the API server lets it backs off for seconds.
const schedulerConfig = `{
  "apiVersion": "kubescheduler.config.k8s.io/v1",
  "kind": "KubeSchedulerConfiguration",
  "clientConnection": {"kubeconfig": "/etc/kubernetes/scheduler.conf"},
  "delayCacheUntilActive": true
}
`

// Its /readyz then fails for as long as another scheduler leads, since that waits for the caches.
const schedulerPatch = `{"spec": {"containers": [{"name": "kube-scheduler", "readinessProbe": {"httpGet": {"path": "/healthz"}}}]}}
`

func (n Node) kubeadm(endpoint abi.EndpointResponse, config string, run protocol.Kubeadm) protocol.Plan {
	name := "kubeadm " + run.Args[0]
	run.Args = append(run.Args, "--config", configPath)
	run.Files = slices.Concat(run.Files, []abi.File{{Path: configPath, Content: config, Mode: 0o600}}, n.patchFiles())
	if n.isControlPlane() {
		run.Files = append(run.Files, abi.File{Path: schedulerPath, Content: schedulerConfig})
	}
	for _, file := range n.Settings.Files {
		if strings.HasPrefix(file.Path, "/etc/kubernetes/") || strings.HasPrefix(file.Path, "/var/lib/kubelet/") {
			run.Spare = append(run.Spare, file.Path)
		}
	}
	run.Discard = []string{discoveryPath}
	step := protocol.Step{NodeTask: task(name), Kubeadm: &run}
	var shortcut []protocol.Step
	if run.Args[0] == "join" {
		// Until its own API server runs, the balancer is the better way.
		shortcut = n.shortcut(endpoint, name)
	} else if shortcut = n.shortcut(endpoint); shortcut != nil {
		step.After = []string{startShortcut}
	}
	var proxy []protocol.Step
	if n.Endpoint = endpoint; n.Proxy.URL != "" {
		// The machine may have been prepared before the endpoint was known.
		proxy = []protocol.Step{n.proxyStep(), unitStep("containerd", containerdUnit, setProxy)}
		step.After = append(step.After, proxy[1].Name)
	}
	after, _ := pluginSteps("plugin, last: ", n.After, name)
	return protocol.Plan{Steps: slices.Concat([]protocol.Step{step}, proxy, shortcut, n.podNetwork(endpoint), after), Env: n.Environment()}
}

func (n Node) registration() nodeRegistration {
	// kubeadm would leave the name out if it is the host's, which cloud-init or DHCP may change.
	args := map[string]string{"node-ip": n.NodeIP, "hostname-override": n.NodeName}
	if n.ProviderID != "" {
		args["provider-id"] = n.ProviderID
	}
	if n.Cluster.CCM != "" {
		args["cloud-provider"] = "external"
	}
	maps.Copy(args, n.KubeletArgs)
	r := nodeRegistration{Name: n.NodeName, CRISocket: "unix:///run/containerd/containerd.sock", Taints: append([]state.Taint{}, n.Taints...)}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		r.KubeletExtraArgs = append(r.KubeletExtraArgs, argument{name, args[name]})
	}
	if n.Offline {
		r.ImagePullPolicy = "Never"
	}
	if n.SharedKernel {
		// A container has no /boot in which to find the kernel's configuration,
		// and no say in how many processors its host has.
		r.IgnorePreflightErrors = []string{"SystemVerification", "NumCPU"}
	}
	if slices.ContainsFunc(n.Settings.Files, func(file state.File) bool { return strings.HasPrefix(file.Path, "/etc/kubernetes/manifests/") }) {
		r.IgnorePreflightErrors = append(r.IgnorePreflightErrors, "DirAvailable--etc-kubernetes-manifests")
	}
	return r
}

func (n Node) clusterConfiguration(endpoint abi.EndpointResponse) clusterConfiguration {
	names := slices.Concat(endpoint.Names, n.Cluster.API.ExtraNames, []string{"localhost", "127.0.0.1"})
	if host, _, err := net.SplitHostPort(endpoint.External); err == nil {
		names = append(names, host)
	}
	if n.Cluster.API.Name != "" {
		names = append(names, n.Cluster.API.Name)
	}
	slices.Sort(names)
	network := n.Cluster.Network
	// By default a component that found the API server not yet up waits 2 to 4 s.
	eagerElection := argument{"leader-elect-retry-period", "500ms"}
	var dns image
	if n.ImageRegistry != "" {
		// kubeadm would drop this folder, which a mirror of its registry keeps.
		dns.ImageRepository = n.ImageRegistry + "/coredns"
	}
	config := clusterConfiguration{
		DNS:                  dns,
		typeMeta:             typeMeta{kubeadmVersion, "ClusterConfiguration"},
		ClusterName:          n.Cluster.Name,
		KubernetesVersion:    "v" + n.Cluster.Kubernetes,
		ControlPlaneEndpoint: endpoint.Internal,
		ImageRepository:      n.ImageRegistry,
		EncryptionAlgorithm:  "ECDSA-P256",
		Networking:           networking{strings.Join(network.Pods, ","), strings.Join(network.Services, ","), network.Domain},
		APIServer: apiServer{
			CertSANs: slices.Compact(names),
			// Left to wait for its watches to end, it would hold up each restart until it was killed.
			ExtraArgs: n.podArgs(state.APIServer, argument{"encryption-provider-config", encryptionPath}, argument{"shutdown-watch-termination-grace-period", "2s"}),
		},
		// At the default rate, making its controllers' accounts takes it seconds.
		ControllerManager: component{ExtraArgs: n.podArgs(state.ControllerManager,
			eagerElection, argument{"kube-api-qps", "100"}, argument{"kube-api-burst", "200"}, argument{"cluster-signing-cert-file", signerPath})},
		Scheduler: component{
			ExtraArgs:    n.podArgs(state.Scheduler, eagerElection, argument{"config", schedulerPath}),
			ExtraVolumes: []volume{{Name: "config", HostPath: schedulerPath, MountPath: schedulerPath, PathType: "File", ReadOnly: true}},
		},
	}
	config.Etcd.Local.ExtraArgs = n.podArgs(state.Etcd)
	return config
}

func (n Node) kubeletConfiguration() kubeletConfiguration {
	// Pods get no swap either way, so a machine that has some need not be refused.
	config := kubeletConfiguration{typeMeta: typeMeta{"kubelet.config.k8s.io/v1beta1", "KubeletConfiguration"}, CgroupDriver: n.cgroupDriver(), FailSwapOn: false}
	if n.SharedKernel {
		// The cgroups and the disk are the host's. Evicting pods would free nothing.
		config.FailCgroupV1 = new(false)
		config.ImageGCHighThresholdPercent = 100
		config.EvictionHard = map[string]string{"nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"}
	}
	return config
}

func (n Node) kubeProxyConfiguration() kubeProxyConfiguration {
	config := kubeProxyConfiguration{typeMeta: typeMeta{"kubeproxy.config.k8s.io/v1alpha1", "KubeProxyConfiguration"}, Mode: "nftables"}
	if n.SharedKernel {
		config.Conntrack.MaxPerCore = new(0) // the table's size is the host's setting
	}
	return config
}

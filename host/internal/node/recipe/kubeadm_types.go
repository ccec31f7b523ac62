package recipe

import "github.com/slipway/slipway/host/internal/state"

// These are the parts of kubeadm's configuration that Slipway sets. Its own
// types live in a module that cannot be imported.

const kubeadmVersion = "kubeadm.k8s.io/v1beta4"

type typeMeta struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

type initConfiguration struct {
	typeMeta
	BootstrapTokens  []bootstrapToken `json:"bootstrapTokens,omitempty"`
	LocalAPIEndpoint apiEndpoint      `json:"localAPIEndpoint"`
	NodeRegistration nodeRegistration `json:"nodeRegistration"`
	Patches          patches          `json:"patches"`
}

type joinConfiguration struct {
	typeMeta
	Discovery struct {
		File struct {
			KubeConfigPath string `json:"kubeConfigPath"`
		} `json:"file"`
	} `json:"discovery"`
	ControlPlane     *joinControlPlane `json:"controlPlane,omitempty"`
	NodeRegistration nodeRegistration  `json:"nodeRegistration"`
	Patches          patches           `json:"patches"`
	Timeouts         struct {
		Discovery string `json:"discovery"`
	} `json:"timeouts"`
}

type joinControlPlane struct {
	LocalAPIEndpoint apiEndpoint `json:"localAPIEndpoint"`
}

type bootstrapToken struct {
	Token string `json:"token"`
	TTL   string `json:"ttl"`
}

type apiEndpoint struct {
	AdvertiseAddress string `json:"advertiseAddress"`
	BindPort         int    `json:"bindPort"`
}

type nodeRegistration struct {
	Name      string `json:"name"`
	CRISocket string `json:"criSocket"`
	// Taints must not be null, which would bring kubeadm's default.
	Taints                []state.Taint `json:"taints"`
	KubeletExtraArgs      []argument    `json:"kubeletExtraArgs"`
	ImagePullPolicy       string        `json:"imagePullPolicy,omitempty"`
	IgnorePreflightErrors []string      `json:"ignorePreflightErrors,omitempty"`
}

type patches struct {
	Directory string `json:"directory"`
}

type argument struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type clusterConfiguration struct {
	typeMeta
	ClusterName          string `json:"clusterName"`
	KubernetesVersion    string `json:"kubernetesVersion"`
	ControlPlaneEndpoint string `json:"controlPlaneEndpoint"`
	ImageRepository      string `json:"imageRepository,omitempty"`
	CertificatesDir      string `json:"certificatesDir,omitempty"`
	Etcd                 struct {
		Local component `json:"local"`
	} `json:"etcd"`
	DNS                 image      `json:"dns"`
	EncryptionAlgorithm string     `json:"encryptionAlgorithm"`
	Networking          networking `json:"networking"`
	APIServer           apiServer  `json:"apiServer"`
	ControllerManager   component  `json:"controllerManager"`
	Scheduler           component  `json:"scheduler"`
}

type image struct {
	ImageRepository string `json:"imageRepository,omitempty"`
}

type component struct {
	ExtraArgs    []argument `json:"extraArgs,omitempty"`
	ExtraVolumes []volume   `json:"extraVolumes,omitempty"`
}

type volume struct {
	Name      string `json:"name"`
	HostPath  string `json:"hostPath"`
	MountPath string `json:"mountPath"`
	PathType  string `json:"pathType"`
	ReadOnly  bool   `json:"readOnly"`
}

type networking struct {
	PodSubnet     string `json:"podSubnet"`
	ServiceSubnet string `json:"serviceSubnet"`
	DNSDomain     string `json:"dnsDomain"`
}

type apiServer struct {
	CertSANs  []string   `json:"certSANs"`
	ExtraArgs []argument `json:"extraArgs"`
}

type kubeletConfiguration struct {
	typeMeta
	CgroupDriver string `json:"cgroupDriver"`
	FailSwapOn   bool   `json:"failSwapOn"`
	// Null leaves each of these to the kubelet.
	FailCgroupV1                *bool             `json:"failCgroupV1,omitempty"`
	ImageGCHighThresholdPercent int               `json:"imageGCHighThresholdPercent,omitempty"`
	EvictionHard                map[string]string `json:"evictionHard,omitempty"`
}

type kubeProxyConfiguration struct {
	typeMeta
	Mode      string `json:"mode"`
	Conntrack struct {
		MaxPerCore *int `json:"maxPerCore,omitempty"`
	} `json:"conntrack"`
}

type encryptionConfiguration struct {
	typeMeta
	Resources []encryptedResources `json:"resources"`
}

type encryptedResources struct {
	Resources []string             `json:"resources"`
	Providers []encryptionProvider `json:"providers"`
}

type encryptionProvider struct {
	Secretbox struct {
		Keys []encryptionKey `json:"keys"`
	} `json:"secretbox"`
}

type encryptionKey struct {
	Name   string `json:"name"`
	Secret string `json:"secret"`
}

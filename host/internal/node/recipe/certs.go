package recipe

import (
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/kubevip"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/pki"
)

const (
	kubernetesDir = "/etc/kubernetes/"
	// signerPath holds the one CA that signs. During a rotation ca.crt holds two,
	// with which the controller manager would not start.
	signerPath = pkiDir + "ca-signer.crt"
	// KubeletCertificate is a link to the kubelet's client certificate and its key.
	KubeletCertificate = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	issuedToKubelet    = "/var/lib/kubelet/pki/kubelet-client-slipway.pem"
)

// Leaf is a file on a node that holds a certificate.
type Leaf struct {
	Path   string
	Issuer pki.Keyset
	// Optional says that only some nodes of the role have it.
	Optional bool
	// client is set for a kubeconfig.
	client pki.Client
}

// Leaves lists the certificates that the cluster's CAs sign for a node of this role.
func Leaves(role abi.Role, keys *pki.PKI) []Leaf {
	kubelet := Leaf{Path: KubeletCertificate, Issuer: keys.Kubernetes}
	if role != abi.RoleControlPlane {
		return []Leaf{kubelet}
	}
	kubeconfig := func(name, user, group string) Leaf {
		return Leaf{Path: kubernetesDir + name + ".conf", Issuer: keys.Kubernetes, Optional: name == "super-admin", client: pki.Client{Name: user, Group: group}}
	}
	return []Leaf{
		{Path: pkiDir + "apiserver.crt", Issuer: keys.Kubernetes},
		{Path: pkiDir + "apiserver-kubelet-client.crt", Issuer: keys.Kubernetes},
		{Path: pkiDir + "apiserver-etcd-client.crt", Issuer: keys.Etcd},
		{Path: pkiDir + "etcd/server.crt", Issuer: keys.Etcd},
		{Path: pkiDir + "etcd/peer.crt", Issuer: keys.Etcd},
		{Path: pkiDir + "etcd/healthcheck-client.crt", Issuer: keys.Etcd},
		{Path: pkiDir + "front-proxy-client.crt", Issuer: keys.FrontProxy},
		kubeconfig("admin", "kubernetes-admin", kube.AdminGroup),
		kubeconfig("super-admin", "kubernetes-super-admin", "system:masters"),
		kubeconfig("controller-manager", "system:kube-controller-manager", ""),
		kubeconfig("scheduler", "system:kube-scheduler", ""),
		kubelet,
	}
}

// authorityFiles are a control plane's CAs. kubeadm signs with the first of a bundle.
func authorityFiles(keys *pki.PKI) []abi.File {
	files := []abi.File{{Path: signerPath, Content: keys.Kubernetes.PrimaryKey().Public}}
	add := func(name string, set pki.Keyset) {
		files = append(files,
			abi.File{Path: pkiDir + name + ".crt", Content: set.Trusted()},
			abi.File{Path: pkiDir + name + ".key", Content: set.PrimaryKey().Private, Mode: 0o600})
	}
	add("ca", keys.Kubernetes)
	add("etcd/ca", keys.Etcd)
	add("front-proxy-ca", keys.FrontProxy)
	return files
}

// Renewal says what [Node.Renew] starts from.
type Renewal struct {
	Keys     *pki.PKI
	Endpoint abi.EndpointResponse
	// Found is what the node has of its [Leaves], by path.
	Found map[string]*x509.Certificate
	// RestartEtcd is for a change of the CAs. etcd reads those once, but its own
	// certificates for each new connection.
	RestartEtcd bool
}

// Renew gives the node the CAs and all new certificates, and restarts what uses them.
// It leaves kubeadm out, which would ask the API server for its settings, leave the
// kubelet's certificate as it is, and keep only one CA in each kubeconfig.
func (n Node) Renew(r Renewal) (protocol.Plan, error) {
	files := []abi.File{{Path: pkiDir + "ca.crt", Content: r.Keys.Kubernetes.Trusted()}}
	server := r.Endpoint.Internal
	var containers []string
	if n.isControlPlane() {
		files, server = authorityFiles(r.Keys), APIAddress(n.NodeIP)
		containers = []string{"kube-controller-manager", "kube-scheduler", "kube-apiserver", kubevip.Name}
		if r.RestartEtcd {
			containers = append(containers, "etcd")
		}
	}
	for _, leaf := range Leaves(n.Role, r.Keys) {
		old, exists := r.Found[leaf.Path]
		if leaf.Optional && !exists {
			continue
		}
		more, err := n.renewLeaf(r.Keys, leaf, old, server)
		if err != nil {
			return protocol.Plan{}, fmt.Errorf("renewing %s: %w", leaf.Path, err)
		}
		files = append(files, more...)
	}
	var plan protocol.Plan
	restart := task("restart with the new certificates")
	for _, file := range files {
		step := fileStep("write "+file.Path, file)
		plan.Steps, restart.After = append(plan.Steps, step), append(restart.After, step.Name)
	}
	// With a test that always fails, it runs however often it has before.
	restart.Command = &abi.Command{Args: append([]string{"sh", "-ec", restartScript, "sh", n.NodeName}, containers...), Unless: []string{"false"}}
	plan.Steps = append(plan.Steps, protocol.Step{NodeTask: restart})
	return plan, nil
}

// renewLeaf copies from the old certificate only on a control plane, which could sign
// anything for itself. A worker has no say in who it is.
func (n Node) renewLeaf(keys *pki.PKI, leaf Leaf, old *x509.Certificate, server string) ([]abi.File, error) {
	switch {
	case leaf.Path == KubeletCertificate:
		return n.kubeletFiles(keys, server)
	case leaf.client.Name != "":
		config, err := n.kubeconfig(keys, server, leaf.client, adminLifetime)
		return []abi.File{{Path: leaf.Path, Content: config, Mode: 0o600}}, err
	case old == nil:
		return nil, errors.New("it is missing or damaged, so its names are not known; put it back, or use `slipway replace` on the machine")
	}
	key, err := leaf.Issuer.Reissue(old, time.Now(), adminLifetime)
	return []abi.File{
		{Path: leaf.Path, Content: key.Public},
		{Path: strings.TrimSuffix(leaf.Path, ".crt") + ".key", Content: key.Private, Mode: 0o600},
	}, err
}

// kubeletFiles keep the certificate out of the kubeconfig, since the kubelet renews it.
func (n Node) kubeletFiles(keys *pki.PKI, server string) ([]abi.File, error) {
	user := "system:node:" + n.NodeName
	key, err1 := keys.Kubernetes.Issue(pki.Client{Name: user, Group: "system:nodes"}, time.Now(), adminLifetime)
	config, err2 := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{n.Cluster.Name: {Server: "https://" + server, CertificateAuthorityData: []byte(keys.Kubernetes.Trusted())}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {ClientCertificate: KubeletCertificate, ClientKey: KubeletCertificate}},
		Contexts:       map[string]*clientcmdapi.Context{user: {Cluster: n.Cluster.Name, AuthInfo: user}},
		CurrentContext: user,
	})
	return []abi.File{
		{Path: issuedToKubelet, Content: key.Public + key.Private, Mode: 0o600},
		{Path: kubernetesDir + "kubelet.conf", Content: string(config), Mode: 0o600},
	}, errors.Join(err1, err2)
}

// restartScript is given the node's name, and then static pods to restart. It ends them
// while the kubelet is stopped, so the new kubelet has no back-off to sit out. An API
// server would wait a minute for its watches, and so is killed after five seconds.
const restartScript = `
node=$1
shift
trap 'systemctl start kubelet.service' EXIT
systemctl stop kubelet.service
ln -sfn ` + issuedToKubelet + ` ` + KubeletCertificate + `
runs() { ctr --namespace k8s.io tasks list | grep -q "^$1 .*RUNNING"; }
ends() {
	for _ in $(seq "$2"); do
		runs "$1" || return 0
		sleep 0.25
	done
	return 1
}
for name; do
	ids=$(ctr --namespace k8s.io containers list --quiet \
		"labels.\"io.kubernetes.pod.namespace\"==kube-system,labels.\"io.kubernetes.pod.name\"==\"$name-$node\",labels.\"io.kubernetes.container.name\"==\"$name\"")
	for id in $ids; do
		runs "$id" || continue
		ctr --namespace k8s.io tasks kill "$id" || true
		ends "$id" 20 && continue
		ctr --namespace k8s.io tasks kill --signal SIGKILL "$id" || true
		ends "$id" 240 || { echo "$name does not stop"; exit 1; }
	done
done`

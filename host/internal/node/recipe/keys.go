package recipe

import (
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/pki"
)

const (
	pkiDir = "/etc/kubernetes/pki/"
	// kubeadm mounts this folder into the API server already.
	encryptionPath = pkiDir + "encryption.json"
	// adminLifetime is what kubeadm gives its own certificates.
	adminLifetime = 365 * 24 * time.Hour
	joinLifetime  = 24 * time.Hour
)

// controlPlaneFiles are the keys from which kubeadm derives all the rest, and a
// kubeconfig with which it reaches the API server at via.
func (n Node) controlPlaneFiles(keys *pki.PKI, via string) ([]abi.File, error) {
	files := append(authorityFiles(keys),
		abi.File{Path: pkiDir + "sa.pub", Content: keys.ServiceAccount.Trusted()},
		abi.File{Path: pkiDir + "sa.key", Content: keys.ServiceAccount.PrimaryKey().Private, Mode: 0o600})

	var provider encryptionProvider
	for _, key := range keys.Encryption.Ordered() {
		provider.Secretbox.Keys = append(provider.Secretbox.Keys, encryptionKey{key.ID, key.Private})
	}
	files = append(files, abi.File{Path: encryptionPath, Mode: 0o600, Content: document(encryptionConfiguration{
		typeMeta:  typeMeta{"apiserver.config.k8s.io/v1", "EncryptionConfiguration"},
		Resources: []encryptedResources{{Resources: []string{"secrets"}, Providers: []encryptionProvider{provider}}},
	})})

	admin, err := n.adminFile(keys, via)
	return append(files, admin), err
}

// adminFile stands in for kubeadm's own, which would lead through the load
// balancer: many of those do not pass a machine's traffic back to it.
func (n Node) adminFile(keys *pki.PKI, via string) (abi.File, error) {
	admin, err := n.kubeconfig(keys, via, pki.Client{Name: "kubernetes-admin", Group: kube.AdminGroup}, adminLifetime)
	return abi.File{Path: "/etc/kubernetes/admin.conf", Content: admin, Mode: 0o600}, err
}

// superAdminFile is what `kubeadm init` gives the admins their rights with. With
// its own, it would need the balancer's name to resolve within a minute.
func (n Node) superAdminFile(keys *pki.PKI) (abi.File, error) {
	admin, err := n.kubeconfig(keys, APIAddress(n.NodeIP), pki.Client{Name: "kubernetes-super-admin", Group: "system:masters"}, adminLifetime)
	return abi.File{Path: "/etc/kubernetes/super-admin.conf", Content: admin, Mode: 0o600}, err
}

func (n Node) kubeconfig(keys *pki.PKI, address string, client pki.Client, lifetime time.Duration) (string, error) {
	identity, err := keys.Kubernetes.Issue(client, time.Now(), lifetime)
	if err != nil {
		return "", err
	}
	config, err := kube.Access{Cluster: n.Cluster.Name, Server: "https://" + address, CA: keys.Kubernetes.Trusted(), User: client.Name, Identity: identity}.Kubeconfig()
	return string(config), err
}

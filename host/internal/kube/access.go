// Package kube is Slipway's side of a cluster's API server.
package kube

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/host/internal/atomicfile"
	"github.com/slipway/slipway/host/internal/pki"
)

// AdminGroup is the group that kubeadm binds to cluster-admin. Unlike
// system:masters, it can be unbound.
const AdminGroup = "kubeadm:cluster-admins"

// Access is a way into a cluster.
type Access struct {
	Cluster string
	// Server is a URL, and CA the certificates that it must chain to.
	Server, CA string
	User       string
	Identity   pki.Key
	// Dial, if set, makes a client's connections.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Context names the entries that the access has in a kubeconfig.
func (a Access) Context() string { return a.User + "@" + a.Cluster }

func (a Access) addTo(config *clientcmdapi.Config) {
	// The cluster's bare name may be that of an entry which is not ours.
	config.Clusters[a.Context()] = &clientcmdapi.Cluster{Server: a.Server, CertificateAuthorityData: []byte(a.CA)}
	config.AuthInfos[a.Context()] = &clientcmdapi.AuthInfo{ClientCertificateData: []byte(a.Identity.Public), ClientKeyData: []byte(a.Identity.Private)}
	context := config.Contexts[a.Context()]
	if context == nil { // an old one keeps its namespace
		context = clientcmdapi.NewContext()
	}
	context.Cluster, context.AuthInfo = a.Context(), a.Context()
	config.Contexts[a.Context()] = context
	config.CurrentContext = a.Context()
}

// Kubeconfig returns a kubeconfig that holds only this access.
func (a Access) Kubeconfig() ([]byte, error) {
	config := clientcmdapi.NewConfig()
	a.addTo(config)
	return clientcmd.Write(*config)
}

// Merge adds the access to the file that kubectl would write to, makes it the
// current context, and returns that file's path.
func (a Access) Merge(ctx context.Context) (string, error) {
	path := clientcmd.NewDefaultPathOptions().GetDefaultFilename()
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// Turns are taken at the folder, so that comes first.
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", fmt.Errorf("making the folder of %s: %w; set KUBECONFIG to a file that you may write, or leave out --merge", path, err)
	}
	done, err := atomicfile.TakeTurn(ctx, path)
	if err != nil {
		return "", err
	}
	defer done()
	config, err := clientcmd.LoadFromFile(path)
	if os.IsNotExist(err) {
		config, err = clientcmdapi.NewConfig(), nil
	}
	if err != nil {
		return "", fmt.Errorf("reading %s: %w; mend that file, or leave out --merge", path, err)
	}
	a.addTo(config)
	data, err := clientcmd.Write(*config)
	if err != nil {
		return "", err
	}
	if err := atomicfile.Write(path, data, 0o600); err != nil {
		return "", fmt.Errorf("saving %s: %w; it stays as it was, so check that its disk has room and that you may write to its folder", path, err)
	}
	return path, nil
}

//go:build linux && e2e

package host

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/state"
)

func TestE2EAHostedCCMIsGivenNewKeys(t *testing.T) {
	n := newNimbus(t)
	management := n.startManagement()
	c := n.open(hostedCCM)
	k := n.startKubernetes(n.skipNodes(c))
	n.applyAll(c)
	rekey := func(ctx context.Context, c *Cluster) error {
		ctx, o, err := c.begin(ctx, "test", ChangeOptions{Wait: time.Second})
		n.check(err)
		defer o.end()
		return o.rekeyHostedCCM(ctx, func(string) {})
	}
	given := func() (ca, certificate, podSettings string) {
		kubeconfig := management.secret("tenant", "nimbus-ccm-kubeconfig")["kubeconfig"]
		path := filepath.Join(n.dir, "ccm.kubeconfig")
		n.check(os.WriteFile(path, kubeconfig, 0o600))
		k.do("--kubeconfig", path, "get", "nodes")
		config, err := clientcmd.Load(kubeconfig)
		n.check(err)
		name := config.CurrentContext
		return string(config.Clusters[name].CertificateAuthorityData), string(config.AuthInfos[name].ClientCertificateData),
			management.pod("tenant", "deployment/nimbus-ccm").Annotations["slipway-settings"]
	}
	_, oldCertificate, oldSettings := given()
	var keys *pki.PKI
	n.edit(c, func(s *state.State) {
		var err error
		keys, err = s.Secrets.PKI.Enter(lifecycle.TrustNew, time.Now())
		n.check(err)
		s.Secrets.PKI = keys
	})

	t.Log("Its new pod is waited for, and this management cluster starts none.")
	n.says(rekey(t.Context(), c), "not all the pods of Deployment tenant/nimbus-ccm are new")
	ca, certificate, settings := given()
	if n.same(ca, keys.Kubernetes.Trusted()); certificate == oldCertificate || settings == oldSettings {
		t.Error("it has the old certificate, or its pod is not restarted")
	}
	n.same(n.planned(c), "")

	t.Log("Changes to the file are not applied on the side.")
	n.says(rekey(t.Context(), n.open(hostedCCM+"konnectivity = false")), "changes that are not applied yet")
}

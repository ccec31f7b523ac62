package fleet

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/fleet/api"
)

// publishKubeconfig keeps a kubeconfig in its Secret that has half of its life before it.
// After an apply it is issued anew, since the address or the CA may have changed during a pause.
func (p *pass) publishKubeconfig(applied bool) error {
	secrets, name := p.core.Secrets(p.name.Namespace), api.KubeconfigSecret(p.name.Name)
	secret, err := secrets.Get(p.brake.ctx, name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	switch {
	case missing:
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Type: api.KubeconfigType}
	case err != nil:
		return fmt.Errorf("reading the Secret %s: %w", name, err)
	case !p.owns(secret):
		p.report.change(func(status *api.Status) { status.Kubeconfig = nil })
		return refuse(reasonNameTaken, "the Secret %s was not made for this Cluster, so it is left alone; delete it to get a kubeconfig there", name)
	}
	owner := metav1.OwnerReference{APIVersion: api.APIVersion, Kind: api.Kind, Name: p.name.Name, UID: p.cluster.UID, Controller: new(true)}
	expires := expiryOf(secret.Data[api.KubeconfigKey])
	if applied || p.report.condition(api.KubeconfigReady).Status != metav1.ConditionTrue || time.Until(expires) < host.DefaultKubeconfigTTL/2 || !metav1.IsControlledBy(secret, p.cluster) {
		p.report.listen()
		text, err := p.engine.Kubeconfig(p.brake.ctx, host.KubeconfigOptions{TTL: host.DefaultKubeconfigTTL})
		if p.report.unfollow(); err != nil {
			return err
		}
		secret.Data, secret.OwnerReferences = map[string][]byte{api.KubeconfigKey: text}, []metav1.OwnerReference{owner}
		if metav1.SetMetaDataLabel(&secret.ObjectMeta, api.ClusterLabel, p.name.Name); missing {
			_, err = secrets.Create(p.term, secret, metav1.CreateOptions{})
		} else {
			_, err = secrets.Update(p.term, secret, metav1.UpdateOptions{})
		}
		if err != nil {
			return fmt.Errorf("writing the Secret %s: %w", name, err)
		}
		expires = expiryOf(text)
		p.report.event(reasonIssued, "The Secret "+name+" has a kubeconfig that is valid until "+expires.UTC().Format(time.RFC3339))
	}
	p.report.change(func(status *api.Status) {
		status.Kubeconfig = &api.Kubeconfig{Secret: name, Expires: metav1.NewTime(expires)}
	})
	p.report.set(api.KubeconfigReady, metav1.ConditionTrue, reasonIssued, "The Secret "+name+" has it, under the key "+api.KubeconfigKey+".")
	return nil
}

// owns also holds for the Secret of an earlier Cluster of the same name, as after a restore of the management cluster.
func (p *pass) owns(secret *corev1.Secret) bool {
	return secret.Type == api.KubeconfigType && slices.ContainsFunc(secret.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.APIVersion == api.APIVersion && owner.Kind == api.Kind && owner.Name == p.name.Name
	})
}

func (p *pass) withdrawKubeconfig() error {
	secrets := p.core.Secrets(p.name.Namespace)
	secret, err := secrets.Get(p.term, api.KubeconfigSecret(p.name.Name), metav1.GetOptions{})
	if err == nil && p.owns(secret) {
		err = secrets.Delete(p.term, secret.Name, *metav1.NewPreconditionDeleteOptions(string(secret.UID)))
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting the kubeconfig: %w", err)
	}
	return nil
}

// expiryOf is zero for anything but a kubeconfig with a client certificate. It opens no file that the text names.
func expiryOf(kubeconfig []byte) time.Time {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return time.Time{}
	}
	for _, user := range config.AuthInfos {
		if block, _ := pem.Decode(user.ClientCertificateData); block != nil {
			if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
				return certificate.NotAfter
			}
		}
	}
	return time.Time{}
}

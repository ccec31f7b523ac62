package ccm

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/kube"
)

// AddonSecrets are the Secrets of a plugin's add-ons, which the sandbox has vetted.
// They are filled as the CCM's own is.
type AddonSecrets struct {
	ClusterID string
	Secrets   []abi.Secret
}

// Needs returns the parts of credentials that the Secrets hold, without quoting.
func (a AddonSecrets) Needs() []abi.SecretRef { return a.asFiles().Needs() }

// Find looks up those parts.
func (a AddonSecrets) Find(lookUp func(abi.SecretRef) (string, error)) (Credentials, error) {
	return a.asFiles().Find(lookUp)
}

// Objects returns the Secrets. If credentials is nil they have placeholders, and
// are otherwise the same objects in the same order.
func (a AddonSecrets) Objects(credentials *Credentials) ([]kube.Object, error) {
	var secrets *Secrets
	if credentials != nil {
		secrets = &Secrets{Credentials: *credentials}
	}
	filled, err := a.asFiles().settings(secrets)
	if err != nil {
		return nil, fmt.Errorf("its add-ons' Secrets: %w", err)
	}
	objects := make([]runtime.Object, len(a.Secrets))
	for i, from := range a.Secrets {
		meta := metav1.ObjectMeta{Namespace: from.Namespace, Name: from.Name, Annotations: map[string]string{OwnerKey: a.ClusterID}}
		secret := &corev1.Secret{ObjectMeta: meta, Type: corev1.SecretTypeOpaque, Data: map[string][]byte{}, StringData: map[string]string{}}
		for key := range from.Data {
			if text := filled[filePrefix+addonFile(i, key)]; credentials == nil {
				secret.StringData[key] = text
			} else {
				secret.Data[key] = []byte(text)
			}
		}
		objects[i] = secret
	}
	return kube.NewObjects(objects...)
}

func (a AddonSecrets) asFiles() Config {
	c := Config{ClusterID: a.ClusterID, CCMResponse: abi.CCMResponse{Files: map[string]abi.Text{}}}
	for i, secret := range a.Secrets {
		for key, text := range secret.Data {
			c.Files[addonFile(i, key)] = text
		}
	}
	return c
}

func addonFile(secret int, key string) string { return fmt.Sprintf("%d/%s", secret, key) }

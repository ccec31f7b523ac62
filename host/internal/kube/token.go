package kube

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TokenLifetime ends a join token that a killed apply could not delete.
const TokenLifetime = 30 * time.Minute

// NewToken returns a bootstrap token with the given ID of six characters.
func NewToken(id string) string { return id + "." + strings.ToLower(rand.Text()[:16]) }

func tokenName(id string) string { return "bootstrap-token-" + id }

// CreateToken makes a join token that is valid from now. If one with this ID
// exists it is kept and prolonged, since a join may still be using it.
func (c *Client) CreateToken(ctx context.Context, id, description string) (string, error) {
	var old corev1.Secret
	if err := ignoreNotFound(c.request(http.MethodGet).Namespace(systemNamespace).Resource("secrets").Name(tokenName(id)).Do(ctx).Into(&old)); err != nil {
		return "", err
	}
	_, secret, _ := strings.Cut(NewToken(id), ".")
	if kept := old.Data["token-secret"]; len(kept) > 0 {
		secret = string(kept)
	}
	return id + "." + secret, c.apply(ctx, &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Name: tokenName(id), Namespace: systemNamespace},
		Type:       corev1.SecretTypeBootstrapToken,
		Data: map[string][]byte{
			"description":                    []byte(description),
			"token-id":                       []byte(id),
			"token-secret":                   []byte(secret),
			"expiration":                     []byte(time.Now().Add(TokenLifetime).UTC().Format(time.RFC3339)),
			"usage-bootstrap-authentication": []byte("true"),
			"auth-extra-groups":              []byte("system:bootstrappers:kubeadm:default-node-token"),
		},
	}, "/api/v1/namespaces", systemNamespace, "secrets", tokenName(id))
}

// DeleteToken deletes a join token, if it exists.
func (c *Client) DeleteToken(ctx context.Context, id string) error {
	return ignoreNotFound(c.request(http.MethodDelete).Namespace(systemNamespace).Resource("secrets").Name(tokenName(id)).Do(ctx).Error())
}

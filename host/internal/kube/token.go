package kube

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
)

// NewToken returns a bootstrap token with the given ID of six characters.
func NewToken(id string) string { return id + "." + strings.ToLower(rand.Text()[:16]) }

// DeleteToken deletes a bootstrap token, if it exists.
func (c *Client) DeleteToken(ctx context.Context, id string) error {
	return ignoreNotFound(c.request(http.MethodDelete).Namespace(systemNamespace).Resource("secrets").Name("bootstrap-token-" + id).Do(ctx).Error())
}

package kube

import (
	"context"
	"encoding/json"

	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/host/internal/state"
)

// Shared makes a client for a cluster that is not Slipway's own. All those of one configuration use the same
// connections, which client-go keeps, so none needs closing.
func Shared(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	if err := speakCore(config); err != nil {
		return nil, err
	}
	config.Timeout = requestTimeout
	client, err := rest.RESTClientFor(config)
	return &Client{rest: client}, err
}

// Read returns an object, or nil if there is none.
func Read[T any](ctx context.Context, c *Client, ref state.Ref) (*T, error) {
	data, err := c.get(ctx, ref)
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	object := new(T)
	return object, json.Unmarshal(data, object)
}

package host

import (
	"github.com/slipway/slipway/host/internal/oci"
	"github.com/slipway/slipway/host/internal/spec"
)

// registries reaches registries from this machine as the file has nodes reach them.
// A password's variable is read only once its registry asks for a login.
func (c *Cluster) registries() *oci.Client {
	client := &oci.Client{World: &c.world, CAs: c.spec.Node.TrustedCAs, Registries: map[string]oci.Registry{}}
	for host, from := range c.spec.Registries {
		registry := oci.Registry{Mirrors: from.Mirrors, PlainHTTP: from.PlainHTTP}
		if from.Login != (spec.Login{}) {
			registry.Login = func() (string, string, error) {
				user, password, err := c.spec.RevealLogin(from.Login)
				c.secrets.Add(password)
				return user, password, err
			}
		}
		client.Registries[host] = registry
	}
	return client
}

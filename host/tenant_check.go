package host

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"

	"github.com/slipway/slipway/host/internal/chart"
	"github.com/slipway/slipway/host/internal/oci"
	"github.com/slipway/slipway/host/internal/outside"
	"github.com/slipway/slipway/host/internal/spec"
)

// checkReach refuses the places in a tenant's spec that the controller would be refused later, when it connects.
// The machines' own proxy and registries are none of those.
func (c *Cluster) checkReach() error {
	var problems spec.Problems
	note := func(err error) {
		if refusal, ok := errors.AsType[*outside.Refusal](err); ok {
			problems = append(problems, c.spec.Problem(refusal.Key, refusal.Message, refusal.Mend))
		}
	}
	checkURL := func(key, text string) {
		if u, err := url.Parse(text); err == nil && text != "" {
			note(c.world.CheckURL(key, u))
		}
	}
	// It sends nothing, and starts no instance.
	if _, hangUp, err := c.connect(c.spec.Cluster, nil, nil); err != nil {
		note(err)
	} else {
		hangUp()
	}
	if c.spec.Assets.Bundle == "" {
		checkURL("assets.mirror", c.spec.Assets.Mirror)
		for _, group := range c.spec.Addons {
			for _, addon := range group.Addons {
				checkURL(addon.Key+".repo", addon.Chart.Repo)
				checkURL(addon.Key+".chart", c.firstRegistry(addon.Chart.OCI))
			}
		}
	}
	if c.spec.Backups.S3.Bucket != "" {
		checkURL("backups", cmp.Or(c.world.Setting("AWS_ENDPOINT_URL_S3"), c.world.Setting("AWS_ENDPOINT_URL")))
	}
	bastion := ""
	for _, pool := range c.spec.Pools {
		for _, host := range pool.Servers {
			if host.Bastion.Address == "" {
				note(c.world.CheckAddress(pool.Table()+".hosts", host.SSH().Address))
			} else {
				bastion = host.Bastion.SSH().Address
			}
		}
	}
	note(c.world.CheckAddress("network.bastion", bastion))
	if bastion == "" {
		note(c.world.CheckAddress("api.address", c.spec.API.Address))
		note(c.world.CheckAddress("api.name", net.JoinHostPort(c.spec.API.Name, "6443")))
	}
	if problems == nil {
		return nil
	}
	return problems
}

func registryOf(reference string) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(reference, "oci://"), "/")
	return host
}

// firstRegistry returns the URL that a chart in a registry is first asked for at, and nothing for any other chart.
func (c *Cluster) firstRegistry(reference string) string {
	host := registryOf(reference)
	switch settings := c.spec.Registries[host]; {
	case host == "":
		return ""
	case len(settings.Mirrors) > 0:
		return settings.Mirrors[0]
	case settings.PlainHTTP:
		return "http://" + host
	case host == "docker.io":
		return "https://registry-1.docker.io"
	}
	return "https://" + host
}

// upstream is the world of a download whose URL is Slipway's or the plugin's choice, such as a checksum of Kubernetes.
// Those servers redirect as they please, so they are on no list. A mirror makes the URL the tenant's choice again.
func (c *Cluster) upstream() outside.World {
	if c.spec.Assets.Mirror != "" {
		return c.world
	}
	return c.world.Allowing("*")
}

// fetcherFor gives a tenant's chart the way upstream, if no part of its address is the tenant's.
func (r *resolver) fetcherFor(ref chart.Ref) *chart.Fetcher {
	if r.tenant == nil || !ref.Upstream || len(r.spec.Registries[registryOf(ref.OCI)].Mirrors) > 0 {
		return r.fetcher
	}
	client := r.registries()
	client.World = new(r.upstream())
	for host, registry := range client.Registries {
		client.Registries[host] = oci.Registry{Login: registry.Login}
	}
	return &chart.Fetcher{Assets: r.fetcher.Assets, Registries: client}
}

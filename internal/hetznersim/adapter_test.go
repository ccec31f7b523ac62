//go:build conformance

package hetznersim_test

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/conformance/conformancetest"
	"github.com/slipway/slipway/internal/hetznersim"
	"github.com/slipway/slipway/internal/strictapi"
	"github.com/slipway/slipway/sdk"
)

const (
	// full sets every key that public nodes on a network of their own can have.
	full conformance.Variant = "full"
	// hidden has private nodes and an internal load balancer, on the user's network.
	hidden conformance.Variant = "hidden"
)

func TestConformanceHetzner(t *testing.T) {
	conformancetest.Run(t, conformance.Provider{
		Name:          "hetzner",
		New:           newProject,
		Credentials:   map[string]string{"HCLOUD_TOKEN": token},
		Variants:      []conformance.Variant{conformance.Private, conformance.Shared, full, hidden},
		FormerPool:    "type = 'cax11'\nimage = 'debian-12'\nzones = ['hel1']",
		UserDataLimit: 32 << 10,
	})
}

// project adapts the simulator to the suite.
type project struct {
	*strictapi.Checker
	cloud *hetznersim.Cloud
	url   string
	// usersNetwork makes that network, once.
	usersNetwork func() error
}

// The user's network has a later subnet than the cluster's, which the simulator
// picks unless it is told which.
const (
	usersNetwork = "office"
	usersSubnet  = "10.1.1.0/24"
)

func newProject(options conformance.Options) (conformance.Cloud, error) {
	p := &project{cloud: hetznersim.New(hetznersim.Options{Token: token}), url: options.URL}
	p.cloud.Change(func(c *hetznersim.Conditions) {
		c.PageSize, c.Shuffle, c.Lag = options.PageSize, options.Shuffle, options.Lag
	})
	p.usersNetwork = sync.OnceValue(func() error {
		return p.do("POST", "/networks", `{"name": %q, "ip_range": "10.1.0.0/16", "routes": [{"destination": "0.0.0.0/0", "gateway": "10.1.2.2"}], "subnets": [
			{"type": "cloud", "network_zone": "eu-central", "ip_range": %q}, {"type": "cloud", "network_zone": "eu-central", "ip_range": "10.1.2.0/24"}]}`,
			usersNetwork, usersSubnet)
	})
	var err error
	p.Checker, err = newStrict(p.cloud)
	return p, err
}

func (p *project) do(method, path, format string, args ...any) error {
	_, err := p.cloud.Do(method, path, fmt.Sprintf(format, args...))
	return err
}

func (p *project) IsWrite(r *http.Request, _ []byte) bool { return r.Method != http.MethodGet }

// Throttle sends no Retry-After, and neither does Hetzner.
func (p *project) Throttle(w http.ResponseWriter, _ *http.Request, _ []byte) {
	w.Header().Set("RateLimit-Limit", "3600")
	w.Header().Set("RateLimit-Remaining", "0")
	writeError(w, http.StatusTooManyRequests, "rate_limit_exceeded", "limit of 3600 requests per hour reached")
}

func (p *project) Env() map[string]string {
	return map[string]string{"HCLOUD_ENDPOINT": p.url + hetznersim.BasePath}
}

func (p *project) File(variant conformance.Variant) (string, error) {
	const least = "cloud.location = 'fsn1'\n"
	const shared = least + "cloud.network = '" + usersNetwork + "'\nnetwork.nodes = '" + usersSubnet + "'\n"
	switch variant {
	case conformance.Default:
		return least, nil
	case conformance.Private:
		return least + "network.private = true\n", nil
	case conformance.Shared:
		return shared, p.usersNetwork()
	case hidden:
		return shared + "network.private = true\napi.load_balancer = 'internal'\n", p.usersNetwork()
	case full:
		return least + fmt.Sprintf(`cloud.load_balancer_type = "lb21"
api.load_balancer = "internal"
control_plane = { type = "cx33", image = "%d", zones = ["fsn1", "nbg1", "hel1"] }
workers.general = { type = "cax21", image = "debian-12" }
network.nodes = "192.168.8.0/24"
network.ssh_from = ["192.0.2.0/24", "203.0.113.9"]
network.allow = [{ port = "30000-32767", from = "0.0.0.0/0" }, { protocol = "udp", port = 53, from = "192.0.2.0/24" }, { protocol = "icmp", from = "0.0.0.0/0" }]
`, hetznersim.Snapshot), nil
	}
	return "", fmt.Errorf("there is no variant %q", variant)
}

func (p *project) Inventory() (all []conformance.Resource) {
	for _, r := range p.cloud.Resources() {
		all = append(all, conformance.Resource{Kind: r.Kind, ID: strconv.FormatInt(r.ID, 10), Name: r.Name, Owner: r.Labels[sdk.LabelID], Content: string(r.JSON)})
	}
	return all
}

func (p *project) UserData() (all []string) {
	for _, r := range p.cloud.Resources() {
		if r.UserData != "" {
			all = append(all, r.UserData)
		}
	}
	return all
}

func (p *project) SetQuota(machines int) string {
	p.cloud.Change(func(c *hetznersim.Conditions) {
		if c.MaxServers = nil; machines > 0 {
			c.MaxServers = &machines
		}
	})
	return "server limit reached"
}

func (p *project) Withdraw() {
	p.cloud.Change(func(c *hetznersim.Conditions) { c.Withdrawn = []string{"cax11", "debian-12"} })
}

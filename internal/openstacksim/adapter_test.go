//go:build conformance

package openstacksim_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/conformance/conformancetest"
	"github.com/slipway/slipway/internal/openstacksim"
	"github.com/slipway/slipway/sdk"
)

const secret = "canary-Zq7vT0xLr4PbW9sKd2NhYc6uEf"

const (
	// full sets every key that public nodes on a network of their own can have.
	full conformance.Variant = "full"
	// hidden has private nodes and an internal load balancer of OVN's, on the user's subnet.
	hidden conformance.Variant = "hidden"
)

func TestConformanceOpenStack(t *testing.T) {
	conformancetest.Run(t, conformance.Provider{
		Name:          "openstack",
		New:           newProject,
		Credentials:   map[string]string{"OS_APPLICATION_CREDENTIAL_SECRET": secret},
		Variants:      []conformance.Variant{conformance.Private, conformance.Shared, full, hidden},
		FormerPool:    "type = 'm1.large'\nimage = 'Debian 12'\nzones = ['az2']",
		UserDataLimit: 65535 / 4 * 3,
	})
}

// project adapts the simulator to the suite.
type project struct {
	strict
	cloud *openstacksim.Cloud
	url   string
	// usersSubnet makes that subnet, once.
	usersSubnet func() error
}

const usersSubnet, usersRange = "office", "10.1.1.0/24"

func newProject(options conformance.Options) (conformance.Cloud, error) {
	p := &project{cloud: openstacksim.New(secret), url: options.URL}
	p.cloud.Change(func(c *openstacksim.Conditions) {
		c.PageSize, c.Shuffle, c.Lag = options.PageSize, options.Shuffle, options.Lag
	})
	p.usersSubnet = sync.OnceValue(func() error {
		s := &session{project: p}
		network, _ := s.routedSubnet(usersSubnet, "", usersRange)
		// The simulator takes a port's address from the last subnet, unless it is told which.
		s.post(neutron+"/subnets", `{"subnet": {"name": "printers", "network_id": %q, "ip_version": 4, "cidr": "10.1.2.0/24"}}`, network)
		return s.err
	})
	var err error
	p.strict, err = newStrict(p.cloud)
	return p, err
}

func (p *project) IsWrite(r *http.Request, _ []byte) bool {
	return r.Method != http.MethodGet && !strings.HasPrefix(r.URL.Path, openstacksim.Keystone)
}

func (p *project) Throttle(w http.ResponseWriter, r *http.Request, _ []byte) {
	openstacksim.Refuse(w, r.URL.Path, http.StatusTooManyRequests, "This request was rate-limited.")
}

func (p *project) Issued() []string { return p.cloud.Issued() }

func (p *project) Env() map[string]string {
	return map[string]string{"OS_AUTH_URL": p.url + "/identity", "OS_APPLICATION_CREDENTIAL_ID": openstacksim.ApplicationCredential}
}

func (p *project) File(variant conformance.Variant) (string, error) {
	const least = "cloud.region = '" + openstacksim.Region + "'\n"
	const shared = least + "cloud.subnet = '" + usersSubnet + "'\nnetwork.nodes = '" + usersRange + "'\n"
	switch variant {
	case conformance.Default:
		return least, nil
	case conformance.Private:
		return least + "network.private = true\n", nil
	case conformance.Shared:
		return shared, p.usersSubnet()
	case hidden:
		return shared + "network.private = true\napi.load_balancer = 'internal'\ncloud.load_balancer_provider = 'ovn'\n", p.usersSubnet()
	case full:
		return least + `cloud.external_network = "public"
cloud.dns_servers = ["192.0.2.53", "192.0.2.54"]
cloud.load_balancer_provider = "amphora"
cloud.load_balancer_flavor = "f0000000-0000-4000-8000-000000000001"
api.from = ["192.0.2.0/24", "203.0.113.9"]
control_plane = { type = "4", disk_gb = 60, zones = ["az1", "az2", "az3"], cloud.volume_type = "fast" }
workers.general = { type = "c2.diskless", image = "Debian 12", cloud.user = "debian" }
network.nodes = "192.168.8.0/24"
network.ssh_from = ["192.0.2.0/24", "203.0.113.9"]
network.allow = [{ port = "30000-32767", from = "0.0.0.0/0" }, { protocol = "udp", port = "1-65535", from = "192.0.2.0/24" }, { protocol = "icmp", from = "0.0.0.0/0" }]
`, nil
	}
	return "", fmt.Errorf("there is no variant %q", variant)
}

// ownerOf reads the cluster's ID from a description.
func ownerOf(description string) string {
	_, rest, _ := strings.Cut(description, sdk.LabelID+"=")
	id, _, _ := strings.Cut(rest, " ")
	return id
}

func (p *project) Inventory() (all []conformance.Resource) {
	for _, r := range p.cloud.Resources() {
		all = append(all, conformance.Resource{Kind: r.Kind, ID: r.ID, Name: r.Name, Owner: ownerOf(r.Description), Content: string(r.JSON)})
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
	p.cloud.Change(func(c *openstacksim.Conditions) {
		if c.Quota = nil; machines > 0 {
			c.Quota = map[string]int{"server": machines}
		}
	})
	return "Quota exceeded for instances"
}

func (p *project) Withdraw() {
	p.cloud.Change(func(c *openstacksim.Conditions) { c.Withdrawn = []string{"m1.large", "Debian 12"} })
}

//go:build conformance

package digitaloceansim_test

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/digitaloceansim"
	"github.com/slipway/slipway/internal/strictapi"
)

const (
	// full sets every key that public nodes in a VPC of their own can have.
	full conformance.Variant = "full"
	// hidden has private nodes and an internal load balancer, in the user's VPC.
	hidden conformance.Variant = "hidden"

	usersVPC, usersRange = "office", "172.20.16.0/20"
	// admitted is api.from of the private variant.
	admitted = "203.0.113.0/24"
)

var provider = conformance.Provider{
	Name:          "digitalocean",
	New:           newTeam,
	Credentials:   map[string]string{"DIGITALOCEAN_ACCESS_TOKEN": token},
	Variants:      []conformance.Variant{conformance.Private, conformance.Shared, full, hidden},
	FormerPool:    "type = 'c-2'\nimage = 'debian-12-x64'",
	UserDataLimit: 64 << 10,
}

// team adapts the simulator to the suite.
type team struct {
	*strictapi.Checker
	cloud *digitaloceansim.Cloud
	url   string
	// usersVPC makes that VPC, once.
	usersVPC func() error
}

func newTeam(options conformance.Options) (_ conformance.Cloud, err error) {
	t := &team{cloud: digitaloceansim.New(digitaloceansim.Options{Token: token}), url: options.URL}
	t.usersVPC = sync.OnceValue(func() error {
		id, err := t.make("vpc", `{"name": %q, "region": "fra1", "ip_range": %q}`, usersVPC, usersRange)
		return cmp.Or(err, t.do("POST", "/v2/vpc_nat_gateways", natGateway, usersVPC, id))
	})
	if _, err := t.make("vpc", `{"name": "default-fra1", "region": "fra1"}`); err != nil {
		return nil, err
	}
	t.cloud.Change(func(c *digitaloceansim.Conditions) {
		c.PageSize, c.Shuffle, c.Lag = options.PageSize, options.Shuffle, options.Lag
	})
	t.Checker, err = newStrict(t.cloud)
	return t, err
}

// Violations include the mishaps of the clusters' own droplets.
func (t *team) Violations() []string {
	return append(t.Checker.Violations(), slices.DeleteFunc(t.cloud.Mishaps(), func(m string) bool { return !machineName.MatchString(m) })...)
}

var machineName = regexp.MustCompile(`^\S+-(cp|general|spare|bastion)-\w{5} `)

func (t *team) IsWrite(r *http.Request, _ []byte) bool { return r.Method != http.MethodGet }

// Throttle answers as when the hour's requests are used up, with no Retry-After.
func (t *team) Throttle(w http.ResponseWriter, _ *http.Request, _ []byte) {
	w.Header().Set("RateLimit-Limit", "5000")
	w.Header().Set("RateLimit-Remaining", "0")
	writeJSON(w, http.StatusTooManyRequests, `{"id": "too_many_requests", "message": "API Rate limit exceeded."}`)
}

func (t *team) Env() map[string]string { return map[string]string{"DIGITALOCEAN_API_URL": t.url} }

func (t *team) File(variant conformance.Variant) (string, error) {
	const least = "cloud.region = 'fra1'\n"
	const shared = least + "cloud.vpc = '" + usersVPC + "'\nnetwork.nodes = '" + usersRange + "'\n"
	switch variant {
	case conformance.Default:
		return least, nil
	case conformance.Private:
		return least + "network.private = true\napi.from = ['" + admitted + "', '192.0.2.9']\n", nil
	case conformance.Shared:
		return shared, t.usersVPC()
	case hidden:
		return shared + "network.private = true\napi.load_balancer = 'internal'\n", t.usersVPC()
	case full:
		return least + fmt.Sprintf(`cloud.load_balancer_nodes = 2
api.load_balancer = "internal"
control_plane = { type = "s-4vcpu-8gb", image = "%d" }
workers.general = { type = "c-2", image = "debian-12-x64" }
network.nodes = "192.168.8.0/24"
network.ssh_from = ["192.0.2.0/24", "203.0.113.9"]
network.allow = [{ port = "30000-32767", from = "0.0.0.0/0" }, { protocol = "udp", port = 53, from = "192.0.2.0/24" }, { protocol = "icmp", from = "0.0.0.0/0" }]
`, digitaloceansim.Snapshot), nil
	}
	return "", fmt.Errorf("there is no variant %q", variant)
}

var ownersMark = regexp.MustCompile(`(?:-slipway-|slipway:[\w-]+:)(\w{12})\b`)

func ownerOf(r digitaloceansim.Resource) string {
	if match := ownersMark.FindStringSubmatch(r.Name + " " + strings.Join(r.Tags, " ")); match != nil {
		return match[1]
	}
	return ""
}

// Inventory leaves out two sorts of tag: the user's own, which are the whole team's
// and must stay, and that of a volume for as long as it is a part of one.
func (t *team) Inventory() (all []conformance.Resource) {
	resources := t.cloud.Resources()
	for _, r := range resources {
		onVolume := func(v digitaloceansim.Resource) bool { return v.Kind == "volume" && slices.Contains(v.Tags, r.Name) }
		if r.Kind != "tag" || strings.HasPrefix(r.Name, "slipway") && !slices.ContainsFunc(resources, onVolume) {
			all = append(all, conformance.Resource{Kind: r.Kind, ID: r.ID, Name: r.Name, Owner: ownerOf(r), Content: string(r.JSON)})
		}
	}
	return all
}

func (t *team) UserData() (all []string) {
	for _, r := range t.cloud.Resources() {
		if r.UserData != "" {
			all = append(all, r.UserData)
		}
	}
	return all
}

func (t *team) SetQuota(machines int) string {
	t.cloud.Change(func(c *digitaloceansim.Conditions) { c.MaxDroplets = machines })
	return "will exceed your droplet limit"
}

func (t *team) Withdraw() {
	t.cloud.Change(func(c *digitaloceansim.Conditions) { c.Withdrawn = []string{"c-2", "debian-12-x64"} })
}

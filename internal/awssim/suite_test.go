//go:build conformance

package awssim_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/slipway/slipway/internal/awssim"
	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/conformance/conformancetest"
	"github.com/slipway/slipway/sdk"
)

func TestConformanceSuite(t *testing.T) { conformancetest.Run(t, provider) }

var provider = conformance.Provider{
	Name:          "aws",
	New:           func(options conformance.Options) (conformance.Cloud, error) { return newCloud(options), nil },
	Credentials:   credentialsOf(operator),
	Variants:      []conformance.Variant{conformance.Private, conformance.Shared, full, internal},
	FormerPool:    "type = 'm6g.large'\nimage = 'debian-13-*'\ndisk_gb = 21\nzones = ['" + awssim.Region + "d']",
	UserDataLimit: awssim.UserDataLimit,
}

// operator is who the CLI acts as.
var operator = awssim.User{KeyID: "ASIACANARYKEYID4Q7ZX", Secret: "canary/Secret+Key9fJ2mQx7LpR4vTzW8nB3cYd", SessionToken: "canarySessionToken5hG8kD1sXo6UeN0"}

func credentialsOf(user awssim.User) map[string]string {
	return map[string]string{"AWS_ACCESS_KEY_ID": user.KeyID, "AWS_SECRET_ACCESS_KEY": user.Secret, "AWS_SESSION_TOKEN": user.SessionToken}
}

// documented is the policy that the manual tells users to grant. A statement with a condition is left out.
var documented = sync.OnceValue(func() (grants []awssim.Grant) {
	found := regexp.MustCompile("(?s)```json\n(.*?)```").FindSubmatch(must(os.ReadFile("../../docs/aws.md")))
	if found == nil {
		panic("docs/aws.md has no policy")
	}
	var policy struct {
		Statement []struct{ Action, Resource, Condition json.RawMessage }
	}
	must(0, json.Unmarshal(found[1], &policy))
	oneOrMore := func(raw json.RawMessage) (list []string) {
		must(0, json.Unmarshal([]byte("["+strings.Trim(string(raw), "[]")+"]"), &list))
		return list
	}
	for _, statement := range policy.Statement {
		if statement.Condition == nil {
			grants = append(grants, awssim.Grant{Actions: oneOrMore(statement.Action), Resources: oneOrMore(statement.Resource)})
		}
	}
	return grants
})

// cloud adapts the simulator to the suite. What it does behind Slipway's back, it does through AWS's SDK.
type cloud struct {
	*awssim.Sim
	account
	url string
	// network makes the user's own, once, and returns the keys that name it.
	network func() string
}

func newCloud(options conformance.Options) *cloud {
	user := operator
	user.Grants = documented()
	c := &cloud{url: options.URL}
	c.Sim, c.account = simulate(awssim.Options{Users: []awssim.User{user}, PageSize: options.PageSize, Shuffle: options.Shuffle, Lag: options.Lag, Polls: 1})
	c.network = sync.OnceValue(func() (keys string) {
		c.Backdate(func() { keys = c.newNetwork() })
		return keys
	})
	return c
}

func (*cloud) IsWrite(_ *http.Request, body []byte) bool { return awssim.IsWrite(body) }

func (*cloud) Throttle(w http.ResponseWriter, _ *http.Request, body []byte) { awssim.Throttle(w, body) }

func (c *cloud) Env() map[string]string { return environment(c.url) }

func environment(url string) map[string]string {
	return map[string]string{"AWS_ENDPOINT_URL": url, "AWS_EC2_METADATA_DISABLED": "true"}
}

func (c *cloud) SetQuota(machines int) string {
	c.Sim.SetQuota(machines)
	return awssim.QuotaMessage
}

func (c *cloud) Withdraw() { c.Sim.Withdraw("m6g.large", "debian-13-") }

func (c *cloud) Inventory() (all []conformance.Resource) {
	for _, r := range c.Sim.Inventory() {
		all = append(all, conformance.Resource{Kind: r.Kind, ID: r.ID, Name: r.Name, Owner: r.Tags[sdk.LabelID], Content: r.Content})
	}
	return all
}

func (*cloud) ReadBack(_ context.Context, url string, cluster conformance.Cluster) error {
	return connect(url, admin, wire{}).readBack(cluster)
}

const (
	// full sets every key that goes with public nodes.
	full conformance.Variant = "full"
	// internal has private nodes and an internal load balancer.
	internal conformance.Variant = "internal"
	// unbalanced has no load balancer. It cannot go through the suite's lifecycle, which has three control planes.
	unbalanced conformance.Variant = "unbalanced"
)

const (
	office, monitor = "192.0.2.0/28", "192.0.2.128/28"
	extraPolicy     = "arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"
)

var files = map[conformance.Variant]string{
	conformance.Default: "",
	conformance.Private: "network.private = true\n",
	internal:            "network.private = true\napi.load_balancer = \"internal\"\n",
	unbalanced:          "api.load_balancer = \"none\"\n",
	full: fmt.Sprintf(`cloud.control_plane_policies = [%[1]q]
cloud.worker_policies = [%[1]q]
cloud.image_owners = ["136693071363"]
api.from = [%[2]q]
network.nodes = "172.20.0.0/16"
network.ssh_from = [%[2]q]
network.allow = [{ port = 9100, from = %[3]q }, { protocol = "udp", port = "30000-32767", from = %[3]q }, { protocol = "icmp", from = %[3]q }]
control_plane = { type = "m6i.xlarge", disk_gb = 55, image = "debian-13-*" }
workers.general = { count = 1, type = "m7g.large", disk_gb = 55, zones = ["%[4]sc"], cloud = { metadata_hops = 2 } }
`, extraPolicy, office, monitor, awssim.Region),
}

const region = `cloud.region = "` + awssim.Region + "\"\n"

func (c *cloud) File(variant conformance.Variant) (string, error) {
	if variant == conformance.Shared {
		return region + c.network(), nil
	}
	file, ok := files[variant]
	if !ok {
		return "", errors.New("no such variant")
	}
	return region + file, nil
}

// newNetwork makes a VPC with a public subnet in each of three zones, and returns the keys that name it.
func (a account) newNetwork() string {
	theirs := tags{"Name": "the user's own"}
	vpc := a.newVPC("10.0.0.0/16", theirs)
	a.setDNSHostnames(vpc, true)
	subnets := []*string{a.newSubnet(vpc, "a", "10.0.0.0/20", theirs), a.newSubnet(vpc, "c", "10.0.16.0/20", theirs), a.newSubnet(vpc, "d", "10.0.32.0/20", theirs)}
	a.newRouteTable(vpc, ec2.CreateRouteInput{GatewayId: a.newGateway(vpc, theirs)}, theirs, subnets...)
	return fmt.Sprintf("cloud.vpc = %q\ncloud.subnets = %s\n", *vpc, must(json.Marshal(subnets)))
}

//go:build conformance

package digitaloceansim_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/slipway/slipway/internal/strictapi"
)

var description = sync.OnceValues(func() (*strictapi.Description, error) {
	return strictapi.Load("digitalocean/digitalocean-v2.json", mend)
})

// mend corrects the description where it is at odds with godo v1.244.0, or with itself.
func mend(doc *openapi3.T) {
	schemas := doc.Components.Schemas
	// A droplet with no backups has null here, which the allOf around the nullable schema would refuse.
	schemas["droplet"].Value.Properties["next_backup_window"] = schemas["droplet_next_backup_window"]
	// godo sends no ports for ICMP.
	schemas["firewall_rule_base"].Value.Required = []string{"protocol"}
	// A new NAT gateway comes back whole. The description gives it no ID.
	doc.Paths.Value("/v2/vpc_nat_gateways").Post.Responses.Set("202", doc.Paths.Value("/v2/vpc_nat_gateways/{id}").Get.Responses.Value("200"))
	// A NAT gateway is in a VPC, and the pattern for a member's URN is older than those.
	schemas["vpc_member"].Value.Properties["urn"].Value.Pattern = `^do:\w+:.+`
}

func newStrict(next http.Handler) (*strictapi.Checker, error) {
	d, err := description()
	return &strictapi.Checker{Description: d, Next: next, Refusal: `{"id": "bad_request", "message": "the API's description does not allow this request"}`}, err
}

func TestConformanceStrictRejects(t *testing.T) {
	const (
		droplet  = `"name": "a", "region": "fra1", "size": "c-2", "image": "debian-12-x64"`
		balancer = `"name": "a", "region": "fra1", "tag": "a", "forwarding_rules": [{"entry_protocol": "tcp", "entry_port": 1, "target_protocol": "tcp", "target_port": 1}]`
	)
	for _, c := range []struct{ method, path, body, reply, want string }{
		{method: "POST", path: "/v2/droplets", body: `{` + droplet + `}`},
		{method: "POST", path: "/v2/load_balancers", body: `{` + balancer + `}`},
		{method: "GET", path: "/v2/droplets?tag_name=a&page=1"},
		{method: "POST", path: "/v2/droplets", body: `{` + droplet + `, "userdata": ""}`, want: `"userdata" is unsupported`},
		{method: "POST", path: "/v2/droplets", body: `{` + droplet + `, "tags": "a"}`, want: "doesn't match"},
		{method: "POST", path: "/v2/droplets", body: `{"name": "a", "image": "debian-12-x64"}`, want: "doesn't match"},
		{method: "POST", path: "/v2/load_balancers", body: `{` + balancer + `, "health_check": {"interval": 5}}`, want: `"interval" is unsupported`},
		{method: "POST", path: "/v2/firewalls", body: `{"name": "a1", "inbound_rules": [{"protocol": "tcp", "ports": "1", "sources": {"adresses": []}}]}`, want: `"adresses" is unsupported`},
		{method: "POST", path: "/v2/vpcs", body: `{"name": "a", "region": "fra1", "tags": ["a"]}`, want: `"tags" is unsupported`},
		{method: "GET", path: "/v2/droplets?tag=a", want: `no parameter "tag"`},
		{method: "GET", path: "/v2/droplets?per_page=201", want: "at most 200"},
		{method: "PATCH", path: "/v2/droplets/1", want: "no such operation"},
		{method: "GET", path: "/v2/vpcs", reply: `{"vpcs": [{"range": "10.0.0.0/20"}], "meta": {"total": 1}}`, want: `"range" is unsupported`},
	} {
		cloud := newCloud(t)
		before := len(cloud.Resources())
		var next http.Handler = cloud
		if c.reply != "" {
			next = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, c.reply) })
		}
		s, err := newStrict(next)
		if err != nil {
			t.Fatal(err)
		}
		status := send(s, c.method, c.path, c.body).Code
		got := strings.Join(s.Violations(), "\n")
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) || c.want == "" && status/100 != 2 {
			t.Errorf("%s %s %s: want the violation %q, got %q and the status %d", c.method, c.path, c.body, c.want, got, status)
		}
		if made := cloud.Resources()[before:]; c.want != "" && len(made) > 0 {
			t.Errorf("%s %s %s was refused, yet made something", c.method, c.path, c.body)
		}
	}
}

func writeJSON(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(body)) // the caller may have left
}

//go:build conformance

package openstacksim_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/slipway/slipway/internal/openstacksim"
	"github.com/slipway/slipway/internal/strictapi"
)

// files has the description of the service below each path.
var files = map[string]string{
	"/identity": "identity-v3.14", "/compute": "compute-v2.104", "/network": "network-v2.29",
	"/image": "image-v2.16", "/load-balancer": "load-balancer-v2.27", "/volume": "block-storage-v3.71",
}

var descriptions = sync.OnceValues(func() (all map[string]*strictapi.Description, err error) {
	all = map[string]*strictapi.Description{}
	for base, file := range files {
		var unmended error
		all[base], err = strictapi.Load("openstack/"+file+".yaml", func(doc *openapi3.T) { unmended = mend(doc, base) })
		if err = errors.Join(err, unmended); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	return all, nil
})

// statuses are those that gophercloud expects of a success, where the descriptions guess another.
var statuses = map[string]string{
	"POST /v3/auth/tokens": "201", "POST /v2.1/servers": "202", "POST /v2.1/os-server-groups": "200",
	"POST /v2.1/servers/{server_id}/os-interface": "200", "DELETE /v3/{project_id}/volumes/{id}": "202",
}

// mend keeps, of a schema with a branch for each microversion, the one for ours.
// It changes nothing else of what a request may be.
func mend(doc *openapi3.T, base string) error {
	doc.OpenAPI = "3.0.3" // the validator for 3.1 compiles each schema anew for each request
	if start := doc.Components.Schemas["ServersAction_Start"]; start != nil {
		start.Value.Properties["os-start"].Value.Nullable = true // as an empty schema is in 3.1
	}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			status := statuses[method+" "+path]
			for _, guess := range []string{"200", "201", "204"} {
				if described := operation.Responses.Value(guess); status != "" && described != nil && operation.Responses.Value(status) == nil {
					operation.Responses.Set(status, described)
				}
			}
			for _, response := range operation.Responses.Map() {
				if media := response.Value.Content.Get("application/json"); media != nil && media.Schema != nil {
					mendReply(media.Schema.Value, base, 0)
				}
			}
		}
	}
	version := map[string]string{"/compute": openstacksim.Microversion, "/volume": "3.0"}[base]
	return doc.WalkSchemas(func(_ string, ref *openapi3.SchemaRef) error {
		if s := ref.Value; s != nil && version != "" {
			s.OneOf = slices.DeleteFunc(s.OneOf, func(branch *openapi3.SchemaRef) bool { return !covers(branch.Value, version) })
			if len(s.OneOf) == 1 {
				s.AllOf, s.OneOf = append(s.AllOf, s.OneOf...), nil // whose faults have better messages
			}
		}
		return nil
	})
}

// mendReply adds what the services send, as gophercloud knows, and their descriptions lack:
// links to other pages, null for what is not set, times with no zone, and a token's application
// credential and region IDs.
func mendReply(s *openapi3.Schema, base string, depth int) {
	const deepest = 8
	if s.Format == "date-time" {
		s.Format = ""
	}
	for _, anyName := range s.PatternProperties { // which this validator does not know
		s.AdditionalProperties = openapi3.AdditionalProperties{Schema: anyName}
	}
	s.Nullable = s.Nullable || base == "/network" || base == "/load-balancer"
	inner := slices.Concat(s.OneOf, s.AnyOf, openapi3.SchemaRefs{s.Items})
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		member := s.Properties[name]
		if inner = append(inner, member); depth == 0 && member.Value.Type.Is("array") && !strings.HasSuffix(name, "_links") && s.Properties[name+"_links"] == nil {
			s.WithProperty(name+"_links", openapi3.NewArraySchema().WithItems(openapi3.NewObjectSchema()))
		} else if depth == 0 && name == "token" {
			member.Value.WithProperty("application_credential", openapi3.NewObjectSchema())
		} else if name == "endpoints" && member.Value.Items != nil {
			member.Value.Items.Value.WithProperty("region_id", openapi3.NewStringSchema())
		}
	}
	for _, ref := range inner {
		if ref != nil && depth < deepest {
			mendReply(ref.Value, base, depth+1)
		}
	}
}

func covers(s *openapi3.Schema, version string) bool {
	minor := func(text any, otherwise int) (n int) {
		if _, err := fmt.Sscanf(fmt.Sprint(text), "%d.%d", new(int), &n); err != nil {
			return otherwise
		}
		return n
	}
	limits, _ := s.Extensions["x-openstack"].(map[string]any)
	return minor(limits["min-ver"], 0) <= minor(version, 0) && minor(version, 0) <= minor(limits["max-ver"], 1000)
}

// strict holds each service to its description.
type strict map[string]*strictapi.Checker

func newStrict(next http.Handler) (strict, error) {
	all, err := descriptions()
	s := strict{}
	for base, d := range all {
		s[base] = &strictapi.Checker{Description: d, Next: next, BasePath: base, BareErrors: true,
			Refusal: `{"badRequest": {"code": 400, "message": "the API's description does not allow this request"}}`}
	}
	return s, err
}

func (s strict) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	service, _, _ := strings.Cut(r.URL.Path[1:], "/")
	if checker := s["/"+service]; checker != nil {
		checker.ServeHTTP(w, r)
	} else {
		s["/identity"].ServeHTTP(w, r) // which has no such operation
	}
}

func (s strict) Violations() (all []string) {
	for _, checker := range s {
		all = append(all, checker.Violations()...)
	}
	return all
}

func TestConformanceStrictRejects(t *testing.T) {
	const (
		nova, neutron, octavia = openstacksim.Nova, openstacksim.Neutron, openstacksim.Octavia
		id                     = `"` + openstacksim.ExternalNetwork + `"`
		server                 = `"name": "a", "flavorRef": "3", "imageRef": ` + id + `, "networks": [{"port": ` + id + `}]`
	)
	for _, c := range []struct{ method, path, body, want string }{
		{"POST", nova + "/servers", `{"server": {` + server + `, "tags": ["a"], "user_data": "YQ=="}}`, ""},
		{"POST", nova + "/servers", `{"server": {` + server + `, "userdata": "YQ=="}}`, "userdata"},
		// A later microversion has this member, and an earlier one the next.
		{"POST", nova + "/servers", `{"server": {` + server + `, "hostname": "a"}}`, "hostname"},
		{"POST", nova + "/servers", `{"server": {` + server + `, "personality": []}}`, "personality"},
		{"POST", nova + "/servers", `{"server": {` + server + `, "tags": ["a/b"]}}`, "tags"},
		{"POST", nova + "/os-server-groups", `{"server_group": {"name": "a", "policy": "soft-anti-affinity"}}`, ""},
		{"POST", nova + "/os-server-groups", `{"server_group": {"name": "a", "policies": ["anti-affinity"]}}`, "polic"},
		{"GET", nova + "/servers/detail?tag=a", "", `no parameter "tag"`},
		{"POST", neutron + "/subnets", `{"subnet": {"network_id": ` + id + `, "ip_version": 4, "dns_nameservers": []}}`, ""},
		{"POST", neutron + "/subnets", `{"subnet": {"network_id": ` + id + `, "ip_version": 4, "dns_servers": []}}`, "dns_servers"},
		{"POST", neutron + "/subnets", `{"subnet": {"network_id": ` + id + `}}`, "ip_version"},
		{"POST", neutron + "/ports", `{"port": {"fixed_ips": [{"subnet": ` + id + `}]}}`, `"subnet"`},
		{"POST", octavia + "/lbaas/pools", `{"pool": {"protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}}`, ""},
		{"POST", octavia + "/lbaas/pools", `{"pool": {"protocol": "TCP", "lb_algorithm": "ROUND_ROBIN", "load_balancer_id": ` + id + `}}`, "load_balancer_id"},
		{"POST", octavia + "/lbaas/pools", `{"pool": {"protocol": "tcp", "lb_algorithm": "ROUND_ROBIN"}}`, "protocol"},
		{"GET", "/two" + nova + "/servers/detail", "", "no such operation"},
	} {
		// With no token, the simulator refuses all that the description lets through.
		s, err := newStrict(openstacksim.New(secret))
		if err != nil {
			t.Fatal(err)
		}
		r := httptest.NewRequest(c.method, c.path, strings.NewReader(c.body))
		r.Header.Set("Content-Type", "application/json")
		s.ServeHTTP(httptest.NewRecorder(), r)
		if got := strings.Join(s.Violations(), "\n"); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s %s %s: want a violation with %q, got %q", c.method, c.path, c.body, c.want, got)
		}
	}
}

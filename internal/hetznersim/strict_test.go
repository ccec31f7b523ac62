//go:build conformance

package hetznersim_test

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/slipway/slipway/internal/hetznersim"
	"github.com/slipway/slipway/internal/strictapi"
)

var description = sync.OnceValues(func() (*strictapi.Description, error) { return strictapi.Load("hetzner/hcloud.json", catchUp) })

// catchUp makes the changes to the API that hcloud-go v2.52.0 knows, and the
// description does not.
func catchUp(doc *openapi3.T) {
	schemas := doc.Components.Schemas
	for _, name := range []string{"server", "create_server_request"} {
		s := schemas[name].Value
		s.Required = slices.DeleteFunc(s.Required, func(member string) bool { return member == "datacenter" })
		delete(s.Properties, "datacenter")
	}
	schemas["server_type_location"].Value.WithProperty("available", openapi3.NewBoolSchema()).WithProperty("recommended", openapi3.NewBoolSchema())
	doc.Paths.Value("/load_balancers/{id}").Delete.Responses.Set("201", doc.Paths.Value("/servers/{id}").Delete.Responses.Value("200"))
}

func newStrict(next http.Handler) (*strictapi.Checker, error) {
	d, err := description()
	return &strictapi.Checker{Description: d, Next: next, BasePath: hetznersim.BasePath,
		Refusal: `{"error": {"code": "invalid_input", "message": "the API's description does not allow this request"}}`}, err
}

func writeError(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]map[string]string{"error": {"code": code, "message": message}}) // the caller may have left
}

func TestConformanceStrictRejects(t *testing.T) {
	const server = `"name": "a", "server_type": "cx23", "image": "debian-12"`
	for _, c := range []struct{ method, path, body, reply, want string }{
		{method: "POST", path: "/servers", body: `{` + server + `}`},
		{method: "GET", path: "/servers?sort=id&page=1"},
		{method: "GET", path: "/servers/1"},
		{method: "POST", path: "/servers", body: `{` + server + `, "userdata": ""}`, want: `"userdata" is unsupported`},
		{method: "POST", path: "/servers", body: `{` + server + `, "public_net": {"ipv4_enabled": false}}`, want: `"ipv4_enabled" is unsupported`},
		{method: "POST", path: "/servers", body: `{` + server + `, "datacenter": "fsn1-dc14"}`, want: `"datacenter" is unsupported`},
		{method: "POST", path: "/servers", body: `{` + server + `, "networks": ["1"]}`, want: "must be an integer"},
		{method: "POST", path: "/servers", body: `{` + server + `, "labels": {"a": "b c"}}`, want: "regular expression"},
		{method: "POST", path: "/servers", body: `{"name": "a", "image": "debian-12"}`, want: `"server_type" is missing`},
		{method: "POST", path: "/firewalls", body: `{"name": "a", "rules": [{"direction": "in", "protocol": "tcp", "ports": "1"}]}`, want: `"ports" is unsupported`},
		{method: "POST", path: "/placement_groups", body: `{"name": "a", "type": "cluster"}`, want: "allowed values"},
		{method: "POST", path: "/servers/1/actions/poweron", body: `{}`, want: "takes no body"},
		{method: "GET", path: "/servers?selector=a", want: `no parameter "selector"`},
		{method: "GET", path: "/servers?sort=size", want: "allowed values"},
		{method: "GET", path: "/servers/web", want: `parameter "id"`},
		{method: "GET", path: "/actions", want: `parameter "id"`},
		{method: "PATCH", path: "/servers/1", want: "no such operation"},
		{method: "GET", path: "/servers", reply: `{"servers": []}`, want: `"meta" is missing`},
		{method: "GET", path: "/actions?id=1", reply: `{"actions": [], "more": true}`, want: `"more" is unsupported`},
		{method: "DELETE", path: "/networks/1", reply: `{}`, want: "status is not supported"},
	} {
		cloud := hetznersim.New(hetznersim.Options{Token: token})
		var next http.Handler = cloud
		if c.reply != "" {
			next = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				_, _ = io.WriteString(w, c.reply)
			})
		}
		s, err := newStrict(next)
		if err != nil {
			t.Fatal(err)
		}
		send(s, c.method, c.path, c.body)
		got := strings.Join(s.Violations(), "\n")
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s %s %s: want the violation %q, got %q", c.method, c.path, c.body, c.want, got)
		}
		if made := cloud.Inventory(); c.want != "" && len(made) > 0 {
			t.Errorf("%s %s %s was refused, yet made %q", c.method, c.path, c.body, made)
		}
	}
}

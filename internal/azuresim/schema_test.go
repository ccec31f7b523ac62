//go:build conformance

package azuresim_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/slipway/slipway/internal/azuresim"
)

const schemaBase = "https://schema.management.azure.com/schemas/"

// definitions says where Azure's schemas describe each type that is written.
var definitions = map[string]string{
	"resourceGroups":         "2025-04-01/Microsoft.Resources.json#/subscription_resourceDefinitions/",
	"roleAssignments":        "2022-04-01/Microsoft.Authorization.json#/resourceDefinitions/",
	"userAssignedIdentities": "2024-11-30/Microsoft.ManagedIdentity.json#/resourceDefinitions/",
	"virtualMachines":        "2025-04-01/Microsoft.Compute.json#/resourceDefinitions/",
	"virtualNetworks":        networkDefinitions,
	"networkSecurityGroups":  networkDefinitions,
	"natGateways":            networkDefinitions,
	"publicIPAddresses":      networkDefinitions,
	"loadBalancers":          networkDefinitions,
	"networkInterfaces":      networkDefinitions,
}

const networkDefinitions = "2025-03-01/Microsoft.Network.NRP.json#/resourceDefinitions/"

// readOnly are members that a GET has and the schemas leave out. Azure ignores them in a PUT.
var readOnly = []string{"etag", "provisioningState", "defaultSecurityRules", "macAddress"}

// specs loads Azure's schemas from the folder that SLIPWAY_SPECS names.
type specs string

func (dir specs) Load(url string) (any, error) {
	text, err := os.ReadFile(filepath.Join(string(dir), "azure", strings.TrimPrefix(url, schemaBase)))
	if err != nil {
		return nil, err
	}
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	tighten(doc)
	// The schema says of its own list of sizes that it is no longer kept up.
	if hardware, ok := azuresim.At(doc, "definitions/HardwareProfile/properties").(object); ok {
		hardware["vmSize"] = object{"type": "string"}
	}
	return doc, err
}

// tighten forbids the members that a schema does not list, and a template's expressions.
func tighten(schema any) {
	switch schema := schema.(type) {
	case []any:
		for _, inner := range schema {
			tighten(inner)
		}
	case object:
		if members, _ := schema["properties"].(object); len(members) > 0 && schema["type"] == "object" && schema["additionalProperties"] == nil {
			schema["additionalProperties"] = false
			delete(members, "resources") // only a template nests those
		}
		if branches, ok := schema["oneOf"].([]any); ok && len(branches) > 1 {
			schema["oneOf"] = slices.DeleteFunc(branches, func(branch any) bool {
				return strings.HasSuffix(fmt.Sprint(azuresim.At(branch, "$ref")), "/expression")
			})
		}
		for _, inner := range schema {
			tighten(inner)
		}
	}
}

var schemas = sync.OnceValues(func() (map[string]*jsonschema.Schema, error) {
	dir := os.Getenv("SLIPWAY_SPECS")
	if dir == "" {
		return nil, errors.New("SLIPWAY_SPECS is not set; point it at the folder that holds azure/")
	}
	compiler, compiled := jsonschema.NewCompiler(), map[string]*jsonschema.Schema{}
	compiler.UseLoader(specs(dir))
	for name, at := range definitions {
		var err error
		if compiled[name], err = compiler.Compile(schemaBase + at + name); err != nil {
			return nil, err
		}
	}
	return compiled, nil
})

// strict holds each request's body and API version to Azure's schemas.
type strict struct {
	next    http.Handler
	schemas map[string]*jsonschema.Schema

	mu         sync.Mutex
	violations []string
}

func newStrict(next http.Handler) (*strict, error) {
	compiled, err := schemas()
	return &strict{next: next, schemas: compiled}, err
}

func (s *strict) Violations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.violations)
}

func (s *strict) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // the suite has read it before
	r.Body = io.NopCloser(bytes.NewReader(body))
	if len(body) > 0 && !azuresim.IsLogin(r) {
		if err := s.check(r, body); err != nil {
			s.mu.Lock()
			s.violations = append(s.violations, fmt.Sprintf("%s %s: %v", r.Method, r.URL.Path, err))
			s.mu.Unlock()
		}
	}
	s.next.ServeHTTP(w, r)
}

// check judges a body as the resource of a template, which also has what the URL says.
func (s *strict) check(r *http.Request, body []byte) error {
	var resource object
	if err := json.Unmarshal(body, &resource); err != nil || r.Header.Get("Content-Type") != "application/json" {
		return errors.Join(errors.New("the body is not a JSON object"), err)
	}
	dir, name := path.Split(r.URL.Path)
	kind, namespace, version := path.Base(dir), path.Base(path.Dir(path.Clean(dir))), r.URL.Query().Get("api-version")
	switch {
	case kind == "resourceGroups":
		namespace = "Microsoft.Resources"
	case kind == "disks" && r.Method == http.MethodPatch && len(resource) == 1 && resource["tags"] != nil:
		// The schemas lack disks, whose tags are like a machine's.
		kind, version = "virtualMachines", "2025-04-01"
	case s.schemas[kind] == nil:
		return errors.New("no schema describes it")
	}
	if r.Header.Get("If-Match") != "" {
		dropReadOnly(resource)
	}
	for member, value := range (object{"name": name, "type": namespace + "/" + kind, "apiVersion": version, "properties": object{}}) {
		if resource[member] == nil {
			resource[member] = value
		}
	}
	if r.Method == http.MethodPatch && resource["location"] == nil {
		resource["location"] = azuresim.Location
	}
	return s.schemas[kind].Validate(resource)
}

func dropReadOnly(value any) {
	switch value := value.(type) {
	case []any:
		for _, inner := range value {
			dropReadOnly(inner)
			// A part's type is read-only too.
			if part, ok := inner.(object); ok && part["name"] != nil {
				delete(part, "type")
			}
		}
	case object:
		for name, inner := range value {
			if dropReadOnly(inner); slices.Contains(readOnly, name) {
				delete(value, name)
			}
		}
	}
}

func TestConformanceSchemasCatchMistakes(t *testing.T) {
	const (
		group   = azuresim.Subscription + "/resourceGroups/g"
		machine = group + "/providers/Microsoft.Compute/virtualMachines/m?api-version=2025-04-01"
		rules   = group + "/providers/Microsoft.Network/networkSecurityGroups/n?api-version=2025-03-01"
		rule    = `{"properties": {"securityRules": [{"name": "r", "properties": {"protocol": "Tcp", "access": "Allow", "direction": "Inbound", "priority": 200, "sourcePortRange": "*"}}]}}`
	)
	for _, c := range []struct{ url, body, old, mistake, complaint string }{
		{machine, `{"properties": {"hardwareProfile": {"vmSize": "Standard_D2s_v5"}}}`, "vmSize", "vmsize", "vmsize"},
		{group + "?api-version=2025-04-01", `{"location": "westeurope", "tags": {}}`, "tags", "tag", "'tag'"},
		{rules, rule, "sourcePortRange", "sourcePortRnage", "sourcePortRnage"},
		{rules, rule, "Tcp", "TCP", "protocol"},
		{rules, rule, "200", `"[200]"`, "priority"},
		{rules, rule, "2025-03-01", "2024-05-01", "apiVersion"},
	} {
		s, err := newStrict(http.NotFoundHandler())
		if err != nil {
			t.Fatal(err)
		}
		for i, written := range []string{c.old, c.mistake} {
			r := httptest.NewRequest("PUT", strings.Replace(c.url, c.old, written, 1), strings.NewReader(strings.Replace(c.body, c.old, written, 1)))
			r.Header.Set("Content-Type", "application/json")
			s.ServeHTTP(httptest.NewRecorder(), r)
			if found := s.Violations(); len(found) != i || i == 1 && !strings.Contains(found[0], c.complaint) {
				t.Errorf("with %s, the violations are %q", written, found)
			}
		}
	}
}

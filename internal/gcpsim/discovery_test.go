//go:build conformance

package gcpsim_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/slipway/slipway/internal/gcpsim"
)

// discovery is Google's description of one API.
type discovery struct {
	discoveryResource
	Parameters map[string]*schema
	Schemas    map[string]*schema
	methods    []*method
}

type discoveryResource struct {
	Methods   map[string]*method
	Resources map[string]discoveryResource
}

type method struct {
	ID, HTTPMethod, FlatPath string
	Parameters               map[string]*schema
	Request, Response        *schema
	segments                 []string
}

type schema struct {
	Ref                         string `json:"$ref"`
	Type, Format                string
	Location, Pattern           string
	Enum                        []string
	ReadOnly                    bool
	Annotations                 struct{ Required []string }
	Properties                  map[string]*schema
	Items, AdditionalProperties *schema
}

// discoveries maps the path of each service to its description.
var discoveries = sync.OnceValues(func() (map[string]*discovery, error) {
	all := map[string]*discovery{}
	for prefix, name := range map[string]string{gcpsim.ComputePath: "compute", gcpsim.IAMPath: "iam", gcpsim.ResourceManagerPath: "cloudresourcemanager"} {
		text, err := os.ReadFile(filepath.Join(os.Getenv("SLIPWAY_SPECS"), "gcp", name+"-api.json"))
		d := new(discovery)
		if err == nil {
			err = json.Unmarshal(text, d)
		}
		if err != nil {
			return nil, fmt.Errorf("%w; set SLIPWAY_SPECS to the folder of API descriptions", err)
		}
		d.gather(d.discoveryResource)
		all[prefix+"/"] = d
	}
	return all, nil
})

func (d *discovery) gather(r discoveryResource) {
	for _, m := range r.Methods {
		m.segments, d.methods = strings.Split(m.FlatPath, "/"), append(d.methods, m)
	}
	for _, inner := range r.Resources {
		d.gather(inner)
	}
}

// match gives the values of the path's parameters, or nil if the path is not the method's.
func (m *method) match(segments []string) (values map[string]string) {
	if len(segments) != len(m.segments) {
		return nil
	}
	for i, want := range m.segments {
		if want[0] != '{' && want != segments[i] {
			return nil
		}
	}
	values = map[string]string{}
	for i, want := range m.segments {
		if name, verb, isParameter := strings.Cut(want, "}"); isParameter {
			value, ok := strings.CutSuffix(segments[i], verb)
			if values[name[1:]] = value; !ok || strings.Contains(value, ":") {
				return nil
			}
		}
	}
	return values
}

var patterns sync.Map

func matches(pattern, text string) bool {
	compiled, ok := patterns.Load(pattern)
	if !ok {
		compiled = regexp.MustCompile("^(?:" + pattern + ")$")
		patterns.Store(pattern, compiled)
	}
	return compiled.(*regexp.Regexp).MatchString(text)
}

// judge gathers the faults of one request and its reply.
type judge struct {
	*discovery
	method *method
	// sent says that a value is a request's.
	sent   bool
	faults []string
}

func (j *judge) unless(holds bool, at, fault string) {
	if !holds {
		j.faults = append(j.faults, at+" "+fault)
	}
}

func (j *judge) text(s *schema, at, value string) {
	var err error
	switch s.Format {
	case "int32", "int64":
		_, err = strconv.ParseInt(value, 10, 64)
	case "uint32", "uint64":
		_, err = strconv.ParseUint(value, 10, 64)
	case "byte":
		_, err = base64.StdEncoding.DecodeString(value)
	}
	j.unless(err == nil, at, "is no "+s.Format)
	j.unless(s.Enum == nil || slices.Contains(s.Enum, value), at, "is none of its values")
	j.unless(s.Pattern == "" || matches(s.Pattern, value), at, "does not match its pattern")
}

func (j *judge) value(s *schema, at string, value any) {
	if s.Ref != "" {
		s = j.Schemas[s.Ref]
	}
	var found []string
	switch value := value.(type) {
	case string:
		found = []string{"string"}
		j.text(s, at, value)
	case bool:
		found = []string{"boolean"}
	case float64:
		found = []string{"integer", "number"}
	case []any:
		found = []string{"array"}
		for _, element := range value {
			if s.Items != nil {
				j.value(s.Items, at+"[]", element)
			}
		}
	case gcpsim.Object:
		found = []string{"object"}
		j.object(s, at, value)
	}
	j.unless(s.Type == "any" || slices.Contains(found, s.Type), at, "is no "+s.Type)
}

func (j *judge) object(s *schema, at string, value gcpsim.Object) {
	for name, member := range value {
		described := s.Properties[name]
		if described == nil {
			described = s.AdditionalProperties
		}
		if j.unless(described != nil, at+"."+name, "is unknown"); described != nil {
			j.unless(!j.sent || !described.ReadOnly, at+"."+name, "is for output only")
			j.value(described, at+"."+name, member)
		}
	}
	for name, described := range s.Properties {
		if j.sent && slices.Contains(described.Annotations.Required, j.method.ID) {
			j.unless(value[name] != nil, at+"."+name, "is required")
		}
	}
}

func (j *judge) body(s *schema, what string, text []byte) {
	var value any
	j.unless((s == nil) == (len(text) == 0), what, "must have a body just if the method describes one")
	if s != nil && len(text) > 0 {
		j.unless(json.Unmarshal(text, &value) == nil, what, "is not JSON")
		j.value(s, what, value)
	}
}

func (j *judge) request(r *http.Request, path string, body []byte) {
	segments := strings.Split(path, "/")
	for _, m := range j.methods {
		if values := m.match(segments); values != nil && m.HTTPMethod == r.Method {
			j.method = m
			for name, value := range values {
				if described := m.Parameters[name]; described != nil {
					j.text(described, name, value)
				}
			}
			break
		}
	}
	if j.unless(j.method != nil, "the method", "is unknown"); j.method == nil {
		return
	}
	for name, values := range r.URL.Query() {
		described := j.method.Parameters[name]
		if described == nil {
			described = j.Parameters[name]
		}
		if j.unless(described != nil && described.Location == "query", "the parameter "+name, "is unknown"); described != nil {
			j.text(described, name, values[0])
		}
	}
	if fields := r.URL.Query().Get("fields"); fields != "" {
		s := j.Schemas[j.method.Response.Ref]
		if _, inner, listed := strings.Cut(strings.TrimSuffix(fields, ")"), "items("); listed {
			s, fields = j.Schemas[s.Properties["items"].Items.Ref], inner
		}
		for name := range strings.SplitSeq(fields, ",") {
			j.unless(s.Properties[name] != nil, "the field "+name, "is unknown")
		}
	}
	j.sent = true
	j.body(j.method.Request, "request", body)
	j.sent = false
}

// strict notes whatever passes through it that Google's descriptions do not allow.
type strict struct {
	cloud        http.Handler
	descriptions map[string]*discovery

	mu         sync.Mutex
	violations []string
}

func newStrict(cloud http.Handler) (*strict, error) {
	descriptions, err := discoveries()
	return &strict{cloud: cloud, descriptions: descriptions}, err
}

func (s *strict) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // what was cut short does not parse
	r.Body = io.NopCloser(bytes.NewReader(body))
	reply, j := httptest.NewRecorder(), judge{}
	s.cloud.ServeHTTP(reply, r)
	for prefix, d := range s.descriptions {
		if path, ok := strings.CutPrefix(r.URL.Path, prefix); ok {
			j.discovery = d
			if j.request(r, path, body); j.method != nil && reply.Code == http.StatusOK {
				j.body(j.method.Response, "reply", reply.Body.Bytes())
			}
		}
	}
	// This is also where a request for the metadata server would end.
	j.unless(j.discovery != nil || r.URL.Path == gcpsim.TokenPath, "the service", "is unknown")
	s.mu.Lock()
	for _, fault := range j.faults {
		s.violations = append(s.violations, r.Method+" "+r.URL.Path+": "+fault)
	}
	s.mu.Unlock()
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()) // fails only if the client has gone
}

func (s *strict) Violations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.violations)
}

func TestConformanceGCPDiscoveryCatchesMistakes(t *testing.T) {
	const compute = gcpsim.ComputePath + "/projects/demo-project/"
	const firewalls = compute + "global/firewalls"
	for _, c := range []struct{ method, path, body, reply, want string }{
		{"POST", firewalls, `{"name": "a", "sourceRanges": ["10.0.0.0/8"], "allowed": [{"IPProtocol": "tcp"}]}`, `{}`, ""},
		{"POST", firewalls, `{"name": "a", "sourceRange": ["10.0.0.0/8"]}`, `{}`, "request.sourceRange is unknown"},
		{"POST", firewalls, `{"name": "a", "allowed": [{"ipProtocol": "tcp"}]}`, `{}`, "request.allowed[].ipProtocol is unknown"},
		{"POST", firewalls, `{"name": "a", "labels": {}}`, `{}`, "request.labels is unknown"},
		{"POST", firewalls, `{"name": "a", "direction": "IN"}`, `{}`, "request.direction is none of its values"},
		{"POST", firewalls, `{"name": "a", "disabled": "no"}`, `{}`, "request.disabled is no boolean"},
		{"POST", firewalls, `{"name": "1a"}`, `{}`, "request.name does not match its pattern"},
		{"POST", firewalls, `{}`, `{}`, "request.name is required"},
		{"POST", firewalls + "?requestID=1", `{"name": "a"}`, `{}`, "the parameter requestID is unknown"},
		{"POST", compute + "global/firewall", `{"name": "a"}`, `{}`, "the method is unknown"},
		{"POST", compute + "zones/z/disks", `{"name": "a", "sizeGb": 10}`, `{}`, "request.sizeGb is no string"},
		{"GET", firewalls + "?fields=items(name,status)", ``, `{}`, "the field status is unknown"},
		{"GET", firewalls + "/a", ``, `{"id": "seven"}`, "reply.id is no uint64"},
		{"POST", gcpsim.ResourceManagerPath + "/v1/projects/p:setIamPolicy", `{"policy": {"eTag": "AA=="}}`, `{}`, "request.policy.eTag is unknown"},
		{"GET", "/computeMetadata/v1/", ``, ``, "the service is unknown"},
	} {
		s, err := newStrict(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, c.reply) }))
		if err != nil {
			t.Fatal(err)
		}
		s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(c.method, c.path, strings.NewReader(c.body)))
		if _, got, _ := strings.Cut(strings.Join(s.Violations(), "\n"), ": "); got != c.want {
			t.Errorf("%s %s %s: got %q, want %q", c.method, c.path, c.body, got, c.want)
		}
	}
}

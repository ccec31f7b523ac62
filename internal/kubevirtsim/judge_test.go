//go:build linux && conformance

package kubevirtsim_test

import (
	"encoding/json"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/kubevirtsim"
)

// testTheJudge shows that what would be wrong in a plugin's request fails the suite.
func testTheJudge(t *testing.T, infrastructure *kubevirtsim.Infrastructure) {
	const strict, domain = "?fieldValidation=Strict", `"domain":`
	inline := func(size int) string {
		return `"volumes": [{"name": "init", "cloudInitNoCloud": {"userData": "` + strings.Repeat("x", size) + `"}}], ` + domain
	}
	for name, c := range map[string]struct{ kind, query, old, new, violation string }{
		"a sound VM":                    {machines, strict, domain, inline(kubevirtsim.InlineLimit), ""},
		"too much inline user data":     {machines, strict, domain, inline(kubevirtsim.InlineLimit + 1), "over the limit of 2048 bytes"},
		"a misspelt field of a VM":      {machines, strict, `"runStrategy"`, `"runStrategie"`, `unknown field \"spec.runStrategie\"`},
		"a deep misspelt field":         {machines, strict, `"devices":{}`, `"devices":{"rgn":{}}`, `spec.template.spec.domain.devices.rgn`},
		"a field of another type":       {machines, strict, `"1Gi"`, `true`, "must be of type integer,string"},
		"a misspelt field of a Service": {services, strict, `"targetPort"`, `"targetport"`, `unknown field \"spec.ports[0].targetport\"`},
		"no strict validation":          {services, "", "", "", "not under strict field validation"},
		"a right beyond the Role":       {kubevirtsim.DataVolumes, strict, "", "", "cannot create resource"},
	} {
		t.Run(name, func(t *testing.T) {
			namespace, err := infrastructure.Namespace()
			check(t, err)
			body := bodies[c.kind]()
			body["metadata"] = object{"name": "tried"}
			text, err := json.Marshal(body)
			check(t, err)
			request := httptest.NewRequest("POST", namespace.Path(c.kind)+c.query, strings.NewReader(strings.Replace(string(text), c.old, c.new, 1)))
			request.Header.Set("Authorization", "Bearer "+token)
			request.Header.Set("Content-Type", "application/json")
			namespace.ServeHTTP(httptest.NewRecorder(), request)
			if got := strings.Join(namespace.Violations(), "\n"); !strings.Contains(got, c.violation) || (got == "") != (c.violation == "") {
				t.Errorf("got the violations %q, want %q", got, c.violation)
			}
		})
	}
}

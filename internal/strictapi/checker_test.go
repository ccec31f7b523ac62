package strictapi_test

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/strictapi"
)

const pets = `
info: {title: pets, version: "1"}
paths:
  /pets/{id}:
    parameters:
      - {in: path, name: id, required: true, schema: {type: integer}}
      - {in: query, name: dry, schema: {type: boolean}}
    put:
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/pet"}}}}
      responses:
        "200": {description: ok, content: {application/json: {schema: {$ref: "#/components/schemas/pet"}}}}
  /pets/mine:
    put:
      responses: {2xx: {description: ok}}
components:
  schemas:
    pet:
      allOf:
        - properties:
            name: {type: string}
            notes: {type: object, additionalProperties: {properties: {text: {type: string}}}}
            toys: {type: array, items: {properties: {kind: {type: string}}}}
        - oneOf:
            - {required: [fins], properties: {fins: {type: integer}, salt: {type: boolean}}}
            - {properties: {legs: {type: integer}}}
`

func TestChecker(t *testing.T) {
	for _, version := range []string{"3.0.3", "3.1.0"} {
		description, err := strictapi.Parse([]byte("openapi: "+version+pets), nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range []struct{ path, body, reply, want string }{
			{path: "/pets/1?dry=true", body: `{"name": "a", "fins": 2, "salt": true, "toys": [{"kind": "b"}], "notes": {"c": {"text": "d"}}}`},
			{path: "/pets/mine"},
			{path: "/pets/mine", body: `{}`, want: "takes no body"},
			{path: "/pets/yours", want: `parameter "id"`},
			{path: "/pets/1?wet=true", want: `no parameter "wet"`},
			{path: "/pets", want: "no such operation"},
			{path: "/pets/1", body: `{"name": 1}`, want: "string"},
			{path: "/pets/1", body: `{"nick": "a"}`, want: `"nick" is unsupported`},
			{path: "/pets/1", body: `{"legs": 4, "salt": true}`, want: `"salt" is unsupported`},
			{path: "/pets/1", body: `{"toys": [{"knid": "b"}]}`, want: `"/toys/0/": property "knid"`},
			{path: "/pets/1", body: `{"notes": {"c": {"txet": "d"}}}`, want: `"txet" is unsupported`},
			{path: "/pets/1", reply: `{"wings": 2}`, want: `the reply: at "/": property "wings"`},
		} {
			reached := false
			checker := &strictapi.Checker{Description: description, BasePath: "/v1", Next: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				reached = true
				w.Header().Set("Content-Type", "application/json")
				_, _ = io.WriteString(w, cmp.Or(c.reply, "{}"))
			})}
			r := httptest.NewRequest(http.MethodPut, "/v1"+c.path, strings.NewReader(c.body))
			r.Header.Set("Content-Type", "application/json")
			checker.ServeHTTP(httptest.NewRecorder(), r)
			got := strings.Join(checker.Violations(), "\n")
			if (got == "") != (c.want == "") || !strings.Contains(got, c.want) || reached != (c.want == "" || c.reply != "") {
				t.Errorf("%s: %s %s: want the violation %q, got %q; passed on: %t", version, c.path, c.body, c.want, got, reached)
			}
		}
	}
}

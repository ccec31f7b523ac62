// Command abischema writes the JSON Schemas of the ABI's messages to abi/schema.
// Run it from the module's root after changing a type in abi.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/slipway/slipway/abi"
)

var messages = []any{
	abi.Envelope{}, abi.Manifest{}, abi.Placeholder{},
	abi.ValidateRequest{}, abi.ValidateResponse{},
	abi.ModelRequest{}, abi.ModelResponse{},
	abi.ObserveRequest{}, abi.ObserveResponse{},
	abi.WriteRequest{}, abi.WriteResponse{},
	abi.PollRequest{}, abi.PollResponse{},
	abi.BootstrapRequest{}, abi.BootstrapResponse{},
	abi.EndpointRequest{}, abi.EndpointResponse{},
	abi.CCMRequest{}, abi.CCMResponse{},
	abi.AddonsRequest{}, abi.AddonsResponse{},
	abi.HTTPRequest{}, abi.HTTPResponse{},
	abi.FSRequest{}, abi.FSResponse{},
	abi.LogRequest{},
}

func main() {
	if err := write("abi"); err != nil {
		fmt.Fprintln(os.Stderr, "abischema:", err)
		os.Exit(1)
	}
}

func write(abiDir string) error {
	files, err := generate(abiDir)
	if err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(abiDir, "schema", name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// generate returns the content of each schema file, by name.
func generate(abiDir string) (map[string][]byte, error) {
	src, err := readSource(abiDir)
	if err != nil {
		return nil, err
	}
	options := &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {},
		// A Selector holds Selectors, which only a reference can say.
		reflect.TypeFor[map[string]abi.Selector](): {Type: "object", AdditionalProperties: &jsonschema.Schema{Ref: "#/$defs/Selector"}},
	}}
	describe := func(t reflect.Type) (*jsonschema.Schema, error) {
		schema, err := jsonschema.ForType(t, options)
		if err == nil {
			src.annotate(schema, t)
			schema.Description = src.docs[t.Name()]
		}
		return schema, err
	}
	files := map[string][]byte{}
	for _, message := range messages {
		t := reflect.TypeOf(message)
		schema, err := describe(t)
		if err != nil {
			return nil, err
		}
		if t == reflect.TypeFor[abi.HTTPRequest]() {
			selector, err := describe(reflect.TypeFor[abi.Selector]())
			if err != nil {
				return nil, err
			}
			schema.Defs = map[string]*jsonschema.Schema{"Selector": selector}
		}
		schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", t.Name()
		content, err := json.MarshalIndent(schema, "", "  ")
		if err != nil {
			return nil, err
		}
		files[t.Name()+".json"] = append(content, '\n')
	}
	return files, nil
}

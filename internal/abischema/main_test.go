package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const abiDir = "../../abi"

func TestSchemasAreCurrent(t *testing.T) {
	files, err := generate(abiDir)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, _ := os.ReadFile(filepath.Join(abiDir, "schema", name)); !bytes.Equal(got, want) {
			t.Errorf("abi/schema/%s is out of date; run `go run ./internal/abischema`", name)
		}
	}
	if entries, err := os.ReadDir(filepath.Join(abiDir, "schema")); len(entries) != len(files) {
		t.Errorf("abi/schema has %d files for %d messages (%v)", len(entries), len(files), err)
	}
	src, err := readSource(abiDir)
	if err != nil {
		t.Fatal(err)
	}
	for name := range src.docs {
		isMessage := !strings.Contains(name, ".") && (strings.HasSuffix(name, "Request") || strings.HasSuffix(name, "Response"))
		if isMessage && files[name+".json"] == nil {
			t.Errorf("abi.%s has no schema; add it to messages", name)
		}
	}
}

// The judge is another library than the one that wrote the schemas.
func TestSchemasJudgeMessages(t *testing.T) {
	for _, c := range []struct {
		schema, message string
		valid           bool
	}{
		{"Envelope", `{"result": {"any": [1]}}`, true},
		{"Envelope", `{"error": {"class": "later", "message": "", "later": 1}}`, true},
		{"Envelope", `{"error": {"class": "retry"}}`, false},
		{"ModelResponse", `{"tasks": [{"kind": "k", "name": "n", "spec": {"a": {"$machine": "name"}, "b": null}}]}`, true},
		{"ModelResponse", `{"templates": [{"pool": "cp", "tasks": []}]}`, false},
		{"HTTPRequest", `{"endpoint": "api", "method": "GET", "url": "/", "header": {"a": 1}}`, false},
		{"HTTPRequest", `{"endpoint": "api", "method": "GET", "url": "/", "select": {"format": "xml", "fields": {"a": {"path": "a", "fields": {"b": {"path": "b"}}}}}}`, true},
		{"HTTPRequest", `{"endpoint": "api", "method": "GET", "url": "/", "select": {"format": "xml", "fields": {"a": {"path": "a", "fields": {"b": {"path": 1}}}}}}`, false},
	} {
		schema, err := jsonschema.NewCompiler().Compile(filepath.Join(abiDir, "schema", c.schema+".json"))
		if err != nil {
			t.Fatal(err)
		}
		message, err := jsonschema.UnmarshalJSON(strings.NewReader(c.message))
		if err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(message); (err == nil) != c.valid {
			t.Errorf("%s as %s: %v", c.message, c.schema, err)
		}
	}
}

// The schemas allow members that they do not know, so the types must know each one too.
func TestTheReferenceHasSoundExamples(t *testing.T) {
	page, err := os.ReadFile("../../docs/abi.md")
	examples := regexp.MustCompile("(?s)```json(.*?)\n(.*?)```").FindAllSubmatch(page, -1)
	if err != nil || len(examples) == 0 {
		t.Fatalf("found %d examples: %v", len(examples), err)
	}
	for _, example := range examples {
		name, text := strings.TrimSpace(string(example[1])), example[2]
		i := slices.IndexFunc(messages, func(m any) bool { return reflect.TypeOf(m).Name() == name })
		schema, err := jsonschema.NewCompiler().Compile(filepath.Join(abiDir, "schema", name+".json"))
		if i < 0 || err != nil {
			t.Fatalf("the example %s is of no message: %v", text, err)
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		message, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err := errors.Join(err, schema.Validate(message), decoder.Decode(reflect.New(reflect.TypeOf(messages[i])).Interface())); err != nil {
			t.Errorf("%s as %s: %v", text, name, err)
		}
	}
}

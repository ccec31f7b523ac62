package compat

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// Schema lists a JSON Schema's members at every depth, with their types and known values. An object's
// required members are one line, since one more breaks its writers and one fewer its readers.
func Schema(path string, s *jsonschema.Schema) []string {
	lines := []string{path + ": " + typeOf(s)}
	if len(s.Properties) > 0 {
		lines = append(lines, fmt.Sprintf("%s requires %v", path, sorted(s.Required)))
	}
	for _, value := range slices.Concat(s.Enum, s.Examples) {
		lines = append(lines, fmt.Sprintf("%s may be %q", path, value))
	}
	for name, member := range s.Properties {
		lines = append(lines, Schema(path+"."+name, member)...)
	}
	for name, definition := range s.Defs {
		lines = append(lines, Schema(path+"#"+name, definition)...)
	}
	if s.Items != nil {
		lines = append(lines, Schema(path+"[]", s.Items)...)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Not == nil {
		lines = append(lines, Schema(path+".*", s.AdditionalProperties)...)
	}
	return lines
}

func typeOf(s *jsonschema.Schema) string {
	if name := s.Ref + s.Type + strings.Join(s.Types, " or "); name != "" {
		return name
	}
	return "any"
}

// Output is like [Schema] for what Slipway only writes, where a new member may always be there.
func Output(path string, s *jsonschema.Schema) (lines []string) {
	for _, line := range Schema(path, s) {
		object, required, found := strings.Cut(line, " requires [")
		if !found {
			lines = append(lines, line)
		}
		for name := range strings.FieldsSeq(strings.TrimSuffix(required, "]")) {
			lines = append(lines, object+"."+name+" is always there")
		}
	}
	return lines
}

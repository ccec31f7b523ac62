package strictapi

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/getkin/kin-openapi/openapi3"
)

// checkMembers finds a member that no schema lists, in a body that is otherwise valid.
func checkMembers(content openapi3.Content, mediaType string, body []byte) error {
	var value any
	if media := content.Get(mediaType); media != nil && media.Schema != nil && json.Unmarshal(body, &value) == nil {
		return unlisted(openapi3.SchemaRefs{media.Schema}, value, "")
	}
	return nil
}

// unlisted judges a value by all its schemas together. Closing each of them
// would not do, since every part of an allOf would refuse the others' members.
func unlisted(refs openapi3.SchemaRefs, value any, at string) error {
	switch value := value.(type) {
	case []any:
		var items openapi3.SchemaRefs
		for _, s := range applying(refs, value) {
			items = append(items, s.Items)
		}
		for i, item := range value {
			if err := unlisted(items, item, fmt.Sprintf("%s/%d", at, i)); err != nil {
				return err
			}
		}
	case map[string]any:
		schemas := applying(refs, value)
		closed := slices.ContainsFunc(schemas, func(s *openapi3.Schema) bool { return len(s.Properties) > 0 }) && !slices.ContainsFunc(schemas, isOpen)
		for _, name := range slices.Sorted(maps.Keys(value)) {
			var inner openapi3.SchemaRefs
			for _, s := range schemas {
				if listed := s.Properties[name]; listed != nil {
					inner = append(inner, listed)
				} else if other := s.AdditionalProperties.Schema; other != nil {
					inner = append(inner, other)
				}
			}
			if closed && len(inner) == 0 {
				return fmt.Errorf("at %q: property %q is unsupported", at+"/", name)
			}
			if err := unlisted(inner, value[name], at+"/"+name); err != nil {
				return err
			}
		}
	}
	return nil
}

// isOpen reports whether a schema says outright that it takes other members.
func isOpen(s *openapi3.Schema) bool {
	other := s.AdditionalProperties
	return other.Schema != nil || other.Has != nil && *other.Has || len(s.PatternProperties) > 0
}

// applying returns the schemas, their parts, and those of their branches that the value fits.
func applying(refs openapi3.SchemaRefs, value any) (all []*openapi3.Schema) {
	for _, ref := range refs {
		if ref == nil {
			continue
		}
		s := ref.Value
		fitting := slices.DeleteFunc(slices.Concat(s.OneOf, s.AnyOf), func(branch *openapi3.SchemaRef) bool {
			return branch.Value.VisitJSON(value) != nil
		})
		all = append(append(all, s), applying(slices.Concat(s.AllOf, fitting), value)...)
	}
	return all
}

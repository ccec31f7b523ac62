// Package strictapi holds a simulated cloud and its callers to the cloud's
// OpenAPI description, version 3.0 or 3.1. It is stricter than OpenAPI, which
// lets through a misspelt member or query parameter.
package strictapi

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// Description is an API's description. It is slow to load and safe to share.
type Description struct{ doc *openapi3.T }

// Load reads the file of that name, such as "hetzner/hcloud.json", in the folder
// that SLIPWAY_SPECS names. See [Parse].
func Load(name string, mend func(*openapi3.T)) (*Description, error) {
	dir := os.Getenv("SLIPWAY_SPECS")
	if dir == "" {
		return nil, fmt.Errorf("SLIPWAY_SPECS is not set; point it at the folder that holds %s", name)
	}
	text, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	return Parse(text, mend)
}

// Parse reads a description in JSON or YAML. mend, unless nil, corrects it where
// it is known to be wrong.
func Parse(text []byte, mend func(*openapi3.T)) (*Description, error) {
	doc, err := openapi3.NewLoader().LoadFromData(text)
	if err != nil {
		return nil, fmt.Errorf("read the API's description: %w", err)
	}
	for _, item := range doc.Paths.Map() {
		for _, operation := range item.Operations() {
			// Some descriptions spell a range of statuses "4xx", which would match nothing.
			for status, response := range operation.Responses.Map() {
				if strings.HasSuffix(status, "xx") {
					operation.Responses.Set(strings.ToUpper(status), response)
				}
			}
		}
	}
	if mend != nil {
		mend(doc)
	}
	// Descriptions say oneOf of branches that overlap, and mean anyOf.
	return &Description{doc}, doc.WalkSchemas(func(_ string, ref *openapi3.SchemaRef) error {
		if s := ref.Value; s != nil && s.Discriminator == nil && len(s.AnyOf) == 0 {
			s.AnyOf, s.OneOf = s.OneOf, nil
		}
		return nil
	})
}

// find returns the template that describes a path, and the values of its
// parameters. A literal segment wins over a parameter, from the left.
func (d *Description) find(path string) (best string, values map[string]string) {
	segments, bestRank := strings.Split(path, "/"), ""
templates:
	for _, template := range d.doc.Paths.Keys() {
		parts := strings.Split(template, "/")
		if len(parts) != len(segments) {
			continue
		}
		rank, found := "", map[string]string{}
		for i, part := range parts {
			switch {
			case part == segments[i]:
				rank += "1"
			case strings.HasPrefix(part, "{") && segments[i] != "":
				rank += "0"
				found[strings.Trim(part, "{}")] = segments[i]
			default:
				continue templates
			}
		}
		if rank > bestRank || rank == bestRank && template < best {
			best, bestRank, values = template, rank, found
		}
	}
	return best, values
}

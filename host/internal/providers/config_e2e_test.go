//go:build linux && e2e

package providers

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gopkg.in/gcfg.v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/ccm"
)

const awkward = ` a"b\c\"d\\n'#;: {e} $(F) é\`

// requireCredentialsSurvive gives every part of every credential an awkward value.
// A text must then be just that value, or a document from which it can be read.
func requireCredentialsSurvive(t *testing.T, texts map[string]abi.Text) {
	secrets := ccm.AddonSecrets{Secrets: []abi.Secret{{Namespace: "default", Name: "texts", Data: texts}}}
	credentials, err := secrets.Find(func(abi.SecretRef) (string, error) { return awkward, nil })
	check(t, err)
	objects, err := secrets.Objects(&credentials)
	check(t, err)
	var filled corev1.Secret
	check(t, json.Unmarshal(objects[0].JSON, &filled))

	for name, text := range texts {
		var quotings []abi.Quoting
		for _, part := range text {
			if part.Secret != nil {
				quotings = append(quotings, part.Secret.Quote)
			}
		}
		content := filled.Data[name]
		var document any = string(content)
		if slices.Contains(quotings, abi.QuoteINI) {
			document = readINI(t, string(content))
		} else if slices.Contains(quotings, abi.QuoteJSON) {
			check(t, yaml.Unmarshal(content, &document))
		}
		written, err := json.Marshal(document)
		check(t, err)
		value, _ := json.Marshal(awkward)
		if got := strings.Count(string(written), string(value)); got != len(quotings) {
			t.Errorf("%s gives back %d of its %d secrets:\n%s", name, got, len(quotings), content)
		}
	}
}

var iniName = regexp.MustCompile(`(?m)^(\[)?([A-Za-z][\w-]*)( ")?`)

// readINI reads a file with gcfg, into a struct that has its sections and keys.
func readINI(t *testing.T, content string) any {
	field := func(i int, name string, of reflect.Type) reflect.StructField {
		return reflect.StructField{Name: fmt.Sprint("F", i), Type: of, Tag: reflect.StructTag(fmt.Sprintf("gcfg:%q", name))}
	}
	names := iniName.FindAllStringSubmatch(content, -1)
	var keys, sections []reflect.StructField
	for i, name := range names {
		if name[1] == "" {
			keys = append(keys, field(i, name[2], reflect.TypeFor[[]string]()))
		}
	}
	for i, name := range names {
		if section := reflect.StructOf(keys); name[3] != "" {
			sections = append(sections, field(i, name[2], reflect.MapOf(reflect.TypeFor[string](), reflect.PointerTo(section))))
		} else if name[1] != "" {
			sections = append(sections, field(i, name[2], section))
		}
	}
	document := reflect.New(reflect.StructOf(sections)).Interface()
	check(t, gcfg.ReadStringInto(document, content))
	return document
}

package chart

import (
	"encoding/json"
	"fmt"

	"github.com/slipway/slipway/abi"
)

// patchTemplate renders the template that it replaces, and lays a patch over the
// objects of its kind. The patch is read as data, so nothing in it is evaluated.
const patchTemplate = `{{- $patch := .Files.Get "%[1]s.json" | fromJson }}
{{- range regexSplit "(?m)^---[ \t]*(#.*)?$" (include (print .Template.BasePath "/_%[1]s.tpl") .) -1 }}
{{- $object := fromYaml . }}
---
{{ if eq (toString $object.kind) $patch.kind }}{{ mergeOverwrite $object (deepCopy $patch.merge) | toYaml }}{{ else }}{{ . }}{{ end }}
{{- end }}
`

// Patch returns a packed chart that renders as the given one does, but for the
// patches. With none it is that one. The same inputs give the same bytes.
//
// helm's own way is a post-renderer, which would have to be installed as a plugin
// wherever helm runs.
func Patch(archive []byte, patches []abi.ChartPatch) ([]byte, error) {
	if len(patches) == 0 {
		return archive, nil
	}
	all, err := unpack(archive)
	if err != nil {
		return nil, err
	}
	for i, patch := range patches {
		template, name := "templates/"+patch.Template, fmt.Sprintf("slipway-patch-%d", i)
		original, ok := all[template]
		if !ok {
			return nil, fmt.Errorf("it has no %s, which its provider's plugin must patch; choose a version of the chart that has", template)
		}
		if all[name+".json"], err = json.Marshal(patch); err != nil {
			return nil, err
		}
		all["templates/_"+name+".tpl"], all[template] = original, fmt.Appendf(nil, patchTemplate, name)
	}
	return all.pack()
}

package addons

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/slipway/slipway/host/internal/spec"
)

// manifestsChart prints each of its values. Since an object is a value and not a template, "{{" in it stays text.
var manifestsChart = sync.OnceValue(func() Chart {
	chart := Chart{Name: "slipway-manifests", Version: "1.0.0"}
	var archive bytes.Buffer
	// Without compression the bytes are the same with every version of Go, and a new release upgrades nothing.
	zipped, _ := gzip.NewWriterLevel(&archive, gzip.NoCompression)
	files := tar.NewWriter(zipped)
	for _, file := range [][2]string{
		{"Chart.yaml", "apiVersion: v2\nname: " + chart.Name + "\nversion: " + chart.Version + "\n"},
		{"templates/objects.yaml", "{{ range .Values }}\n---\n{{ . }}\n{{ end }}\n"},
	} {
		_ = files.WriteHeader(&tar.Header{Name: chart.Name + "/" + file[0], Mode: 0o644, Size: int64(len(file[1]))})
		_, _ = files.Write([]byte(file[1]))
	}
	_ = errors.Join(files.Close(), zipped.Close()) // all of it is in memory
	chart.Archive = archive.Bytes()
	return chart
})

// maxRecord is the most that a Secret holds, and so what helm can keep of a revision.
const maxRecord = 1 << 20

// Manifests turns a release of plain objects into those that install it. Namespaces and
// CRDs get one of their own: helm must know a kind before it reads an object of that
// kind, and neither may ever be deleted, since all that is in it would go too.
func Manifests(r Release) (releases []*Release, err error) {
	r.Chart = manifestsChart()
	definitions, rest := r, r
	definitions.Name, definitions.Objects, definitions.adopt, rest.Objects = r.Name+spec.DefinitionsSuffix, nil, true, nil
	for _, object := range r.Objects {
		data, _ := json.Marshal(object) // it was read from JSON
		if i := bytes.IndexFunc(data, breaksApply); i >= 0 {
			char, _ := utf8.DecodeRune(data[i:])
			return nil, fmt.Errorf("%s holds the character %U, which the API server refuses or changes; remove it, or use a field that takes base64", object, char)
		}
		object = withoutHook(object)
		if slices.Contains([]string{"Namespace", "CustomResourceDefinition.apiextensions.k8s.io"}, object.Kind()) {
			keep := spec.Values{"metadata": map[string]any{"annotations": map[string]any{"helm.sh/resource-policy": "keep"}}}
			definitions.Objects = append(definitions.Objects, spec.Object(spec.Values(object).With(keep)))
		} else {
			rest.Objects = append(rest.Objects, object)
		}
	}
	for _, release := range []*Release{&definitions, &rest} {
		if release.Objects == nil {
			continue
		}
		if size := recordSize(release.ValuesFile()); size > maxRecord {
			return nil, fmt.Errorf("helm's record of these objects would take about %d KiB, and a Secret holds %d; divide them among several add-ons", size>>10, maxRecord>>10)
		}
		releases = append(releases, release)
	}
	return releases, nil
}

// withoutHook drops the mark that the output of `helm template` may have. helm would not keep such an object.
func withoutHook(object spec.Object) spec.Object {
	copied := spec.Values(object).Fill(nil)
	metadata, _ := copied["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	delete(annotations, "helm.sh/hook")
	return copied
}

// breaksApply reports the characters that helm sends as they are, in JSON, to an API server that reads it as YAML.
func breaksApply(r rune) bool {
	return r >= 0x7f && r <= 0x9f || r == 0xfeff || r == 0xfffe || r == 0xffff
}

// recordSize reckons with what helm keeps: the values and their rendering, compressed and in base64.
func recordSize(values []byte) int {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = writer.Write(values)
	_ = writer.Close()
	return 2 * zipped.Len() * 4 / 3
}

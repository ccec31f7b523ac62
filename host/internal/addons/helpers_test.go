package addons

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/slipway/slipway/host/internal/spec"
)

const owner = "abcdefabcdef"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// chartOf packs a chart that has one template.
func chartOf(t *testing.T, template string) Chart {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	for _, file := range [][2]string{{"Chart.yaml", "{apiVersion: v2, name: sample, version: 1.0.0}"}, {"templates/a.yaml", template}} {
		check(t, files.WriteHeader(&tar.Header{Name: "sample/" + file[0], Mode: 0o644, Size: int64(len(file[1]))}))
		_, err := files.Write([]byte(file[1]))
		check(t, err)
	}
	check(t, errors.Join(files.Close(), zipped.Close()))
	return Chart{Name: "sample", Version: "1.0.0", Archive: archive.Bytes()}
}

func manifestsOf(t *testing.T, namespace, text string) []*Release {
	t.Helper()
	objects, err := spec.ParseObjects([]byte(text))
	check(t, err)
	releases, err := Manifests(Release{Namespace: namespace, Name: "plain", Objects: objects, Timeout: time.Minute})
	check(t, err)
	return releases
}

// inTurn makes a group of each release.
func inTurn(releases ...*Release) (groups Groups) {
	for _, release := range releases {
		groups = append(groups, Group{Name: release.Name, Lanes: [][]*Release{{release}}, Deadline: 2 * time.Minute})
	}
	return groups
}

// summary has a line for each change.
func summary(changes []Change) string {
	var lines []string
	for _, change := range changes {
		line := fmt.Sprintf("%s %s (%s)", change.Verb, change.Release, change.Reason)
		for _, field := range change.Fields {
			if line += " " + field.Name + ":"; field.Hidden {
				line += "hidden"
			}
			if field.Old != nil || field.New != nil {
				line += string(field.Old) + ">" + string(field.New)
			}
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// awkward returns text that a shell, a template or YAML would like to read.
func awkward(random *rand.Rand) string {
	pieces := []string{
		`"`, `'`, `\`, "\n", "\r\n", "\t", " ", "\n---\n", "$(touch /x)", "`id`", "${HOME}", "{{ fail `run` }}", "<no value>", "# ", ": ", "- ", ",", "=",
		"null", "yes", "1e3", "*a", "!!str", "\x00", "\x1b[2J", "\x7f", "\u0085", "\u009f", "\u00a0", "\u2028", "\ufeff", "\uffff", "é", "😀", `\u0041`,
	}
	var text strings.Builder
	for range random.IntN(6) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

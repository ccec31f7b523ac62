package chart

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"strings"
	"testing"
)

// FuzzArchive tries its input as a tar, and as a chart's file, since mutated bytes would seldom pass a header's checksum. What
// unpacks must stay in the chart's folder, and be judged the same when it is packed again, as it is after a patch.
func FuzzArchive(f *testing.F) {
	sub, err := files{"Chart.yaml": []byte(chartYAML("db", "1.0.0"))}.pack()
	check(f, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(sub))
	check(f, err)
	plain, err := io.ReadAll(unzipped)
	check(f, err)
	f.Add("charts/other.tgz", plain)
	f.Add("Chart.yaml", []byte("name: web\nversion: 1.0.0\ndependencies: [{name: db}]\n"))
	f.Add(`a\..\..\values.schema.json`, []byte(`{"$ref": "a"}`))
	f.Fuzz(func(t *testing.T, name string, content []byte) {
		var zipped bytes.Buffer
		zipper, _ := gzip.NewWriterLevel(&zipped, gzip.NoCompression) // the level is valid
		_, err := zipper.Write(content)
		check(t, errors.Join(err, zipper.Close()))
		chart := files{"Chart.yaml": []byte(chartYAML("web", "1.0.0")), "charts/db.tgz": sub}
		chart[name] = content
		with, _ := chart.pack() // a name that no tar can hold leaves nothing to unpack

		for _, data := range [][]byte{zipped.Bytes(), with} {
			all, err := unpack(data)
			if err != nil {
				continue
			}
			for name := range all {
				if !fs.ValidPath(strings.ToValidUTF8(name, "?")) || strings.Contains(name, `\`) {
					t.Fatalf("it has the file %q", name)
				}
			}
			repacked, err := all.pack()
			check(t, err)
			if again, err := unpack(repacked); err != nil || !maps.EqualFunc(again, all, bytes.Equal) {
				t.Fatalf("%q became %q, %v", all, again, err)
			}
			first, firstErr := inspect(data)
			second, err := inspect(repacked)
			if first.SHA256 = second.SHA256; first != second || (err == nil) != (firstErr == nil) || err == nil && first.Name == "" {
				t.Errorf("it was %+v, %v, and is %+v, %v", first, firstErr, second, err)
			}
		}
	})
}

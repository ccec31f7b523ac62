package chart

import (
	"io"
	"testing"
)

func TestASchemaThatRefersToAnotherDocument(t *testing.T) {
	for schema, want := range map[string]bool{
		`{"$schema": "https://json-schema.org/draft/2020-12/schema", "$ref": "#/$defs/a"}`: false,
		`{"properties": {"a": {"$ref" : "https://example.com/a.json#/b"}}}`:                true,
		`{"$id": "https://example.com/a.json", "$ref": "b.json"}`:                          true,
	} {
		chart := files{"Chart.yaml": []byte(chartYAML("db", "1.0.0")), "values.schema.json": []byte(schema)}
		alone, err := chart.pack()
		check(t, err)
		parent, err := files{"Chart.yaml": []byte(chartYAML("web", "1.0.0")), "charts/db.tgz": alone}.pack()
		check(t, err)
		for _, data := range [][]byte{alone, parent} {
			if archive, err := inspect(data); err != nil || archive.RemoteSchema != want {
				t.Errorf("%s: got %+v and %v", schema, archive, err)
			}
		}
	}
}

func TestChartsInsideAChartShareItsLimits(t *testing.T) {
	nested := func(depth int) (data []byte) {
		for range depth + 1 {
			chart := files{"Chart.yaml": []byte(chartYAML("web", "1.0.0"))}
			if data != nil {
				chart["charts/web.tgz"] = data
			}
			var err error
			data, err = chart.pack()
			check(t, err)
		}
		return data
	}
	_, err := inspect(nested(maxNesting))
	check(t, err)
	_, err = inspect(nested(maxNesting + 1))
	wantError(t, err, "deeper than the limit of 16")

	// There is room for any one of these charts, but not for all.
	all, err := unpack(nested(5))
	check(t, err)
	_, err = all.remoteSchema(&unpacker{io.LimitedReader{N: int64(len(nested(4)))}}, 0)
	wantError(t, err, "more than the limit of 256 MiB")
}

package chart

import "testing"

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

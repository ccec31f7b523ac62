package main

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/slipway/slipway/host"
)

func TestNoListIsPrintedAsNull(t *testing.T) {
	for want, report := range map[string]any{
		`{"backups":[]}`:                  &backupList{},
		`{"time":"0001-01-01T00:00:00Z"}`: &watchedHealth{},
		`{"time":"0001-01-01T00:00:00Z","changes":[],"unhealthy":[]}`: &watchedHealth{HealReport: &host.HealReport{}},
		`{"changes":[{"action":"","kind":"","name":"","fields":[]},{"action":"","kind":"","name":"","fields":[{"name":"","new":null}]}]}`: &host.Plan{
			Changes: []host.Change{{}, {Fields: []host.Field{{New: json.RawMessage("null")}}}},
		},
	} {
		fillLists(reflect.ValueOf(report))
		if got, err := json.Marshal(report); string(got) != want {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
}

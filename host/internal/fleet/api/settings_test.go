package api

import (
	"reflect"
	"slices"
	"testing"
	"time"
)

func TestSettingsSurviveArgs(t *testing.T) {
	all := Settings{
		Namespace: "ops", AllowPlugins: []string{"aws", "hetzner"}, PluginLock: "/a b/slipway.lock", AllowEndpoints: []string{"https://*.example.com:8443"},
		DenyRanges: []string{"10.0.0.0/8"}, Bundle: "/bundle", AgentImage: "example.com/slipway:1", Parallel: 3, Resync: time.Minute, Deadline: time.Hour, Lease: 9 * time.Second,
	}
	for field, value := range reflect.ValueOf(all).Fields() {
		if value.IsZero() {
			t.Errorf("this test leaves out %s", field.Name)
		}
	}
	if got, err := ParseArgs(append(all.Args(), "--listen", ":1")); err != nil || !reflect.DeepEqual(got, all) {
		t.Errorf("%q gave %+v: %v", all.Args(), got, err)
	}
	if got := (Settings{}).Args(); !slices.Equal(got, []string{"fleet", "run"}) {
		t.Errorf("the defaults are %q", got)
	}
}

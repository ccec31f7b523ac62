package sdk

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/slipway/slipway/abi"
)

func TestAChoiceIsMadeOnce(t *testing.T) {
	pins, calls := PinsOf(abi.Cluster{Pins: map[string]string{"old": "kept"}}), 0
	choose := func() (string, error) { calls++; return "chosen", nil }
	for _, c := range [][2]string{{"old", "kept"}, {"new", "chosen"}, {"new", "chosen"}} {
		if got, err := pins.Choose(c[0], choose); got != c[1] || err != nil {
			t.Errorf("%s gave %q, %v", c[0], got, err)
		}
	}
	_, err := pins.Choose("failed", func() (string, error) { return "half", errors.New("no") })
	if err == nil || calls != 1 || !maps.Equal(pins.New, map[string]string{"new": "chosen"}) {
		t.Errorf("%d calls pinned %v, and the failure gave %v", calls, pins.New, err)
	}
}

func TestAChoiceOfAnyTypeIsPinnedAsJSON(t *testing.T) {
	pins := PinsOf(abi.Cluster{Pins: map[string]string{"old": "[1]", "damaged": "["}})
	choose := func() ([]int, error) { return []int{2, 3}, nil }
	for key, want := range map[string][]int{"old": {1}, "new": {2, 3}} {
		if got, err := ChooseJSON(pins, key, choose); !slices.Equal(got, want) || err != nil {
			t.Errorf("%s gave %v, %v", key, got, err)
		}
	}
	if _, err := ChooseJSON(pins, "damaged", choose); err == nil || !maps.Equal(pins.New, map[string]string{"new": "[2,3]"}) {
		t.Errorf("pinned %v, and the damaged pin gave %v", pins.New, err)
	}
}

func TestAnImageFollowsTheMinorVersionAndIsThenKept(t *testing.T) {
	image := Image{Repository: "example.com/ccm", FirstMinor: 32, Tags: []string{"v32", "v33"}}
	for version, want := range map[string]string{"1.31.9": "v32", "1.32.0": "v32", "1.33.4": "v33", "1.40.0": "v33"} {
		if got := image.For(abi.Cluster{Kubernetes: version}); got != "example.com/ccm:"+want {
			t.Errorf("%s gets %s", version, got)
		}
	}
	cluster := abi.Cluster{Kubernetes: "1.32.0"}
	pins := PinsOf(cluster)
	image.Pin(cluster, pins)
	image.Tags = []string{"newer"}
	for version, want := range map[string]string{"1.32.5": "v32", "1.33.0": "newer"} {
		if got := image.For(abi.Cluster{Kubernetes: version, Pins: pins.New}); got != "example.com/ccm:"+want {
			t.Errorf("with a newer plugin, %s gets %s", version, got)
		}
	}
}

func TestOpenings(t *testing.T) {
	got := slices.Concat(OpenTCP(22, nil), OpenTCP(6443, []string{"10.0.0.0/8"}), Openings([]abi.FirewallRule{
		{Protocol: "udp", FromPort: 50, ToPort: 60, From: []string{"a", "b"}},
		{Protocol: "tcp", FromPort: 80, ToPort: 80, From: []string{"a"}},
		{Protocol: "icmp", From: []string{"a"}},
	}))
	want := []Opening{
		{"tcp", "22", Everywhere}, {"tcp", "6443", "10.0.0.0/8"}, {"udp", "50-60", "a"}, {"udp", "50-60", "b"}, {"tcp", "80", "a"}, {"icmp", "", "a"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

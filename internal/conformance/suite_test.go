package conformance

import (
	"slices"
	"testing"
)

func TestSamplesAreNeverEmptyAndTogetherCoverAll(t *testing.T) {
	var items []int
	for n := range 40 {
		items = append(items, n)
		if got := sample(Suite{}, items); !slices.Equal(got, items) {
			t.Fatalf("a whole run takes %v of %v", got, items)
		}
		met := map[int]bool{}
		for module := range 64 {
			some := sample(Suite{Sample: true, Module: []byte{byte(module)}}, items)
			if len(some) == 0 || len(some) > n/sampleStep+1 {
				t.Fatalf("the sample of %v is %v", items, some)
			}
			for _, item := range some {
				met[item] = true
			}
		}
		if len(met) != len(items) {
			t.Errorf("the samples of %d items meet only %d", len(items), len(met))
		}
	}
}

func TestOnlySlowScenariosAreLeftOutOfASample(t *testing.T) {
	all := slices.Concat(scenarios...)
	if whole := (Suite{}).chosen(all); len(whole) != len(all) {
		t.Errorf("a whole run has %d scenarios of %d", len(whole), len(all))
	}
	const samples = 100
	runs := map[string]int{}
	for module := range samples {
		for _, c := range (Suite{Sample: true, Module: []byte{byte(module)}}).chosen(all) {
			runs[c.name]++
		}
	}
	for _, c := range all {
		if !slices.Contains(slow, c.name) && runs[c.name] != samples {
			t.Errorf("%s is in %d samples of %d", c.name, runs[c.name], samples)
		}
	}
	for _, name := range slow {
		if runs[name] == 0 || runs[name] == samples {
			t.Errorf("%s is in %d samples of %d", name, runs[name], samples)
		}
	}
}

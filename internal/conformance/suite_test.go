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

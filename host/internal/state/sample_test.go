package state

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"
)

// The samples have every member that format 1 was released with, each with a value of its own.
// Never edit one: a release must read what the first one wrote.
const (
	fullSample    = "testdata/format-1/state.json"
	secretsSample = "testdata/format-1/secrets.json"
)

// expectKept allows members to have been added.
func expectKept(t *testing.T, path string, was, now any) {
	switch was := was.(type) {
	case map[string]any:
		members, _ := now.(map[string]any)
		for name, member := range was {
			expectKept(t, path+"."+name, member, members[name])
		}
	case []any:
		items, _ := now.([]any)
		if len(items) != len(was) {
			t.Errorf("%s was %v, and is %v", path, was, now)
			return
		}
		for i := range was {
			expectKept(t, path+"[]", was[i], items[i])
		}
	default:
		if !reflect.DeepEqual(was, now) {
			t.Errorf("%s was %v, and is %v", path, was, now)
		}
	}
}

func TestEveryMemberOfTheFirstFormatOutlastsASave(t *testing.T) {
	var secrets Secrets
	check(json.Unmarshal(must(os.ReadFile(secretsSample)), &secrets))
	for sample, read := range map[string]any{fullSample: must(Parse(must(os.ReadFile(fullSample)), fullSample)), secretsSample: secrets} {
		var was, now any
		check(json.Unmarshal(must(os.ReadFile(sample)), &was))
		check(json.Unmarshal(must(json.Marshal(read)), &now))
		expectKept(t, sample+": ", was, now)
	}
}

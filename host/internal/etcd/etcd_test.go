package etcd

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestARemovedMembersViewNeverWins(t *testing.T) {
	says := func(id, applied uint64, quorum bool, listed ...uint64) view {
		v := view{status: status{Applied: applied}, quorum: quorum}
		v.Header.Member = id
		for _, id := range listed {
			v.list = append(v.list, entry{ID: id})
		}
		return v
	}
	for name, views := range map[string][]view{
		"against a quorum":          {says(1, 99, false, 1, 2, 3), says(2, 50, true, 2, 3)},
		"with no quorum":            {says(1, 49, false, 1, 2, 3), says(2, 50, false, 2, 3)},
		"once it knows":             {says(1, 50, false, 2, 3), says(2, 50, false, 2, 3)},
		"beside one that is silent": {{}, says(2, 50, false, 2, 3)},
	} {
		for range 2 {
			if got, err := best(views); err != nil || got.Header.Member != 2 {
				t.Errorf("%s: got %+v, %v", name, got, err)
			}
			slices.Reverse(views)
		}
	}
}

func TestMembersFindTheirMachines(t *testing.T) {
	c := &Cluster{machines: []Machine{
		{Name: "old", Node: "ip-10", IP: "10.0.0.10"}, {Name: "new", Node: "ip-10", IP: "10.0.0.10"},
		{Name: "first", Node: "first", IP: "10.0.0.1"}, {Name: "second", Node: "second", IP: "10.0.0.1"},
		{Name: "six", Node: "six", IP: "fd00:0::6"},
	}}
	for _, test := range []struct{ name, host, want string }{
		{"ip-10", "10.0.0.10", "old"},
		{"", "10.0.0.10", "new"},
		{"first", "10.0.0.1", "first"},
		{"second", "10.0.0.1", "second"},
		{"retired", "10.0.0.1", ""},
		{"second", "10.0.0.77", "second"},
		{"", "10.0.0.100", ""},
		{"", "[fd00::6]", "six"},
	} {
		if got := c.owner(entry{Name: test.name, PeerURLs: []string{"https://" + test.host + ":2380"}}); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestOnlyAWholeSnapshotPasses(t *testing.T) {
	piece := func(data string) string {
		return fmt.Sprintf(`{"result":{"blob":%q}}`+"\n", base64.StdEncoding.EncodeToString([]byte(data)))
	}
	sum := sha256.Sum256([]byte("onetwo"))
	whole := piece("one") + piece("two") + piece(string(sum[:]))
	var out bytes.Buffer
	if err := unpack(&out, strings.NewReader(whole), func() {}); err != nil || out.String() != "onetwo"+string(sum[:]) {
		t.Errorf("got %q, %v", out.String(), err)
	}
	bad := []string{piece("one") + piece("2") + piece(string(sum[:])), whole + `{"error":{"message":"stopped"}}`}
	for length := range len(whole) - len("\n") {
		bad = append(bad, whole[:length])
	}
	for _, stream := range bad {
		if unpack(&out, strings.NewReader(stream), func() {}) == nil {
			t.Errorf("%q passed", stream)
		}
	}
}

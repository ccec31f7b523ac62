package host

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAReplacementHasItsReason(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply(s.open("acme:1", ""))
	s.locked(func() { s.writes = nil })

	cluster := s.open("acme:1", "[cloud]\ntier = 'gold'")
	const want = `{"changes":[{"action":"replace","kind":"vault","name":"demo",` +
		`"fields":[{"name":"tier","old":"basic-1","new":"gold","forces_replacement":true}],"reason":"tier cannot change in place"}]}`
	if got := s.json(s.apply(cluster)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	s.locked(func() {
		if !slices.Equal(s.writes, []string{"DELETE /vault/demo", "PUT /vault/demo"}) {
			t.Errorf("the cloud got %q", s.writes)
		}
	})
	s.settled(cluster)
}

func TestASensitiveFieldIsInNoOutput(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	created := s.json(s.apply(s.open("acme:1", "[cloud]\npassword = 'hunter1'")))
	const changed = "[cloud]\npassword = 'hunter2'\n[lifecycle]\n"
	refused := s.refuses(s.open("acme:1", changed+"vault = 'validate'"), "password")
	warned := s.json(s.apply(s.open("acme:1", changed+"vault = 'warn'")))
	updated := s.json(s.apply(s.open("acme:1", changed)))

	s.wantSpec("vault", "demo", map[string]string{"region": "north-1", "tier": "basic-1", "ranges": "172.30.1.0/24", "password": "hunter2"})
	for _, output := range []string{created, warned, updated} {
		if !strings.Contains(output, "password") {
			t.Errorf("the field is not even named in %s", output)
		}
	}
	if all := fmt.Sprint(created, refused, warned, updated, s.events); strings.Contains(all, "hunter") {
		t.Errorf("the value is in %s", all)
	}
}

func TestTheCloudsTextCannotSteerATerminal(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	cluster := s.open("acme:1", "")
	s.apply(cluster)
	const text = "é\x1b\u009b\u202e\U000e0001"
	s.locked(func() { s.things["vault"]["demo"].Spec["region"] = text })

	plan, err := cluster.Plan(t.Context(), planInfra)
	s.check(err)
	old := plan.Changes[0].Fields[0].Old
	var decoded string
	s.check(json.Unmarshal(old, &decoded))
	if string(old) != `"é\u001b\u009b\u202e\udb40\udc01"` || decoded != text {
		t.Errorf("got %q", old)
	}
}

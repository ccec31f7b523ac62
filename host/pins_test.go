package host

import (
	"maps"
	"testing"
)

func TestANewerPluginKeepsTheOldDefaults(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply(s.open("acme:1", "[workers.a]\ncount = 1"))
	s.settled(s.open("acme:2", "[workers.a]\ncount = 1"))

	// They hold for new machines too, except where the file has a say.
	plan := s.apply(s.open("acme:2", "[workers.a]\ncount = 2\n[workers.b]\ncount = 1\ncloud = { disk = 'hdd' }"))
	if len(plan.Changes) != 2 {
		t.Fatalf("want two new machines, got %s", s.json(plan))
	}
	for i, disk := range []string{"ssd-1", "hdd"} {
		s.wantSpec("server", plan.Changes[i].Name, map[string]string{"type": "small-1", "image": "linux-1", "disk": disk})
	}

	fresh := newSite(t)
	plan = fresh.apply(fresh.open("acme:2", ""))
	fresh.wantSpec("vault", "demo", map[string]string{"region": "north-2", "tier": "basic-2", "ranges": "172.30.2.0/24"})
	for _, change := range plan.Changes {
		if change.Kind == "server" {
			fresh.wantSpec("server", change.Name, map[string]string{"type": "small-2", "image": "linux-2", "disk": "ssd-2"})
		}
	}
}

func TestTheAccountCannotChange(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	cluster := s.open("acme:1", "")
	s.apply(cluster)
	s.locked(func() { s.mood = "another account" })
	const refusal = `made in the account "ours", and the credentials are those of "theirs"`
	_ = s.refuses(cluster, refusal)
	_, err := cluster.Destroy(t.Context(), DestroyOptions{})
	s.says(err, refusal)
}

func (s *site) wantSpec(kind, name string, want map[string]string) {
	s.Helper()
	var got map[string]string
	s.locked(func() { got = s.things[kind][name].Spec })
	if !maps.Equal(got, want) {
		s.Errorf("%s/%s is %v, want %v", kind, name, got, want)
	}
}

func TestWhatCannotChangeIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply(s.open("acme:1", ""))

	err := s.refuses(s.open("acme:1", "[cloud]\nregion = 'south'"), `made with "north-1"`, "change it back")
	if problems := ProblemsOf(err); len(problems) != 1 || problems[0].Key != "cloud.region" || problems[0].Line != 4 {
		t.Errorf("got %+v, want one problem, with cloud.region on line 4", problems)
	}

	// To write a pin down is no change.
	s.settled(s.open("acme:1", "[cloud]\nregion = 'north-1'\n[control_plane]\ntype = 'small-1'"))
}

func TestAMachineThatCannotChangeIsReplaced(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply(s.open("acme:1", ""))
	for file, reason := range map[string]string{
		"[control_plane]\ntype = 'large'":     `type changes from "small-1" to "large"`,
		"[control_plane.cloud]\ndisk = 'hdd'": "cloud.disk changes",
	} {
		plan, err := s.open("acme:1", file).Plan(t.Context(), PlanOptions{Until: PhaseInfra})
		s.check(err)
		if got := plan.Changes; len(got) != 2 || got[0].Action != ActionDelete || got[0].Reason != reason || got[1].Action != ActionCreate {
			t.Errorf("want a new machine, since %s; got %s", reason, s.json(plan))
		}
	}
}

func TestAnotherPluginCannotTakeOver(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply(s.open("acme:1", ""))

	other, before := s.open("apex:1", ""), s.snapshot()
	_ = s.refuses(other, `cluster.toml:2: provider: the cluster was made with "acme"`)
	_, err := other.Destroy(t.Context(), DestroyOptions{})
	s.says(err, `made with "acme"`)
	if s.snapshot() != before {
		t.Error("destroy changed something")
	}
}

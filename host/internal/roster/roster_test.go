package roster

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/state"
)

// site plays a plugin, which takes the newest image unless it is told which.
type site struct {
	*testing.T
	state.State
	newest string
}

// running has a pool of four working machines, in two zones.
func running(t *testing.T) *site {
	s := &site{T: t, newest: "january", State: state.State{
		Cluster: abi.Cluster{Name: "prod", ID: "abcdefghijkl"}, Initialised: true,
		Pools: []state.Pool{{Pool: abi.Pool{Name: "web", Role: abi.RoleWorker, Count: 4, Zones: []string{"a", "b"}, Settings: abi.Settings{Type: "small"}}}},
	}}
	for _, zone := range []string{"a", "b", "a", "b"} {
		machine, _ := s.add(zone)
		machine.Stage, machine.Node = state.Checked, machine.Name
	}
	return s
}

func (s *site) catalog() Catalog {
	var templates []abi.Template
	for i, pool := range s.Pools {
		if pool.Settings.Image == "" {
			pool.Settings.Image = s.newest
		}
		for _, zone := range pool.Zones {
			templates = append(templates, abi.Template{Pool: i, Zone: zone, Settings: pool.Settings})
		}
	}
	catalog, err := NewCatalog(s.Pools, templates, []abi.ConfigKey{{Name: "gpu", Immutable: true}, {Name: "backups"}})
	if err != nil {
		s.Fatal(err)
	}
	return catalog
}

func (s *site) add(zone string) (*state.Machine, string) {
	pool, template, _ := s.catalog().Template("web", zone)
	return Add(&s.State, pool, template)
}

func live(machines ...*state.Machine) map[string]bool {
	names := map[string]bool{}
	for _, machine := range machines {
		names[machine.Name] = true
	}
	return names
}

func TestWhatOutdatesAMachine(t *testing.T) {
	yes := json.RawMessage("true")
	for name, test := range map[string]struct {
		change func(*site, *abi.Pool)
		reason string
		// extra is how many pools the model needs besides the file's.
		extra int
	}{
		"nothing":         {func(*site, *abi.Pool) {}, "", 0},
		"type":            {func(_ *site, p *abi.Pool) { p.Settings.Type = "large" }, `type changes from "small" to "large"`, 2},
		"image":           {func(_ *site, p *abi.Pool) { p.Settings.Image = "june" }, `image changes from "january" to "june"`, 2},
		"the same image":  {func(_ *site, p *abi.Pool) { p.Settings.Image = "january" }, "", 0},
		"a newer image":   {func(s *site, _ *abi.Pool) { s.newest = "june" }, "", 2},
		"disk":            {func(_ *site, p *abi.Pool) { p.Settings.DiskGB = 80 }, "disk_gb changes from 0 to 80", 2},
		"zone":            {func(_ *site, p *abi.Pool) { p.Zones = []string{"b"} }, `its pool has left the zone "a"`, 1},
		"a fixed key":     {func(_ *site, p *abi.Pool) { p.Settings.Cloud = abi.Values{"gpu": yes} }, "cloud.gpu changes", 2},
		"another key":     {func(_ *site, p *abi.Pool) { p.Settings.Cloud = abi.Values{"backups": yes} }, "", 0},
		"the pool is cut": {func(s *site, _ *abi.Pool) { s.Pools = nil }, "", 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t)
			test.change(s, &s.Pools[0].Pool)
			catalog := s.catalog()
			catalog.Follow(&s.Roster)
			if reason := catalog.Outdated(s.Roster.Machines[0]); reason != test.reason {
				t.Errorf("the reason is %q, want %q", reason, test.reason)
			}
			pools, index := catalog.Model(&s.State)
			if len(pools) != len(s.Pools)+test.extra {
				t.Errorf("the model has %d pools, want %d more than the file", len(pools), test.extra)
			}
			for _, machine := range s.Roster.Machines {
				pool := pools[index[machine.Name]]
				if pool.Settings.Type != "small" || pool.Count <= machine.Slot || !slices.Contains(pool.Zones, machine.Zone) {
					t.Errorf("%+v would not make %+v", pool, machine)
				}
			}
		})
	}
}

func TestAMachineThatIsOnlyANameFollowsTheFile(t *testing.T) {
	s := running(t)
	named, _ := s.add("a")
	s.Pools[0].Settings.Type = "large"
	s.catalog().Follow(&s.Roster)
	if s.Roster.Find(named.Name) != nil || len(s.Roster.Machines) != 4 {
		t.Errorf("the roster has %d machines; only the one that was never made should go", len(s.Roster.Machines))
	}
}

func TestSync(t *testing.T) {
	s := running(t)
	made, _ := s.add("a")
	unmade, _ := s.add("b")
	lost, retired := s.Roster.Machines[0], s.Roster.Machines[1]
	Retire(&s.State, retired, 0)
	names := live(s.Roster.Machines[1], s.Roster.Machines[2], made, retired)
	now := time.Unix(1e9, 0)
	if err := Sync(&s.State, names, now); err != nil {
		t.Fatal(err)
	}
	if !lost.Gone || unmade.Gone || retired.Gone || made.Stage != state.Created || !made.Created.Equal(now) {
		t.Errorf("lost: %+v\nunmade: %+v\nretired: %+v\nmade: %+v", lost, unmade, retired, made)
	}
	names["prod-web-other"] = true
	if err := Sync(&s.State, names, now); err == nil || !strings.Contains(err.Error(), "does not list (prod-web-other), and lacks some that it does ("+lost.Name+")") {
		t.Errorf("with a machine that may have been renamed: %v", err)
	}
	names[lost.Name] = true
	if err := Sync(&s.State, names, now); err == nil || !strings.Contains(err.Error(), "does not list (prod-web-other), so the state is probably an old copy") {
		t.Errorf("with a stranger: %v", err)
	}
}

func TestASuccessorInheritsAVacancyOnce(t *testing.T) {
	s := running(t)
	failed := s.Roster.Machines[1]
	rehearsal := Copy(&s.State)
	Retire(rehearsal, rehearsal.Roster.Machines[1], 9)
	Retire(&s.State, failed, 2)
	if next, replaces := s.add("b"); replaces != failed.Name || next.Repairs != 2 {
		t.Errorf("the first replaces %q after %d repairs", replaces, next.Repairs)
	}
	if next, replaces := s.add("b"); replaces != "" || next.Repairs != 0 {
		t.Errorf("the second replaces %q after %d repairs", replaces, next.Repairs)
	}
}

func TestNoNameComesTwiceAndNoTwoServersShareASlot(t *testing.T) {
	form := regexp.MustCompile(`^prod-web-[bcdfghjklmnpqrstvwxz2456789]{5}$`)
	for seed := range uint64(20) {
		random, s, given := rand.New(rand.NewPCG(seed, 0)), running(t), map[string]bool{}
		for range 200 {
			switch n := len(s.Roster.Machines); {
			case n == 0 || random.IntN(2) == 0:
				machine, _ := s.add("a")
				if given[machine.Name] || !form.MatchString(machine.Name) {
					t.Fatalf("seed %d: the name %s", seed, machine.Name)
				}
				given[machine.Name], machine.Stage = true, state.Created
			case random.IntN(2) == 0:
				Retire(&s.State, s.Roster.Machines[random.IntN(n)], 0)
			default:
				if err := Sync(&s.State, live(s.Roster.Machines...), time.Now()); err != nil {
					t.Fatal(err)
				}
			}
			slots := map[int]bool{}
			for _, machine := range slices.Concat(s.Roster.Machines, s.Roster.Retired) {
				if !machine.Gone && slots[machine.Slot] {
					t.Fatalf("seed %d: two servers have the slot %d", seed, machine.Slot)
				}
				slots[machine.Slot] = slots[machine.Slot] || !machine.Gone
			}
		}
	}
}

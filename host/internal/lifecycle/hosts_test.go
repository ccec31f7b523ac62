package lifecycle_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/lifecycle"
)

// list gives the scene's two pools their hosts. "x@w1" is the host x, on the server that w1 has.
func (s *scene) list(controlPlane, workers string) *scene {
	s.want.Existing, s.want.Surge = true, 0
	for i, hosts := range []string{controlPlane, workers} {
		pool := &s.want.Pools[i]
		for host := range strings.FieldsSeq(hosts) {
			name, occupant, _ := strings.Cut(host, "@")
			pool.Hosts = append(pool.Hosts, lifecycle.Host{Name: name, Occupant: occupant})
		}
		pool.Count = len(pool.Hosts)
	}
	return s
}

// comings tells of the hosts that come and go.
func (s *scene) comings() string {
	var words []string
	for _, step := range lifecycle.Forecast(s.want, s.Observed, nil) {
		switch step.Action {
		case lifecycle.Add:
			words = append(words, "+"+strings.Join(step.Hosts, ","))
		case lifecycle.Retire:
			words = append(words, "-"+step.Machine)
		case lifecycle.Drain:
			words = append(words, "drain:"+step.Machine)
		case lifecycle.Refuse, lifecycle.Wait:
			words = append(words, string(step.Action)+": "+step.Reason)
		}
	}
	return strings.Join(words, " ")
}

func TestHosts(t *testing.T) {
	replace := func(names ...string) func(*scene) {
		return func(s *scene) {
			for _, name := range names {
				s.machine(name).Replace, s.machine(name).Outdated = true, "it was asked for"
			}
		}
	}
	for name, c := range map[string]struct {
		planes                      int
		controlPlane, workers, want string
		edit                        func(*scene)
	}{
		"another order":         {3, "cp3 cp1 cp2", "w3 w2 w1", "", nil},
		"the middle one":        {1, "cp1", "w1 w3", "drain:w2 -w2", nil},
		"one for another":       {1, "cp1", "w1 x w3", "+x drain:w2 -w2", nil},
		"a new name":            {1, "cp1", "w1 x@w2 w3", "drain:w2 -w2 +x", nil},
		"workers, one by one":   {1, "cp1", "w1 w2 w3", "drain:w1 -w1 +w1 drain:w3 -w3 +w3", replace("w1", "w3")},
		"a reinstalled worker":  {1, "cp1", "w1 w2 w3", "-w2 +w2", func(s *scene) { s.lose("w2") }},
		"a repair":              {3, "cp1 cp2 cp3", "w1 w2 w3", "drain:cp2 -cp2 +cp2", func(s *scene) { s.stop("cp2"); s.condemn("cp2", 0) }},
		"a plane joins first":   {3, "cp1 x cp3", "w1 w2 w3", "+x drain:cp2 -cp2", nil},
		"a dead plane first":    {3, "cp1 x cp3", "w1 w2 w3", "drain:cp2 -cp2 +x", func(s *scene) { s.stop("cp2") }},
		"planes, one by one":    {3, "cp1 cp2 cp3", "w1 w2 w3", "drain:cp1 -cp1 +cp1 drain:cp2 -cp2 +cp2", replace("cp1", "cp2")},
		"roles change places":   {1, "w1", "cp1 w2 w3", "drain:w1 -w1 +w1 drain:cp1 -cp1 +cp1", nil},
		"down to a new name":    {3, "x@cp3", "w1 w2 w3", "drain:cp3 -cp3 +x drain:cp1 -cp1 drain:cp2 -cp2", nil},
		"the only plane":        {1, "cp1", "w1 w2 w3", "refuse: cp1 would have to be reset, since it was asked for, but it is the only control plane", replace("cp1")},
		"the API's own address": {1, "x", "w1 w2 w3", "refuse: cp1 would have to leave the cluster, since it is no longer among the hosts, but the API", func(s *scene) { s.machine("cp1").HasAddress = true }},
		"a restore": {3, "cp1 cp2 x", "w1 w2 w3", "-cp1 -cp2 -cp3 +cp1 +cp2 +x", func(s *scene) {
			replace("cp1", "cp2", "cp3")(s)
			s.Restore = lifecycle.RestoreEtcd
		}},
	} {
		s := newScene(c.planes, 3).list(c.controlPlane, c.workers)
		if c.edit != nil {
			c.edit(s)
		}
		if got := s.comings(); got != c.want && (!strings.HasPrefix(c.want, "refuse") || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

// Whatever the new lists are, the cluster comes to have just those. No server is ever two
// machines, nothing that stays is disturbed, and etcd keeps a member.
func TestAnyEditOfTheHosts(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 5))
		s := newScene(1+2*random.IntN(2), random.IntN(4))
		hosts, servers, roles := []string{"p", "q", "r"}, map[string]string{}, map[string]abi.Role{}
		for _, m := range s.Machines {
			host := m.Name
			if random.IntN(4) == 0 {
				host = fmt.Sprintf("new-%s@%[1]s", m.Name)
			}
			hosts, servers[m.Name], roles[m.Name] = append(hosts, host), m.Name, m.Role
		}
		random.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
		planes := 1 + 2*random.IntN(2)
		s.list(strings.Join(hosts[:planes], " "), strings.Join(hosts[planes:planes+random.IntN(len(hosts)-planes+1)], " "))
		wanted := map[string]abi.Role{}
		for _, pool := range s.want.Pools {
			for _, host := range pool.Hosts {
				wanted[host.Name] = pool.Role
			}
		}
		fail := func(what string) { t.Fatalf("seed %d: %s in %q, for %+v", seed, what, s.comings(), s.want.Pools) }

		var unreset []string
		steps := lifecycle.Forecast(s.want, s.Observed, nil)
		for _, step := range steps {
			switch step.Action {
			case lifecycle.Add:
				for _, name := range step.Hosts {
					server := strings.TrimPrefix(name, "new-")
					if servers[server] != "" {
						fail(name + " took the server of " + servers[server])
					}
					servers[server], roles[name] = name, wanted[name]
				}
			case lifecycle.Drain:
				if roles[step.Machine] == wanted[step.Machine] {
					fail(step.Machine + " was disturbed")
				}
			case lifecycle.Retire:
				delete(roles, step.Machine)
				unreset = append(unreset, step.Machine)
			case lifecycle.Build:
				for _, name := range unreset {
					delete(servers, name)
				}
				unreset = nil
			}
			if !slices.Contains(slices.Collect(maps.Values(roles)), abi.RoleControlPlane) {
				fail("no control plane was left")
			}
		}
		// The one thing that cannot be done is a new name for the only control plane.
		if cp := s.want.Pools[0].Hosts; len(cp) == 1 && cp[0].Occupant == "cp1" && len(s.Members) == 1 {
			if steps[len(steps)-1].Action != lifecycle.Refuse {
				fail("there was no refusal")
			}
		} else if !maps.Equal(roles, wanted) || len(unreset) > 0 {
			fail(fmt.Sprint("it ended with ", roles))
		}
	}
}

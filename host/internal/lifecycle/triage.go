package lifecycle

import (
	"slices"
	"strconv"

	"github.com/slipway/slipway/abi"
)

// Treatment is what a repair can do now.
type Treatment struct {
	// Findings are those of [Judge], less the repairs that cannot be made.
	Findings []Finding
	// Held is for [Want.Held].
	Held []string
	// HasWork says that there are steps to take, which may be the rest of an earlier repair.
	HasWork bool
	// Obstacles say why machines are not judged, or are kept although they are due.
	Obstacles []string
	// MayPass says that one of them may be over in a few seconds.
	MayPass bool
}

// Triage sets aside the repairs that could be begun but not finished, so that none
// holds up the rest or ends with fewer machines than it found.
func Triage(want Want, seen Observed, findings []Finding) Treatment {
	t := Treatment{Findings: slices.Clone(findings)}
	want.RepairOnly, seen.Unbuilt = true, false
	forecast := func() []Step {
		want.Held, seen.Machines = t.Held, slices.Clone(seen.Machines)
		for i, m := range seen.Machines {
			seen.Machines[i].Unhealthy = ""
			if at := slices.IndexFunc(t.Findings, func(f Finding) bool { return f.Machine == m.Name && f.Repair }); at >= 0 {
				seen.Machines[i].Unhealthy, seen.Machines[i].Rank = t.Findings[at].Reason, t.Findings[at].Rank
			}
		}
		serial := 0
		return Forecast(want, seen, func(string, string) string {
			serial++
			return "new machine " + strconv.Itoa(serial)
		})
	}
	holdAll := func(reason string, which func(Pool) bool) {
		for _, m := range seen.Machines {
			t.hold(m.Pool, reason, which(Pool{Role: m.Role}))
		}
		for _, pool := range want.Pools {
			t.hold(pool.Name, reason, which(pool))
		}
	}

	// Nothing else is worth saying once the quorum is lost.
	if steps := forecast(); len(steps) > 0 && steps[0].Action == Refuse && !survey(want, seen).hasQuorum() {
		for i := range t.Findings {
			t.Findings[i].Repair, t.Findings[i].Held = false, ""
		}
		t.Obstacles, t.MayPass = []string{steps[0].Reason}, survey(want, seen).refuseLost() == nil
		return t
	}
	for _, f := range findings {
		t.hold(f.Pool, f.Held, f.Held != "")
	}

	if !seen.API || seen.Members == nil {
		reason := noMemberList // and so a new machine could not be set up
		if !seen.API {
			reason = "the API server does not answer, so no node is judged or replaced; see `slipway status`, and if its load balancer is at fault, run `slipway apply`"
		}
		holdAll(reason, func(p Pool) bool { return p.Role != abi.RoleBastion })
		want.Held = t.Held
		if t.HasWork = survey(want, seen).mendWayIn() != nil; t.HasWork {
			t.Obstacles = []string{"only the bastion is repaired, since the rest cannot be seen without it; run `slipway heal` again for that"}
		}
		t.MayPass = !t.HasWork
		return t
	}

	stuck := func(step Step) bool { return step.Action == Wait || step.Action == Refuse }
	steps := forecast()
	if at := slices.IndexFunc(steps, stuck); at >= 0 {
		// With the API server up, only the control plane's rules make a repair wait.
		holdAll("the control plane is left as it is for now: "+steps[at].Reason, func(p Pool) bool { return p.Role == abi.RoleControlPlane })
		t.MayPass, steps = steps[at].Action == Wait, forecast()
	}
	t.HasWork = len(steps) > 0
	return t
}

func (t *Treatment) hold(pool, reason string, holds bool) {
	if !holds || slices.Contains(t.Held, pool) {
		return
	}
	t.Held = append(t.Held, pool)
	if !slices.Contains(t.Obstacles, reason) {
		t.Obstacles = append(t.Obstacles, reason)
	}
	for i, f := range t.Findings {
		if f.Pool == pool && f.Repair {
			t.Findings[i].Repair, t.Findings[i].Held = false, reason
		}
	}
}

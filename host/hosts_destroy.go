package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/internal/builtin"
)

// destroyHosts resets the servers that bear the cluster's mark: those of the state or, without one, of the file.
func (c *Cluster) destroyHosts(ctx context.Context, lock *state.Lock, s *state.State, hasState bool, options DestroyOptions) (*Plan, error) {
	run := &provision.Run{
		World: c.world,
		State: lock.Writer(s), Agent: builtin.Agent, Stop: options.Stop, Patience: DefaultWait,
		Note: func(task, text string) { c.emit(Event{Task: task, Kind: EventWorking, Message: text}) },
	}
	defer run.Close()

	// Only the new addresses are taken from the file: what it newly lists is none of the cluster's.
	r := s.Roster
	roster.List(&r, c.listedHosts(), c.roleOf)
	if hasState {
		r.Hosts = nil
	}
	hosts := provision.ToVet(r)
	sightings := run.Tunnels().Sight(ctx, hosts)

	var findings provision.Findings
	var tasks []graph.Task
	var identities []string
	var namesake string
	report := &Plan{Changes: []Change{}}
	for _, host := range hosts {
		seen := sightings[host]
		findings.Pin(host, seen)
		switch ours := seen.Err == nil && seen.Mark.ID == s.Cluster.ID; {
		case seen.Err != nil && host.MovedFrom != "":
			findings.Unseen(host, seen, "check its new address, which was "+host.MovedFrom)
		case seen.Err != nil && hasState:
			findings.Unseen(host, seen, provision.MendByForgetting(host.Name))
		case seen.Err != nil:
			findings.Unseen(host, seen, "bring it back, or take it out of hosts")
		case ours && slices.Contains(identities, seen.Identity):
		case ours:
			// Whatever name it has there, it is this cluster's.
			marked := *host
			marked.Leftover, identities = true, append(identities, seen.Identity)
			tasks, report.Changes = append(tasks, run.ResetTask(marked, func() error { return nil })), append(report.Changes, resetChange(marked))
		case host.MovedFrom != "":
			return nil, fmt.Errorf("the server at %s is not the one that %s had at %s, as its mark shows; put the old address back in the file", host.SSH().Address, host.Name, host.MovedFrom)
		case seen.Mark.ID != "":
			if findings.Warn(host, "it belongs to the cluster %q (ID %s), and is left alone", seen.Mark.Cluster, seen.Mark.ID); seen.Mark.Cluster == c.spec.Name {
				namesake = seen.Mark.ID
			}
		case hasState && !s.Destroying:
			findings.Warn(host, "its server lacks the cluster's mark, and is left alone")
		}
	}
	if err := cmp.Or(ctx.Err(), findings.Err()); err != nil {
		return nil, err
	}
	if !hasState && len(tasks) == 0 && namesake != "" {
		return nil, fmt.Errorf("the servers belong to a cluster named %q (ID %s) whose state is not in %s; to destroy that one, run `slipway destroy --id %[2]s`", c.spec.Name, namesake, c.store)
	}
	for _, name := range s.Roster.Forgotten {
		findings.Warnings = append(findings.Warnings, fmt.Sprintf("%s was given up, and is not reset; if it comes back, list it in a file and run `slipway destroy --id %s`", name, s.Cluster.ID))
	}
	report.Warnings = printableAll(findings.Warnings)
	if err := c.beginDestroy(report, lock, s, hasState, options); err != nil {
		return report, err
	}
	if err := c.execute(ctx, tasks, options.Stop); err != nil || !hasState {
		return report, err
	}
	return report, lock.Erase()
}

package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/node"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/state"
)

// MarkOf is the mark that a cluster gives the server of one of its machines.
func MarkOf(cluster abi.Cluster, machine string) node.Mark {
	return node.Mark{ID: cluster.ID, Cluster: cluster.Name, Machine: machine}
}

// ServerTasks returns the graph that claims the servers of new hosts and resets those of
// retired ones, which is what creating and deleting are in a cloud. It maps each machine that is claimed to its task.
func (r *Run) ServerTasks() (tasks []graph.Task, claims map[string]string) {
	claims = map[string]string{}
	r.State.View(func(s *state.State) {
		for _, machine := range s.Roster.Machines {
			if machine.Host == nil || machine.Gone || machine.Node != "" {
				continue
			}
			claims[machine.Name] = "claim " + machine.Name
			tasks = append(tasks, r.onServer(claims[machine.Name], *machine.Host, func(ctx context.Context, conn *node.Conn, note func(string)) error {
				return r.claim(ctx, conn, machine, note)
			}))
		}
		for _, machine := range s.Roster.Retired {
			if machine.Host == nil || machine.Gone {
				continue
			}
			tasks = append(tasks, r.ResetTask(*machine.Host, func() error {
				return r.State.Update(func(*state.State) { machine.Stage = state.Named })
			}))
		}
	})
	return tasks, claims
}

// ResetTask takes all of the cluster off a server, and then calls done. It leaves alone one that is not that host's.
func (r *Run) ResetTask(host state.Host, done func() error) graph.Task {
	return r.onServer("reset "+host.Name, host, func(ctx context.Context, conn *node.Conn, note func(string)) error {
		if err := r.reset(ctx, conn, host, note); err != nil {
			return fmt.Errorf("%w; mend that and run the command again, or give the server up as it is with `slipway forget %s`", err, host.Name)
		}
		return done()
	})
}

func (r *Run) onServer(name string, host state.Host, work func(context.Context, *node.Conn, func(string)) error) graph.Task {
	return graph.Task{Name: name, Timeout: agentTimeout, Run: func(ctx context.Context) error {
		note := func(text string) { r.Note(name, text) }
		var conn *node.Conn
		if err := r.Await(ctx, note, func(ctx context.Context) (err error) {
			conn, err = node.Dial(ctx, r.Tunnels().hostLogin(host))
			return loginError(host, err)
		}); err != nil {
			return err
		}
		defer conn.Close()
		return work(ctx, conn, note)
	}}
}

// loginError waits out a login that is turned down, as it is for users while a server boots.
func loginError(host state.Host, err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("no SSH login at %s: %w", host.SSH().Address, err)
	if refusal, _ := errors.AsType[node.Refusal](err); refusal.HostKey {
		return fatal{err}
	}
	return err
}

// claim looks once more, since the checks may have been made long before the plan was confirmed.
func (r *Run) claim(ctx context.Context, conn *node.Conn, machine *state.Machine, note func(string)) error {
	if err := r.State.Update(func(s *state.State) {
		roster.Made(machine, time.Now())
		s.Roster.Forgotten = slices.DeleteFunc(s.Roster.Forgotten, func(name string) bool { return name == machine.Name })
	}); err != nil {
		return err
	}
	if machine.Host.Leftover {
		if err := r.reset(ctx, conn, *machine.Host, note); err != nil {
			return err
		}
		if err := r.State.Update(func(*state.State) { machine.Host.Leftover = false }); err != nil {
			return err
		}
	}
	found, err := conn.Inspect(ctx)
	if err != nil {
		return err
	}
	if found.Mark == (node.Mark{}) && len(found.Found) > 0 {
		return errors.New(leftovers(found.Found))
	}
	return conn.Claim(ctx, MarkOf(r.cluster(), machine.Name))
}

func (r *Run) reset(ctx context.Context, conn *node.Conn, host state.Host, note func(string)) error {
	mark, err := conn.Mark(ctx)
	if err != nil || mark.ID != r.cluster().ID || mark.Machine != host.Name && !host.Leftover {
		return err
	}
	if _, err := conn.Install(ctx, r.agentFor); err != nil {
		return err
	}
	// As a step it has the node's lock, so it waits for a run that a killed apply left, and outlives a lost login.
	remove := abi.NodeTask{Name: "remove Kubernetes", Command: &abi.Command{Args: []string{protocol.AgentPath, "reset"}, Unless: []string{"false"}}}
	removal := protocol.Plan{Steps: []protocol.Step{{NodeTask: remove}}}
	// A setting may be what mounts the disk with etcd's data, and taking one back may restore a file of ours.
	for _, plan := range []protocol.Plan{removal, recipe.Strip(), removal} {
		if err := conn.Run(ctx, plan, nil, note); err != nil {
			return err
		}
	}
	return conn.Release(ctx, mark)
}

// recognise is given the outcome of a login to a host. No visit goes on to a server that lacks its mark.
func (v *Visit) recognise(ctx context.Context, dialled error) error {
	if dialled != nil {
		return loginError(*v.machine.Host, dialled)
	}
	mark, err := v.Conn.Mark(ctx)
	if err == nil && mark != MarkOf(v.Node.Cluster, v.machine.Name) {
		err = fatal{fmt.Errorf("the server at %s does not bear the mark of %s, so it is left alone; `slipway apply` says what it has become", v.Node.SSH.Address, v.machine.Name)}
	}
	if err != nil {
		v.Close()
	}
	return err
}

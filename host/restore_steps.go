package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	// workerPatience is how long a restore waits for a worker to answer.
	workerPatience = time.Minute
	workersAtOnce  = 16
)

// restorePlan sends the snapshot to the new control plane, and returns the plan that starts it on that.
func (o *operation) restorePlan(ctx context.Context, v *provision.Visit, note func(string)) (protocol.Plan, error) {
	var s state.State
	o.writer.View(func(now *state.State) { s = *now })
	file, err := o.openBackup(ctx, s.Restore.Backup, &s)
	if err != nil {
		return protocol.Plan{}, err
	}
	defer file.Close()
	then, err := file.State()
	if err != nil {
		return protocol.Plan{}, err
	}
	etcdutl, err := o.source.Program(ctx, "etcdutl", recipe.EtcdutlVersion(v.Node.Cluster.Kubernetes), v.Arch, "")
	if err != nil {
		return protocol.Plan{}, err
	}
	note("send etcd's snapshot")
	if err := file.Snapshot(func(snapshot io.Reader) error { return v.Conn.Upload(ctx, recipe.SnapshotPath, snapshot) }); err != nil {
		return protocol.Plan{}, fmt.Errorf("sending etcd's snapshot: %w", err)
	}
	plan, err := v.InitPlan()
	if err != nil {
		return protocol.Plan{}, err
	}
	return v.Node.Restore(plan, etcdutl, revisionBump(then.Started, time.Now())), nil
}

// revisionBump takes etcd past every revision that a client has seen. It is given when the
// backup's own etcd was started or restored, and counts a million for each second since.
// A fixed number would not do for a second restore, which must also pass the first.
func revisionBump(started, now time.Time) int64 {
	return max(now.Sub(started), time.Minute).Microseconds()
}

// rejoin makes the restored Nodes agree with the roster, and has the workers start afresh with them.
func (o *operation) rejoin(ctx context.Context, note func(string)) error {
	s := o.state
	file, err := o.openBackup(ctx, s.Restore.Backup, s)
	if err != nil {
		return err
	}
	defer file.Close()
	then, err := file.State()
	if err != nil {
		return err
	}
	api, err := o.nodes.API()
	if err != nil {
		return err
	}
	workers := slices.DeleteFunc(slices.Clone(s.Roster.Machines), func(m *state.Machine) bool {
		return m.Role != abi.RoleWorker || !m.HasJoined() || m.Gone
	})
	var ranges map[string]string
	if err := o.nodes.Await(ctx, note, func(ctx context.Context) (err error) {
		if ranges, err = api.PodRanges(ctx); err != nil {
			return err
		}
		return errors.Join(api.PublishTrust(ctx, s.Secrets.PKI), forgetNodes(ctx, api, s.Roster, then.Roster))
	}); err != nil {
		return err
	}
	failures, err := o.rejoinWorkers(ctx, workers, ranges, note)
	if err != nil {
		return err
	}
	if then.Secrets.PKI.Kubernetes.Trusted() != s.Secrets.PKI.Kubernetes.Trusted() {
		if err := o.nodes.Await(ctx, note, func(ctx context.Context) error { return retrust(ctx, api, s) }); err != nil {
			return err
		}
		o.notice("The CAs were rotated after the backup. Restart those of your pods that call the API, since they may have started with the old CA.")
	}
	o.run.unbuilt = true
	return o.writer.Update(func(s *state.State) {
		for i, m := range workers {
			// The next build labels and checks those that are joined, and leaves the others alone.
			if m.Stage = state.Joined; failures[i] != nil {
				m.Stage = state.Checked
			}
			// Its Node is as it was then.
			if was := then.Roster.Find(m.Name); was != nil && was.HasJoined() {
				m.Marks, m.Cordoned = was.Marks, was.Cordoned
			}
		}
		s.Restore.Stage = ""
	})
}

// forgetNodes deletes the Nodes of the machines that have gone since the backup.
func forgetNodes(ctx context.Context, api *kube.Client, now, then state.Roster) error {
	for _, old := range slices.Concat(then.Machines, then.Retired) {
		exists := slices.ContainsFunc(now.Machines, func(m *state.Machine) bool { return m.Node == old.Node && !m.Gone })
		if old.Node != "" && !exists {
			if err := api.ForgetNode(ctx, old.Node); err != nil {
				return err
			}
		}
	}
	return nil
}

// retrust restarts the cluster's own pods, once those that start get today's CA and not the backup's.
func retrust(ctx context.Context, api *kube.Client, s *state.State) error {
	if err := api.RootCAPublished(ctx, s.Secrets.PKI.Kubernetes.Trusted()); err != nil {
		return err
	}
	done := map[string]bool{}
	for _, workload := range ownWorkloads(s) {
		if !done[workload.Namespace] {
			if err := api.DeletePods(ctx, workload.Namespace); err != nil {
				return err
			}
		}
		done[workload.Namespace] = true
	}
	return nil
}

// rejoinWorkers passes over a worker that is down or broken, and returns each one's failure.
func (o *operation) rejoinWorkers(ctx context.Context, workers []*state.Machine, ranges map[string]string, note func(string)) ([]error, error) {
	failures := make([]error, len(workers))
	var group errgroup.Group
	group.SetLimit(workersAtOnce)
	for i, m := range workers {
		group.Go(func() error {
			err := o.rejoinWorker(ctx, m, ranges[m.Node], func(text string) { note(m.Name + ": " + text) })
			if err == nil || ctx.Err() != nil || errors.Is(err, graph.ErrStopped) {
				return err
			}
			failures[i] = err
			o.notice("The restore goes on without %s: %v. Run `slipway replace %[1]s` afterwards, since its pod network may be out of date.", m.Name, err)
			return nil
		})
	}
	return failures, group.Wait()
}

func (o *operation) rejoinWorker(ctx context.Context, m *state.Machine, pods string, note func(string)) error {
	patience := min(workerPatience, o.nodes.Patience)
	patient, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	v, err := o.nodes.Visit(patient, m, note)
	if err != nil && patient.Err() != nil {
		return fmt.Errorf("it did not answer in %s", patience)
	} else if err != nil {
		return err
	}
	defer v.Close()
	// kubeadm has taken these two to the control plane's version, which a worker in the middle of an upgrade lacks.
	var images []assets.Asset
	if v.Node.AddonsOf != m.Setup.Kubernetes {
		images = slices.DeleteFunc(o.source.Images(v.Node.AddonsOf, v.Arch), func(image assets.Asset) bool {
			return image.Name != state.KubeProxy && image.Name != "coredns"
		})
	}
	return v.Run(ctx, recipe.Rejoin(pods, images), note)
}

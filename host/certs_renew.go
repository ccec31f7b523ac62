package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node"
	"github.com/slipway/slipway/host/internal/node/recipe"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	certificatesKind = "certificates"
	// headStart is how long control planes that were down get to come back before one
	// that serves is restarted. They may be unable to until that is renewed too.
	headStart = 90 * time.Second
)

// RenewCertificates gives new certificates to every control plane, to a hosted CCM,
// and to each worker whose kubelet has failed to renew its own. It needs neither the
// API server nor etcd. Machines that do not answer are passed over, and are an error in the end.
func (c *Cluster) RenewCertificates(ctx context.Context, options ChangeOptions) (_ *Plan, err error) {
	ctx, o, err := c.begin(ctx, "certs renew", options)
	if err != nil {
		return nil, c.safe(err)
	}
	defer o.finish(&err)
	if err := needsControlPlane(o.state); err != nil {
		return nil, err
	}
	r := o.planRenewal(ctx)
	if err := cmp.Or(ctx.Err(), r.changedKeys); err != nil {
		return nil, c.safe(err)
	}
	if err := o.confirm(r.plan); err != nil {
		return r.plan, err
	}
	return r.plan, c.safe(errors.Join(o.renew(ctx, r), r.passedOver))
}

// renewal sorts the machines by when they are renewed.
type renewal struct {
	plan                   *Plan
	down, serving, workers []*state.Machine
	passedOver             error
	// changedKeys names the existing servers that are not the ones expected.
	changedKeys error
}

func (o *operation) planRenewal(ctx context.Context) *renewal {
	r := &renewal{plan: &Plan{Changes: []Change{}}}
	o.nodes.LocateWorkers(ctx)
	for _, found := range o.readCertificates(ctx, o.state, o.nodes.Tunnels(), joinedNodes(o.state)) {
		refusal, _ := errors.AsType[node.Refusal](found.err)
		switch m := found.machine; {
		case refusal.HostKey:
			r.changedKeys = errors.Join(r.changedKeys, fmt.Errorf("nothing was changed, since %s is not the server that was expected: %w", m.Name, found.err))
		case found.err != nil:
			r.plan.Warnings = append(r.plan.Warnings, printable(fmt.Sprintf("%s is passed over: %v", m.Name, o.safe(found.err))))
			r.passedOver = errors.Join(r.passedOver, fmt.Errorf("%s was passed over: %w; start it and renew again, or let `slipway heal` replace it", m.Name, found.err))
		case m.Role != abi.RoleControlPlane:
			if len(found.faulty(o.state.Secrets.PKI, time.Now())) > 0 {
				r.workers = append(r.workers, m)
			}
		case o.serves(ctx, m) == nil:
			r.serving = append(r.serving, m)
		default:
			r.down = append(r.down, m)
		}
	}
	add := func(machines []*state.Machine, reason string) {
		for _, m := range machines {
			r.plan.Changes = append(r.plan.Changes, Change{Action: ActionUpdate, Kind: certificatesKind, Name: m.Name, Fields: []Field{}, Reason: reason})
		}
	}
	add(r.down, "it is not serving, so its kubelet and control plane restart at once")
	add(r.serving, "its kubelet and control plane, but for etcd, restart in their turn")
	add(r.workers, "its kubelet has not renewed its own, and restarts; pods keep running")
	if hasHostedCCM(o.state) {
		r.plan.Changes = append(r.plan.Changes, Change{Action: ActionUpdate, Kind: componentKind, Name: ccmName, Fields: []Field{}, Reason: "it restarts with a new certificate"})
	}
	if len(r.serving) == 1 {
		r.plan.Warnings = append(r.plan.Warnings, "Only one control plane serves, so the API may be away while it restarts.")
	}
	return r
}

// renew never stops etcd, and so cannot cost it its quorum. It waits for none of the
// control planes that are down until all are renewed, since each may need the others.
func (o *operation) renew(ctx context.Context, r *renewal) error {
	failed := o.onEach(ctx, "renew", r.down, func(ctx context.Context, m *state.Machine, note func(string)) error {
		return o.rekey(ctx, m, false, note)
	})
	if len(r.down) > 0 && len(r.serving) > 0 && failed == nil {
		failed = o.onEach(ctx, "give time to", r.down, func(ctx context.Context, m *state.Machine, note func(string)) error {
			limited, cancel := context.WithTimeout(ctx, headStart)
			defer cancel()
			_ = o.awaitRekeyed(limited, m, note) // it is awaited again below
			return ctx.Err()
		})
	}
	restart := func(ctx context.Context, m *state.Machine, note func(string)) error {
		if err := o.rekey(ctx, m, false, note); err != nil {
			return err
		}
		return o.awaitRekeyed(ctx, m, note)
	}
	for _, m := range r.serving {
		if err := o.onEach(ctx, "renew", []*state.Machine{m}, restart); err != nil {
			return errors.Join(failed, err)
		}
	}
	failed = errors.Join(failed, o.onEach(ctx, "wait for", r.down, o.awaitRekeyed))
	if failed != nil && len(r.serving) == 0 {
		return failed
	}
	failed = errors.Join(failed, o.onEach(ctx, "renew", r.workers, restart))
	if hasHostedCCM(o.state) {
		failed = errors.Join(failed, o.do(ctx, "renew "+ccmName, o.rekeyHostedCCM))
	}
	return failed
}

// onEach works on a few machines at a time. A failure on one does not stop the others.
func (o *operation) onEach(ctx context.Context, verb string, machines []*state.Machine, work func(context.Context, *state.Machine, func(string)) error) error {
	failures := make([]error, len(machines))
	var group errgroup.Group
	group.SetLimit(machinesAtOnce)
	for i, m := range machines {
		group.Go(func() error {
			failures[i] = o.do(ctx, verb+" "+m.Name, func(ctx context.Context, note func(string)) error { return work(ctx, m, note) })
			return nil
		})
	}
	_ = group.Wait() // each has its own error
	// Once the user has stopped it, all that are left fail in the same words.
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	return errors.Join(slices.CompactFunc(failures, func(a, b error) bool { return a.Error() == b.Error() })...)
}

// rekey gives a machine the state's CAs and new certificates, and restarts what uses them.
func (o *operation) rekey(ctx context.Context, m *state.Machine, restartEtcd bool, note func(string)) error {
	visit, err := o.nodes.Visit(ctx, m, note)
	if err != nil {
		return err
	}
	defer visit.Close()
	keys := o.state.Secrets.PKI
	found, err := visit.Conn.Certificates(ctx, leafPaths(m.Role, keys))
	if err != nil {
		return err
	}
	plan, err := visit.Node.Renew(recipe.Renewal{Keys: keys, Endpoint: o.state.Endpoint, Found: found, RestartEtcd: restartEtcd})
	if err != nil {
		return err
	}
	note("writing new certificates, and restarting")
	return visit.Run(ctx, plan, func(string) {})
}

// awaitRekeyed returns once the machine serves, if it is a control plane, and its kubelet has reported in.
func (o *operation) awaitRekeyed(ctx context.Context, m *state.Machine, note func(string)) error {
	api, err := o.nodes.API()
	if err != nil {
		return err
	}
	// The kubelet that had the old certificate has ended, so any later beat is the new one's.
	before, unknown := api.Heartbeat(ctx, m.Node)
	serving := m.Role != abi.RoleControlPlane
	return o.nodes.Await(ctx, note, func(ctx context.Context) error {
		if !serving {
			if err := o.serves(ctx, m); err != nil {
				return err
			}
			serving = true
		}
		beat, err := api.Heartbeat(ctx, m.Node)
		switch {
		case err != nil:
			return err
		case unknown != nil:
			before, unknown = beat, nil
		case beat != before:
			return nil
		}
		return errors.New("its kubelet has not reported in")
	})
}

// serves asks a control plane itself, since the load balancer may lead to another.
func (o *operation) serves(ctx context.Context, m *state.Machine) error {
	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	conn, err := node.Dial(ctx, o.nodes.Tunnels().Login(m, m.SSH, o.state.Secrets.SSH))
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Serving(ctx)
}

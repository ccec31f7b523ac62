package host

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/cni"
	"github.com/slipway/slipway/host/internal/etcd"
	"github.com/slipway/slipway/host/internal/lifecycle"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/state"
)

// RotateCAOptions are optional settings for [Cluster.RotateCA].
type RotateCAOptions struct {
	ChangeOptions
	// Until is the last phase to carry out, "trust" or "sign". The default is all.
	Until string
}

var rotationPhases = []lifecycle.RotationPhase{lifecycle.TrustNew, lifecycle.SignWithNew, lifecycle.DistrustOld}

// RotateCA replaces the Kubernetes, etcd and front-proxy CAs, or goes on with a
// rotation that has begun. Every kubeconfig issued before is useless afterwards.
func (c *Cluster) RotateCA(ctx context.Context, options RotateCAOptions) (_ *Plan, err error) {
	last := cmp.Or(lifecycle.RotationPhase(options.Until), lifecycle.DistrustOld)
	if !slices.Contains(rotationPhases, last) {
		return nil, fmt.Errorf("a rotation has no phase %q; use trust or sign", options.Until)
	}
	ctx, o, err := c.begin(ctx, "certs rotate-ca", options.ChangeOptions)
	if err != nil {
		return nil, c.safe(err)
	}
	defer o.finish(&err)
	if err := o.checkRotatable(ctx); err != nil {
		return nil, c.safe(err)
	}
	plan := planRotation(o.state, last)
	if err := o.confirm(plan); err != nil {
		return plan, err
	}
	for {
		step, ok := nextInRotation(o.state, rotationOf(o.state), last)
		if !ok {
			return plan, nil
		}
		if err := o.rotate(ctx, step); err != nil {
			return plan, c.safe(err)
		}
		if o.state.Rotation == nil {
			return plan, nil
		}
	}
}

func rotationOf(s *state.State) state.Rotation { return *cmp.Or(s.Rotation, &state.Rotation{}) }

// nextInRotation reports false if the step would go beyond the last phase.
func nextInRotation(s *state.State, rotation state.Rotation, last lifecycle.RotationPhase) (lifecycle.RotationStep, bool) {
	var machines []lifecycle.Machine
	for _, m := range joinedNodes(s) {
		machines = append(machines, lifecycle.Machine{Name: m.Name, Role: m.Role})
	}
	step := rotation.Next(machines)
	return step, slices.Index(rotationPhases, cmp.Or(step.Enter, rotation.Phase)) <= slices.Index(rotationPhases, last)
}

// checkRotatable refuses what would leave a machine behind.
func (o *operation) checkRotatable(ctx context.Context) error {
	s := o.state
	if s.Restore != nil {
		return errors.New("a restore is unfinished; finish it with `slipway restore` first")
	}
	if err := needsControlPlane(s); err != nil {
		return err
	}
	for _, m := range s.Roster.Machines {
		switch {
		case m.Role == abi.RoleBastion:
		case m.Node != "" && !m.HasJoined():
			return fmt.Errorf("%s is part of the way through its join; finish that with `slipway apply` first", m.Name)
		case s.Rotation == nil && m.HasJoined() && provision.Stale(s, m).Reason != "":
			return fmt.Errorf("%s has yet to be updated, because %s; finish that with `slipway apply` first", m.Name, provision.Stale(s, m).Reason)
		}
	}
	o.nodes.LocateWorkers(ctx)
	for _, found := range o.readCertificates(ctx, s, o.nodes.Tunnels(), joinedNodes(s)) {
		if found.err != nil {
			return fmt.Errorf("every machine must take part in each phase, and %s cannot: %w; start it, or let `slipway heal` replace it, and run this again", found.machine.Name, found.err)
		}
	}
	if hasHostedCCM(s) {
		if _, err := o.hostedCCM(ctx); err != nil {
			return err
		}
	}
	// A rotation that was cut short may itself be why the server is away.
	if s.Rotation != nil {
		return nil
	}
	api, err := o.nodes.API()
	if err == nil {
		err = api.Ready(ctx)
	}
	if err != nil {
		return fmt.Errorf("a rotation needs the API server, which does not answer: %w; `slipway certs check` shows whether certificates have expired", err)
	}
	return nil
}

func planRotation(s *state.State, last lifecycle.RotationPhase) *Plan {
	plan := &Plan{Changes: []Change{}}
	reasons := map[lifecycle.RotationPhase]string{
		lifecycle.TrustNew:    "all learn to trust new CAs, and the cluster's own pods restart",
		lifecycle.SignWithNew: "the new CAs sign every certificate",
		lifecycle.DistrustOld: "the old CAs are dropped",
	}
	restarts := map[lifecycle.RotationPhase][]string{}
	for rotation := rotationOf(s); ; {
		step, ok := nextInRotation(s, rotation, last)
		if !ok {
			break
		}
		rotation = rotation.After(step)
		restarts[rotation.Phase] = append(restarts[rotation.Phase], step.Machines...)
		if step.Ends() {
			break
		}
	}
	for _, phase := range rotationPhases {
		machines, due := restarts[phase]
		if !due {
			continue
		}
		change := Change{Action: ActionUpdate, Kind: "rotation", Name: string(phase), Fields: []Field{}, Reason: reasons[phase]}
		if len(machines) > 0 {
			names, _ := json.Marshal(machines) // strings cannot fail
			change.Fields = append(change.Fields, Field{Name: "restarts_kubernetes_on", New: names})
		}
		plan.Changes = append(plan.Changes, change)
		if phase == lifecycle.SignWithNew {
			plan.Warnings = append(plan.Warnings,
				"Kubeconfigs from before the rotation stop working; `slipway kubeconfig` gives a new one.",
				"Your pods keep running, but those that call the Kubernetes API may fail to until they are restarted. To avoid that, stop with --until trust, restart them, and then go on.")
		}
	}
	controlPlanes := slices.DeleteFunc(joinedNodes(s), func(m *state.Machine) bool { return m.Role != abi.RoleControlPlane })
	if len(plan.Changes) > 0 && len(controlPlanes) < 3 {
		plan.Warnings = append(plan.Warnings, "With fewer than three control planes, the API is away while one restarts.")
	}
	return plan
}

// rotate carries out a step, and records it.
func (o *operation) rotate(ctx context.Context, step lifecycle.RotationStep) error {
	record := func(done lifecycle.RotationStep) error {
		return o.writer.Update(func(s *state.State) { s.Rotation = new(rotationOf(s).After(done)) })
	}
	phase := rotationOf(o.state).Phase
	switch {
	case step.Ends():
		return o.writer.Update(func(s *state.State) { s.Rotation = nil })
	case step.Enter != "":
		return o.do(ctx, string(step.Enter)+": begin", func(context.Context, func(string)) error {
			keys, err := o.state.Secrets.PKI.Enter(step.Enter, time.Now())
			if err != nil {
				return err
			}
			defer o.nodes.Reconnect()
			return o.writer.Update(func(s *state.State) { s.Secrets.PKI, s.Rotation = keys, new(rotationOf(s).After(step)) })
		})
	case step.Publish:
		return o.do(ctx, string(phase)+": pods", func(ctx context.Context, note func(string)) error {
			if err := o.publishTrust(ctx, phase, note); err != nil {
				return err
			}
			return record(step)
		})
	}
	var machines []*state.Machine
	for _, name := range step.Machines {
		machines = append(machines, o.state.Roster.Find(name))
	}
	return o.onEach(ctx, string(phase)+":", machines, func(ctx context.Context, m *state.Machine, note func(string)) error {
		if m.Role == abi.RoleControlPlane {
			if err := o.nodes.Await(ctx, note, func(ctx context.Context) error { return o.canSpare(ctx, m) }); err != nil {
				return err
			}
		}
		if err := o.rekey(ctx, m, true, note); err != nil {
			return err
		}
		if err := o.awaitRekeyed(ctx, m, note); err != nil {
			return err
		}
		return record(lifecycle.RotationStep{Machines: []string{m.Name}})
	})
}

// canSpare checks that restarting a control plane's etcd adds to no fault.
func (o *operation) canSpare(ctx context.Context, m *state.Machine) error {
	if !slices.ContainsFunc(joinedNodes(o.state), func(other *state.Machine) bool { return other != m && other.Role == abi.RoleControlPlane }) {
		return nil
	}
	members, err := o.nodes.Tunnels().Members(ctx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(members, func(member etcd.Member) bool { return member.Machine != m.Name && !member.Healthy }); i >= 0 {
		return fmt.Errorf("restarting it could cost etcd its quorum, since the member %s is not healthy: %s", cmp.Or(members[i].Machine, members[i].Name), members[i].Fault)
	}
	return nil
}

// publishTrust gives the phase's keys to the clients that are no machines. Pods prove
// who they are by tokens, so all that they need is to trust the new CA before it signs.
func (o *operation) publishTrust(ctx context.Context, phase lifecycle.RotationPhase, note func(string)) error {
	api, err := o.nodes.API()
	if err != nil {
		return err
	}
	keys := o.state.Secrets.PKI
	var workloads []state.Ref
	if phase == lifecycle.TrustNew {
		workloads = ownWorkloads(o.state)
	}
	mark := sha256.Sum256([]byte(keys.Kubernetes.Trusted()))
	if err := o.nodes.Await(ctx, note, func(ctx context.Context) error {
		if err := errors.Join(api.PublishTrust(ctx, keys), api.RootCAPublished(ctx, keys.Kubernetes.Trusted())); err != nil {
			return err
		}
		var waiting error
		for _, workload := range workloads {
			if err := api.Restart(ctx, workload, hex.EncodeToString(mark[:8])); err != nil {
				return err
			}
			waiting = cmp.Or(waiting, api.RolledOut(ctx, workload))
		}
		return waiting
	}); err != nil {
		return err
	}
	if hasHostedCCM(o.state) {
		return o.rekeyHostedCCM(ctx, note)
	}
	return nil
}

// ownWorkloads are kubeadm's, and those that Slipway has applied to the cluster itself.
func ownWorkloads(s *state.State) []state.Ref {
	workloads := []state.Ref{
		{APIVersion: "apps/v1", Kind: "DaemonSet", Namespace: "kube-system", Name: "kube-proxy"},
		{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "kube-system", Name: "coredns"},
	}
	workloads = append(workloads, cni.Workloads(s.Cluster.Network.CNI)...)
	for _, component := range s.Components {
		for _, object := range component.Objects {
			if object.Home == (state.Home{}) && isWorkload(object.Ref) {
				workloads = append(workloads, object.Ref)
			}
		}
	}
	return workloads
}

func isWorkload(ref state.Ref) bool {
	return ref.APIVersion == "apps/v1" && (ref.Kind == "DaemonSet" || ref.Kind == "Deployment")
}

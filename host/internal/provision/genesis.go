package provision

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/addons"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/fork"
	"github.com/slipway/slipway/host/internal/genesis"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	// genesisSlack is what a job may take beyond its groups' deadlines.
	genesisSlack = 30 * time.Minute
	// mostImports is how many nodes are sent images at a time.
	mostImports = 8
)

var errNoPod = errors.New("the genesis pod does not start")

// Genesis has a pod on a control plane do a job, and follows it to its end. It returns the
// last status that it passed to report. Once the pod has started it needs nothing from here.
func (r *Run) Genesis(ctx context.Context, machine *state.Machine, job genesis.Job, secrets []string, note func(string), report func(genesis.Status)) (last genesis.Status, err error) {
	longest := genesisSlack + r.Patience
	for _, group := range job.Groups {
		longest += group.Deadline
	}
	ctx, cancel := context.WithTimeoutCause(ctx, longest, errors.New("the genesis pod has outlasted all of its deadlines"))
	defer cancel()
	v, err := r.Visit(ctx, machine, note)
	if err != nil {
		return last, err
	}
	if err := v.startGenesis(ctx, genesis.Order{Job: job, Secrets: secrets}, longest, note); err != nil {
		v.Close()
		return last, err
	}

	following, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	waiting := time.AfterFunc(r.Patience, func() { giveUp(errNoPod) })
	defer waiting.Stop()
	for err == nil {
		heard := false
		err = v.Conn.FollowGenesis(following, func(status genesis.Status) {
			if len(status.Begun) > 0 && waiting.Stop() {
				note("the genesis pod has started on " + machine.Name)
			}
			last, heard = status, true
			report(status)
		})
		if v.Close(); err == nil {
			return last, nil
		} else if heard && following.Err() == nil { // the connection broke, as at a reboot
			v, err = r.Visit(following, machine, note)
		}
	}
	if following.Err() != nil {
		err = context.Cause(following)
	}
	if errors.Is(err, errNoPod) {
		err = errors.Join(fmt.Errorf("gave up after %s: %w", r.Patience, err), r.stopGenesis(ctx, machine, note))
	}
	return last, fmt.Errorf("%w; see `slipway logs %s`, and then apply again", err, machine.Name)
}

// stopGenesis takes the credentials back from a pod that never started.
func (r *Run) stopGenesis(ctx context.Context, machine *state.Machine, note func(string)) error {
	v, err := r.Visit(ctx, machine, note)
	if err != nil {
		return err
	}
	defer v.Close()
	return v.Conn.StopGenesis(ctx)
}

// startGenesis completes the order, whose credential lasts for as long as the job may.
func (v *Visit) startGenesis(ctx context.Context, order genesis.Order, lifetime time.Duration, note func(string)) error {
	helm, err := v.installHelm(ctx, note)
	if err != nil {
		return err
	}
	var keys pki.Keyset
	v.run.State.View(func(s *state.State) { keys, order.Pod = s.Secrets.PKI.Kubernetes, addons.Pod(v.machine.Pause, helm) })
	identity, err := keys.Issue(pki.Client{Name: "slipway-genesis", Group: kube.AdminGroup}, time.Now(), lifetime)
	if err != nil {
		return err
	}
	order.Access = genesis.Access{
		Server: "https://" + net.JoinHostPort(v.Node.NodeIP, "6443"),
		CA:     []byte(keys.Trusted()), Certificate: []byte(identity.Public), Key: []byte(identity.Private),
	}
	order.Helm, order.Env = addons.PodHelm, v.Node.Environment()
	if err := v.Conn.StartGenesis(ctx, order); err != nil {
		return fmt.Errorf("starting the genesis pod on %s: %w", v.machine.Name, err)
	}
	return nil
}

// installHelm returns the program's path.
func (v *Visit) installHelm(ctx context.Context, note func(string)) (string, error) {
	const name = "helm"
	var version, key, pinned string
	v.run.State.View(func(s *state.State) {
		version, key = v.version(s, name), v.pin(s, name)
		pinned = s.Pins.Checksums[key]
	})
	asset, err := v.run.Assets.Program(ctx, name, version, v.Arch, pinned)
	if err != nil {
		return "", err
	}
	member := "linux-" + v.Arch + "/" + name
	step := protocol.Step{NodeTask: abi.NodeTask{Name: "install helm"}, Asset: &asset, Archive: &protocol.Archive{Dir: addons.HelmDir, Members: []string{member}}}
	if err = v.Run(ctx, protocol.Plan{Steps: []protocol.Step{step}, Env: v.Node.Environment()}, note); err == nil && !v.run.Assets.Bundled() {
		err = v.run.State.Update(func(s *state.State) {
			if s.Pins.Checksums == nil {
				s.Pins.Checksums = map[string]string{}
			}
			s.Pins.Checksums[key] = asset.SHA256
		})
	}
	return path.Join(addons.HelmDir, member), err
}

// Import gives nodes the images of their architecture that they lack.
func (r *Run) Import(ctx context.Context, nodes []*state.Machine, images func(arch string) []assets.Asset, note func(string)) error {
	group, ctx := fork.WithContext(ctx)
	group.SetLimit(mostImports)
	for _, machine := range nodes {
		group.Go(func() error {
			note := func(text string) { note(machine.Name + ": " + text) }
			v, err := r.Visit(ctx, machine, note)
			if err == nil {
				defer v.Close()
				var plan protocol.Plan
				for _, image := range images(v.Arch) {
					plan.Steps = append(plan.Steps, protocol.Step{NodeTask: abi.NodeTask{Name: "import " + image.Image}, Asset: &image, Image: true})
				}
				err = v.Run(ctx, plan, note)
			}
			if err != nil {
				return fmt.Errorf("bringing the bundle's images to %s: %w", machine.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/cloud"
	"github.com/slipway/slipway/host/internal/plan"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

// sweeps is how often destroy looks for more to delete before it gives up.
const sweeps = 5

var validID = regexp.MustCompile(fmt.Sprintf(`^[a-z0-9]{%d}$`, state.IDLength))

// DestroyOptions are optional settings for [Cluster.Destroy].
type DestroyOptions struct {
	// ID names the cluster to destroy, which then needs no state.
	ID string
	// DeleteVolumes deletes the cluster's volumes too, with the data on them.
	DeleteVolumes bool
	// Confirm and Stop are as in [ChangeOptions].
	Confirm func(*Plan) error
	Stop    <-chan struct{}
}

// Destroy deletes all that the cluster owns, and then its state, but not its backups.
// It returns the plan that it followed. It needs no age key if the state is in a folder.
func (c *Cluster) Destroy(ctx context.Context, options DestroyOptions) (*Plan, error) {
	report, err := c.destroy(ctx, options)
	return report, c.safe(err)
}

func (c *Cluster) destroy(ctx context.Context, options DestroyOptions) (_ *Plan, err error) {
	if c.spec.Protect {
		return nil, spec.Problems{c.spec.Problem("protect", "the cluster is protected from destroy", "set protect = false if you do mean to destroy it")}
	}
	if options.ID != "" && !validID.MatchString(options.ID) {
		return nil, fmt.Errorf("%q is not a cluster's ID, which is %d lower-case letters and digits; `slipway status` shows it or, if the state is lost, `slipway plan`", options.ID, state.IDLength)
	}
	lock, err := c.store.Lock(ctx, "destroy")
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	defer c.blameLoss(lock, &err)
	ctx = lock.Context()

	// The state knows where the cluster is, even if the file now says otherwise.
	s, err := c.stored(ctx, options.ID != "")
	// A state that has moved has its lock elsewhere, and someone may hold that.
	if _, moved := errors.AsType[*state.MovedError](err); moved || err != nil && options.ID == "" {
		return nil, err
	}
	hasState := err == nil && s != nil && (options.ID == "" || options.ID == s.Cluster.ID)
	if !hasState {
		s = c.blank(cmp.Or(options.ID, state.NewID()))
	}
	if c.hasHosts() {
		return c.destroyHosts(ctx, lock, s, hasState, options)
	}
	plugin, hangUp, err := c.connect(s.Cluster, nil, lock)
	if err != nil {
		return nil, err
	}
	defer hangUp()
	target := cloud.Cloud{Plugin: plugin, Manifest: c.module.Manifest(), Cluster: s.Cluster}
	// A model may fail for reasons that are no bar to destroying, but also
	// because the account is another.
	var noAccount error
	if s.Account != "" {
		var model abi.ModelResponse
		if model, noAccount = plugin.Model(ctx, abi.ModelRequest{Cluster: s.Cluster, Pools: c.pools(s)}); noAccount == nil {
			if err := checkAccount(s, model.Account); err != nil {
				return nil, err
			}
		}
	}
	remains := func() (*plan.Plan, plan.World, error) {
		world, err := target.Observe(ctx)
		if err == nil {
			err = c.settle(ctx, target, world, s, true)
		}
		if err != nil {
			return nil, nil, err
		}
		changes, err := plan.Destroy(target.Manifest.Kinds, world, plan.Destruction{ClusterID: s.Cluster.ID, Lifecycles: c.spec.Lifecycle, Volumes: options.DeleteVolumes})
		return changes, world, err
	}

	changes, world, err := remains()
	if err != nil {
		return nil, err
	}
	if ids := world.Namesakes(); !hasState && len(changes.Deletions) == 0 && len(ids) > 0 {
		cause := "there is no state in " + c.store.String()
		if options.ID != "" {
			cause = "nothing in the cloud has the ID " + options.ID
		}
		return nil, fmt.Errorf("%s, but a cluster named %q exists (ID %s); to destroy that one, run `slipway destroy --id %s`", cause, c.spec.Name, strings.Join(ids, ", "), ids[0])
	}
	if len(changes.Deletions) > 0 {
		if err := c.checkKept(world); err != nil {
			return nil, err
		}
	} else if len(changes.Warnings) == 0 {
		// An empty cloud may be the wrong one, and the state holds the only keys.
		if hasState && options.ID == "" && s.Endpoint.External != "" && !s.Destroying {
			return nil, fmt.Errorf("nothing of the cluster is in this cloud, although it was made and never destroyed; "+
				"check that this is the right cloud, and if the cluster is really gone, delete its state with `slipway destroy --id %s`", s.Cluster.ID)
		} else if options.ID == "" && noAccount != nil {
			return nil, fmt.Errorf("nothing of the cluster is in this cloud, and whether it is the account %q could not be told (%w); "+
				"check the credentials, and if the cluster is really gone, delete its state with `slipway destroy --id %s`", s.Account, noAccount, s.Cluster.ID)
		} else if hasState {
			changes.Warnings = []string{"nothing of this cluster is in the cloud, so only its state is deleted"}
		} else if options.ID != "" {
			changes.Warnings = []string{fmt.Sprintf("the cloud has nothing of a cluster named %q with the ID %s; if it had another name, put that in the file", c.spec.Name, options.ID)}
		}
	}
	if hasState && changes.KeepsMachines {
		hasState, changes.Warnings = false, append(changes.Warnings, "the state is kept too, since it holds the keys to those machines")
	}
	report := &Plan{Changes: []Change{}}
	report.addDeletions(changes, "")
	if err := c.beginDestroy(report, lock, s, hasState, options); err != nil {
		return report, err
	}
	if hasState && c.releaseServices(ctx, s, changes.KeepsLeftovers, options.Stop) {
		if changes, _, err = remains(); err != nil {
			return report, err
		}
	}
	// A create that was in flight when an apply was killed may show up late.
	for round := 0; len(changes.Deletions) > 0; round++ {
		if round == sweeps {
			return report, fmt.Errorf("%s is still there after it was deleted; the state is kept, so run destroy again in a while", changes.Deletions[0].Key)
		}
		if err := c.execute(ctx, (&cloud.Run{Cloud: target, Journal: &unsavedJournal{journal: &s.Journal}}).Tasks(changes), options.Stop); err != nil {
			return report, err
		}
		if changes, _, err = remains(); err != nil {
			return report, err
		}
	}
	if hasState {
		return report, lock.Erase()
	}
	return report, nil
}

// beginDestroy completes the plan, has it confirmed, and puts on record that the work has begun.
func (c *Cluster) beginDestroy(report *Plan, lock *state.Lock, s *state.State, hasState bool, options DestroyOptions) error {
	if archive, err := c.archive(""); err == nil && hasState {
		if kept, _ := archive.List(lock.Context()); len(kept) > 0 {
			report.Warnings = append(report.Warnings, printable(fmt.Sprintf("the backups in %s are kept, with the cluster's data and keys; delete them when you no longer want them", archive)))
		}
	}
	if hasState && len(report.Changes) == 0 {
		report.Changes = append(report.Changes, Change{Action: ActionDelete, Kind: "state", Name: c.spec.Name, Fields: []Field{}})
	}
	if options.Confirm != nil {
		if err := options.Confirm(report); err != nil {
			return err
		}
	}
	if hasState {
		if err := lock.Writer(s).Update(func(s *state.State) { s.Destroying = true }); err != nil && lock.Check() == nil {
			// Destroying may be how the user means to free a full disk.
			c.notice("%v; going on without it", err)
		}
	}
	return lock.Check()
}

// checkKept refuses a [lifecycle] key that seems to be a misspelling, since what
// it was meant to keep would be deleted. Any other may name what is gone already.
func (c *Cluster) checkKept(world plan.World) error {
	model, err := plan.Expand(c.module.Manifest().Kinds, nil, nil)
	if err != nil {
		return err
	}
	unmatched, known := plan.Lifecycles(c.spec.Lifecycle).Unmatched(model, world)
	return c.lifecycleProblems(slices.DeleteFunc(unmatched, func(key string) bool {
		return c.spec.Lifecycle[key] == abi.LifecycleSync || spec.Suggest(key, known) == ""
	}), known)
}

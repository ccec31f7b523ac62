package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/host/internal/graph"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	servicesTask = "delete the LoadBalancer Services"
	// servicesPatience is how long the CCM may go without releasing a Service.
	servicesPatience = 3 * time.Minute
)

// releaseServices has the CCM delete its load balancers, unless some are to be kept,
// and then takes a hosted CCM out of its management cluster. No failure stops a
// destroy. It reports whether the cloud may have changed. The state is sealed.
func (c *Cluster) releaseServices(ctx context.Context, s *state.State, keep bool, stop <-chan struct{}) (changed bool) {
	if s.Cluster.CCM == "" || !s.Initialised {
		return false
	}
	var err error
	if keep {
		c.notice("The LoadBalancer Services are left alone, since the cloud controller manager would delete what [lifecycle] keeps.")
	} else {
		changed, err = c.deleteServices(ctx, *s, stop)
	}
	if errors.Is(err, graph.ErrStopped) || ctx.Err() != nil {
		return changed // the next destroy needs the CCM
	} else if err != nil {
		c.notice("The LoadBalancer Services were not all deleted: %v. Going on: what the cloud shows to be this cluster's is deleted without them.", err)
	}
	hosted := slices.DeleteFunc(slices.Clone(s.Components[ccmName].Objects), func(o state.Object) bool { return o.Home == state.Home{} })
	_, _ = c.clustersOf(s.Cluster.ID, nil).remove(ctx, hosted, c.notice) // it gives notice of its failures
	return changed
}

func (c *Cluster) deleteServices(ctx context.Context, s state.State, stop <-chan struct{}) (changed bool, err error) {
	api, hangUp, err := c.visit(ctx, &s)
	if err != nil {
		return false, err
	}
	defer hangUp()
	found, err := api.DeleteLoadBalancers(ctx)
	if err == nil && len(found) == 0 {
		return false, nil
	}
	wait := &servicesWait{api: api, patience: servicesPatience, note: func(text string) { c.emit(Event{Task: servicesTask, Kind: EventWorking, Message: text}) }}
	return true, c.execute(ctx, []graph.Task{{Name: servicesTask, Timeout: time.Hour, Run: wait.step}}, stop)
}

// servicesWait deletes the LoadBalancer Services, also those that a controller
// makes again, for as long as they grow fewer.
type servicesWait struct {
	api      *kube.Client
	patience time.Duration
	note     func(string)

	// fewest is 0 until the Services have been listed.
	fewest int
	since  time.Time
}

func (w *servicesWait) step(ctx context.Context) error {
	left, err := w.api.DeleteLoadBalancers(ctx)
	if err == nil && len(left) == 0 {
		return nil
	}
	const most = 5
	names := strings.Join(left[:min(most, len(left))], ", ")
	if len(left) > most {
		names += fmt.Sprintf(" and %d more", len(left)-most)
	}
	if w.since.IsZero() {
		w.since = time.Now()
	}
	if err == nil && (w.fewest == 0 || len(left) < w.fewest) {
		w.fewest, w.since = len(left), time.Now()
		w.note("waiting for the cloud controller manager to release " + names)
	}
	switch {
	case time.Since(w.since) < w.patience:
		return graph.Pending(time.Second)
	case err != nil:
		return err
	}
	return fmt.Errorf("the cloud controller manager has not released %s in %s", names, w.patience)
}

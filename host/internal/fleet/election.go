package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/slipway/slipway/host/internal/fleet/api"
)

var errDeposed = errors.New("the lead is lost, since its Lease could not be renewed, and all work has stopped; start the controller again")

// elect waits for the lead, and works for as long as it has it.
func (c *controller) elect(ctx context.Context) error {
	host, _ := os.Hostname() // the random part is what tells replicas apart
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: c.Namespace, Name: api.Controller},
		Client:     c.leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + strings.ToLower(rand.Text()[:8])},
	}
	terms := make(chan context.Context, 1)
	// ReleaseOnCancel is left off: it would have the work go on while a lease that cannot be renewed is given back.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Name: api.Controller, Lock: lock,
		LeaseDuration: c.Lease, RenewDeadline: c.Lease * 2 / 3, RetryPeriod: c.Lease / 8,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(term context.Context) { terms <- term }, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	c.elector.Store(elector)
	candidacy, withdraw := context.WithCancel(ctx)
	withdrawn := make(chan struct{})
	go func() {
		defer close(withdrawn)
		elector.Run(candidacy)
	}()
	c.Log.Info("waiting for the lead", "identity", lock.Identity())
	select {
	case term := <-terms:
		c.Log.Info("leading")
		if c.lead(term); term.Err() != nil {
			err = errDeposed
		}
	case <-c.Stop:
	case <-ctx.Done():
	}
	withdraw()
	if <-withdrawn; ctx.Err() != nil {
		return ctx.Err()
	} else if err == nil {
		c.resign(ctx, lock)
	}
	return err
}

// resign spares the next leader the wait for the Lease to lapse.
func (c *controller) resign(ctx context.Context, lock resourcelock.Interface) {
	record, _, err := lock.Get(ctx)
	if err == nil && record.HolderIdentity == lock.Identity() {
		record.HolderIdentity, record.LeaseDurationSeconds, record.RenewTime = "", 1, metav1.NewTime(time.Now())
		err = lock.Update(ctx, *record)
	}
	if err != nil {
		c.Log.Warn("the Lease is left to lapse", "error", err)
	}
}

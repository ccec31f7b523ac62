// Package fleet is the controller that keeps each Cluster resource's cluster as its spec says.
//
// An informer and a watch of Secrets say which Cluster wants attention. Each then gets a
// pass, in a goroutine of its own, which the gate lets through to the engine.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/tenant"
)

// Options are what [Run] needs.
type Options struct {
	api.Settings
	// Config is that of the management cluster.
	Config *rest.Config
	// Listener gets the requests for metrics and health. Run closes it.
	Listener net.Listener
	Log      *slog.Logger
	// Stop, once closed, lets the work in flight end and be recorded. Ending the context stops that work too.
	Stop <-chan struct{}

	// open stands in for [opening.Open], in tests.
	open opener
}

// Policy returns what the settings allow a tenant.
func Policy(s api.Settings) (policy tenant.Policy, err error) {
	policy = tenant.Policy{Plugins: s.AllowPlugins, Endpoints: s.AllowEndpoints, Denied: s.DenyRanges}
	if len(policy.Plugins) == 0 {
		policy.Plugins = tenant.BuiltIn()
	}
	if s.PluginLock != "" {
		if policy.Granted, err = tenant.ReadGrants(s.PluginLock); err != nil {
			return policy, err
		}
	}
	return policy, policy.Check()
}

// Check finds what is wrong with settings, which [Run] takes to be sound.
func Check(s api.Settings) error {
	if err := s.Check(); err != nil {
		return err
	}
	if info, err := os.Stat(s.Bundle); s.Bundle != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("the bundle %s is not a folder; make one with `slipway bundle`", s.Bundle)
	}
	_, err := Policy(s)
	return err
}

// Run works whenever this process is the leader. It returns nil once it has been
// stopped, and an error if it has lost the lead, after which the process should end.
func Run(ctx context.Context, options Options) error {
	defer options.Listener.Close()
	options.Namespace = cmp.Or(options.Namespace, api.DefaultNamespace)
	options.Parallel = cmp.Or(options.Parallel, api.DefaultParallel)
	options.Resync = cmp.Or(options.Resync, api.DefaultResync)
	options.Deadline = cmp.Or(options.Deadline, api.DefaultDeadline)
	options.Lease = cmp.Or(options.Lease, api.DefaultLease)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := newController(ctx, options)
	if err != nil {
		return err
	}
	defer c.close()

	server := &http.Server{Handler: c.handler(), ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	go func() {
		if err := server.Serve(options.Listener); !errors.Is(err, http.ErrServerClosed) {
			c.Log.Error("metrics and health are no longer served", "error", err)
		}
	}()
	c.Log.Info("serving metrics and health", "address", options.Listener.Addr().String())
	if err := c.checkInstalled(ctx); err != nil {
		return err
	}
	go c.informer.RunWithContext(ctx)
	return c.elect(ctx)
}

// checkInstalled turns into an error what the informer and the election would try for ever.
func (c *controller) checkInstalled(ctx context.Context) error {
	_, err := c.clusters.List(ctx, metav1.ListOptions{Limit: 1})
	if err == nil {
		if _, err = c.leases.Leases(c.Namespace).Get(ctx, api.Controller, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return nil
		}
	}
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%s does not know the resource %s; add it with `slipway fleet install`", c.Config.Host, api.Resource.GroupResource())
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; run the controller with the roles that `slipway fleet install` makes, and in their --namespace", err)
	}
	return fmt.Errorf("the management cluster does not answer: %w; check the kubeconfig", err)
}

func (c *controller) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+api.MetricsPath, c.metrics.handler())
	probe := func(path string, check func() error) {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			if err := check(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
			} else {
				_, _ = fmt.Fprintln(w, "ok")
			}
		})
	}
	// Nothing that a cluster or a cloud does makes the process unhealthy, since a restart would only delay the others.
	probe(api.HealthPath, func() error {
		if elector := c.elector.Load(); elector != nil {
			return elector.Check(api.StopsWithin)
		}
		return nil
	})
	probe(api.ReadyPath, func() error {
		switch {
		case closed(c.Stop):
			return errors.New("the controller is stopping")
		case !c.informer.HasSynced():
			return errors.New("the Clusters have not been listed yet")
		}
		return nil
	})
	return mux
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// Package fleet runs many clusters from a Kubernetes cluster: it has the controller of the
// Cluster resource, and the means to install that and to hand clusters to it.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	controller "github.com/slipway/slipway/host/internal/fleet"
	"github.com/slipway/slipway/host/internal/fleet/api"
)

// Settings are the administrator's. A zero field stands for its default.
type Settings struct {
	// Namespace is the controller's own, by default "slipway-system". It holds the clusters' keys, and no Cluster.
	Namespace string
	// AllowPlugins are the built-in plugins that a Cluster may name. The default is all.
	AllowPlugins []string
	// PluginLock is the path of a slipway.lock, whose plugins it may name too.
	PluginLock string
	// AllowEndpoints opens more than the plugins' own public endpoints, and DenyRanges closes addresses.
	AllowEndpoints, DenyRanges []string
	// Bundle is the path of an offline bundle, for all clusters. The default is $SLIPWAY_BUNDLE.
	Bundle string
	// AgentImage is the default of ccm.hosted.agent_image.
	AgentImage string
	// Parallel is how many passes run at once, not counting those that have proved slow. The default is 6.
	Parallel int
	// Resync is the time between two looks at a cluster that nothing has changed, by default 5 minutes.
	Resync time.Duration
	// Deadline bounds one pass over one cluster, by default to 2 hours.
	Deadline time.Duration
	// Lease is how long the other replicas wait for a leader that has gone silent, by default 15 seconds.
	Lease time.Duration
}

// RunOptions are optional settings for [Run].
type RunOptions struct {
	Settings
	// Kubeconfig and Context default to those of kubectl, and then to the pod's service account.
	Kubeconfig, Context string
	// Listen is the address for metrics and health. The default is ":8080".
	Listen string
	// Log defaults to [slog.Default]. It becomes client-go's too, for the whole process.
	Log *slog.Logger
	// Stop, once closed, lets the work in flight end and be recorded. Ending the context stops that work too.
	Stop <-chan struct{}
}

// Run is the controller. It works only while it is the leader of its replicas. It returns nil
// once it has been stopped, and an error if it has lost the lead, after which the process should end.
func Run(ctx context.Context, options RunOptions) (err error) {
	run := controller.Options{Settings: api.Settings(options.Settings), Log: cmp.Or(options.Log, slog.Default()), Stop: options.Stop}
	if bundle := cmp.Or(run.Bundle, os.Getenv("SLIPWAY_BUNDLE")); bundle != "" {
		if run.Bundle, err = filepath.Abs(bundle); err != nil {
			return err
		}
	}
	if err := controller.Check(run.Settings); err != nil {
		return err
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = options.Kubeconfig, nil
	run.Config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: options.Context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("there is no kubeconfig, and this is no pod with a service account; name the management cluster's with --kubeconfig")
	} else if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if run.Listener, err = net.Listen("tcp", cmp.Or(options.Listen, ":"+strconv.Itoa(api.Port))); err != nil {
		return fmt.Errorf("%w; give another address with --listen", err)
	}
	klog.SetSlogLogger(run.Log)
	return controller.Run(ctx, run)
}

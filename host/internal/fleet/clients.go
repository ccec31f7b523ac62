package fleet

import (
	"errors"
	"net/http"
	"time"

	"k8s.io/client-go/dynamic"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/host/internal/fleet/api"
)

const (
	requestPatience = 30 * time.Second
	// At client-go's default of 5 a second, 200 clusters would wait minutes for their first look.
	requestsPerSecond = 200
)

// clients each have a budget of their own, so that no flood of Clusters or events costs a lease.
type clients struct {
	clusters     dynamic.NamespaceableResourceInterface
	core, events corev1.CoreV1Interface
	leases       coordinationv1.CoordinationV1Interface
	// states has no budget. The gate bounds its users, who lose their locks if they are kept waiting.
	states rest.Interface
	// These two have no time limit, which would cut watches short.
	clusterWatch dynamic.Interface
	secretWatch  metadata.Interface
}

func newClients(options Options, count func(http.RoundTripper) http.RoundTripper) (c clients, err error) {
	config := func(qps float32, timeout time.Duration) *rest.Config {
		own := rest.CopyConfig(options.Config)
		own.UserAgent, own.Timeout = api.Controller, timeout
		own.QPS, own.Burst, own.RateLimiter = qps, 2*requestsPerSecond, nil
		// They would be about what a tenant has written, such as its finalizers' names.
		own.WarningHandler = rest.NoWarnings{}
		own.Wrap(count)
		return own
	}
	var errs [7]error
	var clusters dynamic.Interface
	var states corev1.CoreV1Interface
	clusters, errs[0] = dynamic.NewForConfig(config(requestsPerSecond, requestPatience))
	c.core, errs[1] = corev1.NewForConfig(config(requestsPerSecond, requestPatience))
	c.events, errs[2] = corev1.NewForConfig(config(requestsPerSecond, requestPatience))
	c.leases, errs[3] = coordinationv1.NewForConfig(config(-1, options.Lease/3))
	states, errs[4] = corev1.NewForConfig(config(-1, requestPatience))
	c.clusterWatch, errs[5] = dynamic.NewForConfig(config(requestsPerSecond, 0))
	c.secretWatch, errs[6] = metadata.NewForConfig(config(requestsPerSecond, 0))
	if err := errors.Join(errs[:]...); err != nil {
		return c, err
	}
	c.clusters, c.states = clusters.Resource(api.Resource), states.RESTClient()
	return c, nil
}

package fleet

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/dynamicinformer"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"

	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/tenant"
)

// lastWords is how long passes that have been cut off get to give their locks back.
const lastWords = 10 * time.Second

type controller struct {
	Options
	clients
	policy   tenant.Policy
	plugins  *tenant.Plugins
	keys     api.Keys
	informer cache.SharedIndexInformer
	queue    workqueue.TypedDelayingInterface[cache.ObjectName]
	gate     *gate
	metrics  *metrics
	recorder record.EventRecorder
	elector  atomic.Pointer[leaderelection.LeaderElector]
	leading  atomic.Bool

	mu      sync.Mutex
	entries map[cache.ObjectName]*entry
}

// entry is what is remembered of a Cluster. Losing it costs only time.
type entry struct {
	// The controller's mutex guards these.
	wanted bool
	// secretNews is wanted, for a change that a pass may yet read in time.
	secretNews bool
	due        time.Time
	// brake is that of the pass under way, if any.
	brake *brake
	// secretSeen is the digest of the credentials as they were last read.
	secretSeen digest
	// departed is a Cluster of this name that has vanished, and may still hold Secrets.
	departed *api.Cluster

	memory
}

// memory is handed from one pass to the next.
type memory struct {
	failures int
	// secretApplied is the digest of the credentials that were last in step with the cloud.
	secretApplied digest
	// store is kept since it times the lock of a holder that has died.
	store state.Store
}

func newController(ctx context.Context, options Options) (_ *controller, err error) {
	c := &controller{Options: options, plugins: &tenant.Plugins{}, gate: newGate(options.Parallel, slowAfter), entries: map[cache.ObjectName]*entry{}}
	if c.open == nil {
		c.open = openTenant
	}
	if c.policy, err = Policy(c.Settings); err != nil {
		return nil, err
	}
	c.metrics = newMetrics(c)
	if c.clients, err = newClients(options, c.metrics.countRequests); err != nil {
		return nil, err
	}
	c.keys = api.Keys{Secrets: c.core.Secrets(c.Namespace)}

	// One kind of event that repeats must not use up the budget of the others.
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		SpamKeyFunc: func(e *corev1.Event) string { return string(e.InvolvedObject.UID) + e.Reason },
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: c.events.Events(metav1.NamespaceAll)})
	c.recorder = broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: api.Controller})

	c.informer = dynamicinformer.NewFilteredDynamicInformer(c.clusterWatch, api.Resource, metav1.NamespaceAll, 0, cache.Indexers{bySecret: secretsOf}, nil).Informer()
	_, err = c.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(now any) { c.changed(nil, now.(*api.Cluster)) },
		UpdateFunc: func(was, now any) { c.changed(was.(*api.Cluster), now.(*api.Cluster)) },
		DeleteFunc: func(was any) {
			if missed, ok := was.(cache.DeletedFinalStateUnknown); ok {
				was = missed.Obj
			}
			if cluster, ok := was.(*api.Cluster); ok {
				c.changed(cluster, nil)
			}
		},
	})
	c.queue = workqueue.NewTypedDelayingQueue[cache.ObjectName]()
	return c, errors.Join(err, c.informer.SetTransform(outline))
}

func (c *controller) close() {
	c.queue.ShutDown()
	c.plugins.Close()
}

// outline is as much of a Cluster as is cached. A pass reads the whole afresh.
func outline(item any) (any, error) {
	object, ok := item.(*unstructured.Unstructured)
	if !ok {
		return item, nil
	}
	cluster, err := api.Decode(object)
	if err != nil {
		// An error here would stop the informer for all. The pass reports it.
		cluster = &api.Cluster{}
	}
	cluster.File, cluster.ObjectMeta = nil, metav1.ObjectMeta{
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
		ResourceVersion: object.GetResourceVersion(), Generation: object.GetGeneration(), DeletionTimestamp: object.GetDeletionTimestamp(),
		Annotations: map[string]string{api.DestroyIDAnnotation: object.GetAnnotations()[api.DestroyIDAnnotation]},
	}
	return cluster, nil
}

// changed is told of each version of a Cluster. Either may be nil.
func (c *controller) changed(was, now *api.Cluster) {
	// A deletion that has to wait for a finalizer counts as a generation.
	vanished := was != nil && (now == nil || now.UID != was.UID)
	if was != nil && !vanished && was.Generation == now.Generation && was.Annotations[api.DestroyIDAnnotation] == now.Annotations[api.DestroyIDAnnotation] {
		return
	}
	if now == nil {
		now = was
	}
	name := cache.MetaObjectToName(now)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[name] == nil {
		c.entries[name] = &entry{}
	}
	e := c.entries[name]
	switch {
	case vanished:
		e.departed = was
		e.brake.pull(errSuperseded, 0)
	case e.brake.hasSeen(now.Generation):
	case now.Fleet.Paused:
		e.brake.pull(errSuperseded, stopGrace)
	default:
		e.brake.pull(errSuperseded, editGrace)
	}
	e.wanted = true
	c.queue.Add(name)
}

// lead runs passes until the controller is stopped or its term ends, and then waits for them.
func (c *controller) lead(term context.Context) {
	c.leading.Store(true)
	defer c.leading.Store(false)
	watching, stopWatching := context.WithCancel(term)
	defer stopWatching()
	go func() {
		select {
		case <-c.Stop:
		case <-watching.Done():
		}
		stopWatching()
		c.queue.ShutDown()
	}()
	c.watchSecrets(watching)

	var passes sync.WaitGroup
	for {
		name, over := c.queue.Get()
		if over || watching.Err() != nil {
			break
		}
		p := c.begin(term, name)
		if p == nil {
			c.queue.Done(name)
			continue
		}
		passes.Go(func() {
			defer c.queue.Done(name)
			c.end(p, p.run())
		})
	}

	c.Log.Info("stopping, once the work in flight has ended")
	c.mu.Lock()
	for _, e := range c.entries {
		e.brake.pull(errStopping, stopGrace)
	}
	c.mu.Unlock()
	ended := make(chan struct{})
	go func() {
		passes.Wait()
		close(ended)
	}()
	for _, cutOff := range []struct {
		early <-chan struct{}
		after time.Duration
	}{{term.Done(), stopGrace}, {nil, lastWords}} {
		select {
		case <-ended:
		case <-cutOff.early:
		case <-time.After(cutOff.after):
		}
	}
}

// begin returns nil if the Cluster's time has not come. The queue cannot take back a timer.
func (c *controller) begin(term context.Context, name cache.ObjectName) *pass {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[name]
	if e == nil {
		return nil
	}
	switch e.wanted = e.wanted || e.secretNews; {
	case !e.wanted && e.due.IsZero():
		return nil
	case !e.wanted && time.Until(e.due) > 0:
		c.queue.AddAfter(name, time.Until(e.due))
		return nil
	case e.departed != nil:
		e.memory = memory{}
	}
	p := &pass{controller: c, name: name, term: term, entry: e, departed: e.departed, urgent: e.wanted, brake: newBrake(term), log: c.Log.With("cluster", name.String())}
	e.wanted, e.secretNews, e.brake = false, false, p.brake
	return p
}

// end has the next pass follow after so long or, if that is zero, only after a change.
func (c *controller) end(p *pass, after time.Duration) {
	p.brake.pull(errSuperseded, 0)
	c.mu.Lock()
	defer c.mu.Unlock()
	e := p.entry
	if e.brake, e.due = nil, (time.Time{}); e.departed == p.settled {
		e.departed = nil
	}
	if after > 0 {
		e.due = time.Now().Add(after)
		c.queue.AddAfter(p.name, after)
	} else if p.gone && !e.wanted {
		delete(c.entries, p.name)
	}
}

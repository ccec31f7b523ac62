package fleet

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/slipway/slipway/host/internal/fleet/api"
)

// bySecret is the index of Clusters by their credentials and their kubeconfig.
const bySecret = "secret"

// digest stands for a Secret's data. It never leaves the process, and is zero for a Secret that is missing.
type digest [sha256.Size]byte

func digestOf(secret *corev1.Secret) digest {
	data, _ := json.Marshal(secret.Data) // bytes always encode, and keys are sorted
	return sha256.Sum256(data)
}

// ownSecret returns the name of a Cluster's credentials, which may be written with its own namespace.
func ownSecret(c *api.Cluster) string { return strings.TrimPrefix(c.Fleet.Secret, c.Namespace+"/") }

func secretsOf(item any) ([]string, error) {
	c := item.(*api.Cluster)
	return []string{c.Namespace + "/" + ownSecret(c), c.Namespace + "/" + api.KubeconfigSecret(c.Name)}, nil
}

// watchSecrets follows the metadata of all Secrets, and keeps none. A change that it
// misses is found by the next resync. It returns once the first watch has its start.
func (c *controller) watchSecrets(ctx context.Context) {
	secrets := c.secretWatch.Resource(corev1.SchemeGroupVersion.WithResource("secrets"))
	start := func() watch.Interface {
		limited, cancel := context.WithTimeout(ctx, requestPatience)
		defer cancel()
		now, err := secrets.Namespace(c.Namespace).List(limited, metav1.ListOptions{Limit: 1})
		if err == nil {
			var watcher watch.Interface
			if watcher, err = watchtools.NewRetryWatcherWithContext(ctx, now.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: secrets.Watch}); err == nil {
				return watcher
			}
		}
		c.Log.Warn("Secrets cannot be watched", "error", err)
		return watch.NewEmptyWatch()
	}
	go func(watcher watch.Interface) {
		for {
			for event := range watcher.ResultChan() {
				if secret, ok := event.Object.(*metav1.PartialObjectMetadata); ok {
					c.secretChanged(ctx, cache.MetaObjectToName(secret), event.Type)
				}
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(firstRetry):
				watcher = start()
			}
		}
	}(start())
}

// secretChanged wakes the Clusters for which it is news. Most changes are only to finalizers.
func (c *controller) secretChanged(ctx context.Context, name cache.ObjectName, how watch.EventType) {
	users, _ := c.informer.GetIndexer().ByIndex(bySecret, name.String()) // the index exists
	if len(users) == 0 {
		return
	}
	var now digest
	if secret, err := c.core.Secrets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{}); err == nil {
		now = digestOf(secret)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, user := range users {
		cluster := user.(*api.Cluster)
		key := cache.MetaObjectToName(cluster)
		switch e := c.entries[key]; {
		case e == nil:
		case how == watch.Deleted:
			e.wanted = true
			c.queue.Add(key)
		case name.Name == ownSecret(cluster) && e.secretSeen != now:
			e.secretNews = true
			c.queue.Add(key)
		}
	}
}

package handover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/slipway/slipway/host/internal/ccm"
	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/fleet/install"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

type release struct {
	*desk
	object *api.Cluster
	// name is the cluster's own, which need not be the object's.
	name string
	// file is nil if there is none yet.
	file *spec.Head
	tree api.File

	// key is the controller's.
	key      state.Keyring
	from, to state.Store
}

// Release takes a cluster back, and destroys nothing. name is the Cluster's, or empty for that in the file.
// patience is how long the controller may take to let go. It returns the Cluster's name.
func (d Desk) Release(ctx context.Context, name string, patience time.Duration) (_ string, err error) {
	r := &release{}
	if r.desk, err = d.open(); err != nil {
		return "", err
	}
	if _, err := os.Lstat(d.Path); !errors.Is(err, fs.ErrNotExist) {
		if r.file, r.tree, err = readFile(d.Path); err != nil {
			return "", err
		}
		name = cmp.Or(name, r.file.Name)
	} else if name == "" {
		return "", fmt.Errorf("there is no %s to say which Cluster is meant; run `slipway fleet release NAME`, which writes one", d.Path)
	}
	if r.object, err = r.cluster(ctx, name); err != nil {
		return "", err
	} else if r.object == nil {
		return name, r.gone(ctx, name)
	}
	if err := r.locate(ctx); err != nil {
		return "", err
	}
	return name, r.run(ctx, patience)
}

// gone succeeds if an earlier release has done it all.
func (r *release) gone(ctx context.Context, name string) error {
	_, err := r.controllersStore(name, r.Stores.Keys).Load(ctx)
	if r.file != nil && movedTo(err, state.Open(r.file.State, r.Stores)) {
		return r.Confirm(nil)
	} else if _, sealed := errors.AsType[state.KeyError](err); err == nil || sealed {
		return fmt.Errorf("%s is gone, but its state is not; make it again with spec.fleet.paused, and run this again", r.title(name))
	}
	return fmt.Errorf("%s has no Cluster %s/%s; `kubectl get clusters.slipway.dev -A` lists them, and --namespace chooses", r.Config.Host, r.Namespace, name)
}

// locate finds both stores.
func (r *release) locate(ctx context.Context) error {
	home, err := install.Namespace(ctx, r.kube)
	if err != nil {
		return fmt.Errorf("%s: %w", r.Config.Host, err)
	}
	if r.key.Text, err = (api.Keys{Secrets: r.core.Secrets(home)}).Get(ctx, r.Namespace, r.object.Name); errors.Is(err, api.ErrNoKey) {
		r.key = r.Stores.Keys // which opens a cluster that was adopted
	} else if err != nil {
		return err
	}
	r.from = r.controllersStore(r.object.Name, r.key)
	r.name, _ = r.object.File["name"].(string)
	r.name = cmp.Or(r.name, r.object.Name)
	switch {
	case r.file == nil && !filepath.IsLocal(r.name):
		return fmt.Errorf("%s has the name %q, which no cluster can have; mend spec.name", r.title(r.object.Name), r.name)
	case r.file == nil:
		r.to = state.InFolder(filepath.Join(r.dir(), ".slipway", r.name))
	case r.file.Name != r.name:
		return fmt.Errorf("%s is for the cluster %s, and not for %q; name another file with -f, which is written if it is not there", r.Path, r.file.Name, r.name)
	default:
		r.to, err = r.usersStore(r.file, r.object.Name)
	}
	return err
}

func (r *release) run(ctx context.Context, patience time.Duration) error {
	title := r.title(r.object.Name)
	s, err := r.from.Load(ctx)
	move := err == nil || movedTo(err, r.to)
	if !move {
		// An adoption that has not touched the state yet is undone by removing the Cluster.
		ours, _ := r.to.Load(ctx)
		if ours == nil || ours.Cluster.ID != r.object.Annotations[adoptingAnnotation] {
			if errors.Is(err, state.ErrNone) {
				err = fmt.Errorf("%s has no state, so there is nothing to take back", title)
			}
			return err
		}
	} else if ours, _ := r.to.Load(ctx); s != nil && ours != nil {
		return fmt.Errorf("%s holds a state already, with the ID %s; name another place in the key state of %s", r.to, ours.Cluster.ID, r.Path)
	}
	papers, err := r.papers(ctx, s)
	if err != nil {
		return err
	}
	steps := append([]string{"pause " + title + ", and wait until the controller lets go of it"}, papers.steps...)
	if move {
		steps = append(steps, fmt.Sprintf("move the state from %s to %s, and encrypt it to your key in place of the controller's", r.from, r.to))
	}
	if err := r.Confirm(append(steps, "remove "+title+" and its kubeconfig Secret, which destroys nothing")); err != nil {
		return err
	}

	if err := papers.write(); err != nil {
		return err
	}
	if err := r.setPaused(ctx, r.object, true); err != nil {
		return fmt.Errorf("pausing %s: %w", title, err)
	}
	if move {
		err = r.move(ctx, patience)
	}
	if err == nil {
		err = r.remove(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w\nFor now %s stays paused; run this again to finish", err, title)
	}
	for _, notice := range papers.notices {
		r.Notice(notice)
	}
	return nil
}

// move waits for the lock, which a controller that has died also gives up in time.
func (r *release) move(ctx context.Context, patience time.Duration) error {
	own, made, err := r.Stores.Keys.Recipient()
	if err != nil {
		return err
	} else if made {
		r.Notice("Made an age key in " + r.Stores.Keys.File + ". Keep a copy in a safe place: without it you cannot manage the cluster.")
	}
	mine := r.Stores.Keys.Recipients()
	options := state.MoveOptions{
		Command: "fleet release", Keys: r.key, Cluster: r.name,
		Add: []string{own}, Remove: slices.DeleteFunc(r.key.Recipients(), func(recipient string) bool { return slices.Contains(mine, recipient) }),
		Note: "`slipway fleet release` has taken it back: hand it over again with `slipway fleet adopt` or, to make a new cluster of this name, delete the Secret " + api.StateSecret(r.object.Name),
	}
	for deadline, told := time.Now().Add(patience), false; ; told = true {
		_, err := state.Move(ctx, r.from, r.to, options)
		locked, isLocked := errors.AsType[*state.LockedError](err)
		if err == nil {
			return r.rehome(ctx)
		} else if !isLocked || time.Now().After(deadline) {
			return err
		} else if !told {
			r.Notice("Waiting for the lock, which is held by " + locked.Holder + ".")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

// rehome records the user's own way to the management cluster, where the controller had its.
func (r *release) rehome(ctx context.Context) error {
	if s, err := r.to.Load(ctx); err != nil || !ccm.Rehome(s, r.Home) {
		return err
	}
	lock, err := r.to.Lock(ctx, "fleet release")
	if err != nil {
		return err
	}
	defer lock.Release()
	s, err := r.to.Load(ctx)
	if err == nil {
		err = s.Unseal(r.Stores.Keys)
	}
	if err != nil {
		return err
	}
	return lock.Writer(s).Update(func(s *state.State) { ccm.Rehome(s, r.Home) })
}

// remove deletes the Cluster last, since that is how a second run knows what is left to do.
func (r *release) remove(ctx context.Context) error {
	name, secrets := r.object.Name, r.core.Secrets(r.Namespace)
	patiently := wait.Backoff{Steps: 20, Duration: 100 * time.Millisecond, Jitter: 1}
	return retry.RetryOnConflict(patiently, func() error {
		object, err := r.clusters.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return ignoreNotFound(err)
		}
		now, err := api.Decode(object)
		if err != nil {
			return err
		} else if now.UID != r.object.UID {
			return nil
		}
		for _, held := range slices.Compact([]string{now.Status.Secret, now.Fleet.Secret}) {
			if err := r.unpin(ctx, held); err != nil {
				return err
			}
		}
		kubeconfig, err := secrets.Get(ctx, api.KubeconfigSecret(name), metav1.GetOptions{})
		if err == nil && kubeconfig.Type == api.KubeconfigType {
			err = secrets.Delete(ctx, kubeconfig.Name, metav1.DeleteOptions{})
		}
		if ignoreNotFound(err) != nil {
			return err
		}
		if slices.Contains(now.Finalizers, api.Finalizer) {
			object.SetFinalizers(without(now.Finalizers, api.Finalizer))
			if object, err = r.clusters.Update(ctx, object, metav1.UpdateOptions{FieldManager: fieldManager}); err != nil {
				return ignoreNotFound(err)
			}
		}
		// A pass that began before the pause could put the finalizer back.
		unchanged := &metav1.Preconditions{UID: &now.UID, ResourceVersion: new(object.GetResourceVersion())}
		return ignoreNotFound(r.clusters.Delete(ctx, name, metav1.DeleteOptions{Preconditions: unchanged}))
	})
}

// unpin lets a Secret be deleted again.
func (r *release) unpin(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	finalizer, secrets := api.SecretFinalizer(r.object.Name), r.core.Secrets(r.Namespace)
	secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
	if err == nil && slices.Contains(secret.Finalizers, finalizer) {
		secret.Finalizers = without(secret.Finalizers, finalizer)
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager})
	}
	return ignoreNotFound(err)
}

func without(list []string, item string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(entry string) bool { return entry == item })
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

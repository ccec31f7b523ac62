package handover

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/fleet/install"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	// adoptingAnnotation has the cluster's ID, on a Cluster whose adoption is unfinished.
	adoptingAnnotation = api.Group + "/adopting"
	// madeForAnnotation has the cluster's ID, on the Secret that an adoption made.
	madeForAnnotation = api.Group + "/made-for"
)

type adoption struct {
	*desk
	settings api.Settings
	from, to state.Store
	// object is the Cluster to be, and found the one that is there, if any.
	object, found *api.Cluster
	luggage       *luggage
}

// Adopt hands the cluster of a file over, and returns the Cluster's name. If treatment names no Secret, it makes one.
func (d Desk) Adopt(ctx context.Context, treatment api.Fleet) (name string, err error) {
	a := &adoption{}
	if a.desk, err = d.open(); err != nil {
		return "", err
	}
	file, tree, err := readFile(d.Path)
	if err != nil {
		return "", err
	}
	treatment.Paused = true
	a.object = &api.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: file.Name}, File: tree, Fleet: treatment}
	if a.from, err = a.usersStore(file, file.Name); err != nil {
		return "", err
	}
	a.to = a.controllersStore(file.Name, d.Stores.Keys)
	return file.Name, a.run(ctx)
}

func readFile(path string) (*spec.Head, api.File, error) {
	file, err := spec.LoadHead(path)
	if err != nil {
		return nil, nil, err
	}
	tree, err := api.ParseFile([]byte(file.Text))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, tree, nil
}

func (a *adoption) run(ctx context.Context) (err error) {
	name := a.object.Name
	if a.settings, err = install.Settings(ctx, a.kube); err != nil {
		return fmt.Errorf("%s: %w", a.Config.Host, err)
	} else if a.settings.Namespace == a.Namespace {
		return fmt.Errorf("%s is the controller's own namespace, in which no Cluster may be; pass another with --namespace", a.Namespace)
	}
	if a.found, err = a.cluster(ctx, name); err != nil {
		return err
	}
	revision, _ := a.from.Revision(ctx) // Load fails in the same way
	s, err := a.from.Load(ctx)
	switch {
	case errors.Is(err, state.ErrNone):
		return fmt.Errorf("there is no state in %s, and so no cluster to hand over; for a new one, apply a Cluster with kubectl", a.from)
	case !movedTo(err, a.to) && err != nil:
		return err
	case err == nil:
		return a.begin(ctx, s, revision)
	case a.found == nil:
		return fmt.Errorf("the state has gone to %s, but %s has no such Cluster; check the context, and whether someone has released it. "+
			"If it was deleted by mistake, make it again with spec.fleet.paused and the annotation %s=again, and run this again", a.to, a.Config.Host, adoptingAnnotation)
	case a.found.Annotations[adoptingAnnotation] == "":
		if _, err := a.to.Load(ctx); err != nil {
			return err
		}
		return a.Confirm(nil)
	}
	if err := a.Confirm([]string{"finish moving the state to " + a.to.String(), "start " + a.title(name)}); err != nil {
		return err
	}
	key, err := a.keys().Get(ctx, a.Namespace, name)
	if err != nil {
		return fmt.Errorf("reading the controller's key for %s: %w", a.title(name), err)
	}
	return a.finish(ctx, key, nil)
}

func (a *adoption) keys() api.Keys { return api.Keys{Secrets: a.core.Secrets(a.settings.Namespace)} }

// begin is for a state that is still the user's, whatever an earlier attempt has left.
func (a *adoption) begin(ctx context.Context, s *state.State, revision string) error {
	secret, steps, err := a.prepare(ctx, s)
	if err != nil {
		return err
	}
	if err := a.Confirm(steps); err != nil {
		return err
	}
	key, err := a.keys().Get(ctx, a.Namespace, a.object.Name)
	if errors.Is(err, api.ErrNoKey) {
		if key, _, err = state.NewKeyFor(s.Recipients); err == nil {
			err = a.keys().Create(ctx, a.Namespace, a.object.Name, key)
		}
	}
	if err != nil {
		return err
	}
	// With the locks held, so that a cluster that is busy leaves no credential behind.
	return a.finish(ctx, key, func(*state.Moved) error {
		if now, err := a.from.Revision(ctx); err != nil || now != revision {
			return errors.Join(errors.New("the state has changed since it was checked, so nothing was moved; run this again"), err)
		}
		return a.write(ctx, secret, nil)
	})
}

// prepare finds all that stands in the way, and changes nothing. The Secret is nil if none is to be made.
func (a *adoption) prepare(ctx context.Context, s *state.State) (secret *corev1.Secret, steps []string, err error) {
	name, id := a.object.Name, s.Cluster.ID
	if err := s.Unseal(a.Stores.Keys); err != nil {
		return nil, nil, err
	}
	if err := a.checkRoom(ctx, s); err != nil {
		return nil, nil, err
	}
	a.object.Annotations = map[string]string{adoptingAnnotation: id}
	a.luggage = &luggage{dir: a.dir(), items: map[string]item{}}
	if named := a.object.Fleet.Secret; named != "" {
		own, err := a.core.Secrets(a.Namespace).Get(ctx, named, metav1.GetOptions{})
		if err != nil {
			return nil, nil, fmt.Errorf("reading the Secret %s/%s: %w; make it first, or leave out --secret", a.Namespace, named, err)
		} else if a.luggage.given = own.Data; len(own.Data) == 0 {
			return nil, nil, fmt.Errorf("the Secret %s/%s is empty; fill it first, or leave out --secret", a.Namespace, named)
		}
	}
	if err := a.rehearse(ctx); err != nil {
		return nil, nil, err
	}
	if data, lines := a.luggage.contents(); len(data) > 0 {
		a.object.Fleet.Secret = name + "-credentials"
		secret = &corev1.Secret{Data: data, ObjectMeta: metav1.ObjectMeta{Name: a.object.Fleet.Secret, Annotations: map[string]string{madeForAnnotation: id}}}
		steps = append([]string{fmt.Sprintf("copy these to the Secret %s/%s:", a.Namespace, secret.Name)}, lines...)
	}
	steps = append(steps,
		fmt.Sprintf("move the state from %s to %s, and encrypt it to a key of the controller's too", a.from, a.to),
		fmt.Sprintf("create %s from %s; deleting it will destroy the cluster", a.title(name), a.Path))
	for _, key := range [][2]string{{"network", "ssh_from"}, {"api", "from"}} {
		if table(a.object.File, key[0])[key[1]] != nil {
			steps = append(steps, fmt.Sprintf("  %s.%s must admit the controller's pods, which cannot be checked from here", key[0], key[1]))
		}
	}
	return secret, steps, a.write(ctx, secret, []string{metav1.DryRunAll})
}

func (a *adoption) checkRoom(ctx context.Context, s *state.State) error {
	switch {
	case s.Destroying, s.Restore != nil, s.Rotation != nil, len(s.Requests) > 0:
		return errors.New("a command on this cluster is unfinished; `slipway status` says which: finish it first")
	case a.found != nil && (a.found.Annotations[adoptingAnnotation] != s.Cluster.ID || a.found.DeletionTimestamp != nil):
		return fmt.Errorf("%s exists already; pass another --namespace, or finish its `slipway fleet release`", a.title(a.object.Name))
	}
	if _, err := a.core.Namespaces().Get(ctx, a.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no namespace %s; make it with `kubectl create namespace %[1]s`, or pass another with --namespace", a.Namespace)
	}
	return a.checkHostedCCM(ctx, s)
}

// write makes the Secret and the paused Cluster, or replaces those of an earlier attempt.
func (a *adoption) write(ctx context.Context, secret *corev1.Secret, dryRun []string) error {
	create := metav1.CreateOptions{DryRun: dryRun, FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
	update := metav1.UpdateOptions{DryRun: dryRun, FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
	if secret != nil {
		secrets := a.core.Secrets(a.Namespace)
		old, err := secrets.Get(ctx, secret.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			_, err = secrets.Create(ctx, secret, create)
		case err != nil:
		case old.Annotations[madeForAnnotation] != secret.Annotations[madeForAnnotation]:
			return fmt.Errorf("the Secret %s/%s exists, and was not made for this cluster; use it with --secret %[2]s, or delete it", a.Namespace, secret.Name)
		default:
			old.Data = secret.Data
			_, err = secrets.Update(ctx, old, update)
		}
		if err != nil {
			return fmt.Errorf("writing the Secret %s/%s: %w", a.Namespace, secret.Name, err)
		}
	}
	object, err := a.object.Encode()
	if err != nil {
		return err
	}
	if a.found == nil {
		object, err = a.clusters.Create(ctx, object, create)
	} else {
		// The controller may have written its status since, which does not count.
		var live *unstructured.Unstructured
		if live, err = a.clusters.Get(ctx, a.object.Name, metav1.GetOptions{}); err == nil {
			live.Object["spec"] = object.Object["spec"]
			live.SetUID(a.found.UID)
			object, err = a.clusters.Update(ctx, live, update)
		}
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", a.title(a.object.Name), err)
	}
	if dryRun == nil {
		a.found, err = api.Decode(object)
	}
	return err
}

// finish moves the state, and lets the controller begin. The user's key goes on opening the state, so that
// neither it nor the backups are lost with the management cluster.
func (a *adoption) finish(ctx context.Context, key string, confirm func(*state.Moved) error) error {
	title := a.title(a.object.Name)
	_, err := state.Move(ctx, a.from, a.to, state.MoveOptions{
		Command: "fleet adopt", Keys: a.Stores.Keys, Cluster: a.object.Name, Add: state.Keyring{Text: key}.Recipients(), Confirm: confirm,
		Note: fmt.Sprintf("the fleet controller in %s has it now, as %s: change it with kubectl, or take it back with `slipway fleet release --namespace %s`", a.Config.Host, title, a.Namespace),
	})
	if err != nil {
		return err
	}
	if a.found == nil {
		return fmt.Errorf("the state has moved, but %s was not made; run this again", title)
	}
	if err := a.setPaused(ctx, a.found, false); err != nil {
		return fmt.Errorf("the state has moved, but %s is still paused: %w; run this again", title, err)
	}
	return nil
}

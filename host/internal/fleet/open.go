package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"filippo.io/age"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/slipway/host"
	"github.com/slipway/slipway/host/internal/fleet/api"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/tenant"
)

// inputs are what a pass has read, besides the Cluster.
type inputs struct {
	// secret has no name if the Cluster names none.
	secret *corev1.Secret
	key    string
	// keyUnsaved says that the key was made for this pass. It is saved only if a state is about to be.
	keyUnsaved bool
	store      state.Store
	// state is nil if there is none.
	state *state.State
}

// openCluster reads the inputs, and has the engine check the spec. It sends nothing to the cloud.
func (p *pass) openCluster() error {
	ctx := p.brake.ctx
	if err := errors.Join(p.readKey(ctx), p.readSecret(ctx)); err != nil {
		return err
	}
	if err := p.readState(ctx); err != nil && !p.destroysByID() {
		return err
	}
	if p.state != nil {
		if err := p.holdOn(); err != nil {
			return err
		}
	} else if id := p.cluster.Status.ID; id != "" && (!p.deleted() || p.protected()) {
		return refuse(reasonNoState, "the Secret %s is gone, with the state and keys of the cluster %s; put it back, or delete this Cluster, which destroys what is in the cloud", api.StateSecret(p.name.Name), id)
	}
	text, err := p.cluster.TOML()
	if err != nil {
		return refuse(reasonInvalid, "%v", err)
	}
	p.engine, err = p.open(ctx, &tenant.Tenant{
		TOML: text, Secret: p.secret.Data, Store: p.store, Key: p.key,
		Policy: p.policy, Plugins: p.plugins, Bundle: p.Bundle, OnRequest: p.metrics.cloudRequests.Inc,
		Management: p.Config, Namespace: p.name.Namespace, AgentImage: p.AgentImage,
	}, host.Options{OnEvent: p.report.hear})
	return err
}

func (p *pass) readSecret(ctx context.Context) (err error) {
	name, seen := ownSecret(p.cluster), digest{}
	p.mu.Lock()
	p.entry.secretNews = false
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.entry.secretSeen = seen
	}()
	switch {
	case name == "":
		p.secret = &corev1.Secret{}
	case strings.Contains(name, "/"):
		return refuse(reasonOthersSecret, "spec.fleet.secret: %q is not in this Cluster's namespace; name a Secret of %s", name, p.name.Namespace)
	case !isSecretName(name):
		// It is not shown, since a slip puts the secret itself there.
		return refuse(reasonInvalid, "spec.fleet.secret: is not the name of a Secret; make one with `kubectl create secret generic`, and give its name")
	default:
		p.secret, err = p.core.Secrets(p.name.Namespace).Get(ctx, name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return refuse(reasonNoSecret, "spec.fleet.secret: the namespace %s has no Secret %s; make it, with the cloud's credentials", p.name.Namespace, name)
	} else if err != nil {
		return fmt.Errorf("reading the Secret %s: %w", name, err)
	}
	if seen = digestOf(p.secret); p.secret.DeletionTimestamp != nil {
		p.report.addWarnings("The Secret " + name + " has been deleted, and is kept only for as long as a Cluster names it.")
	}
	return nil
}

func isSecretName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func (p *pass) readKey(ctx context.Context) (err error) {
	if p.store != nil {
		return nil
	}
	p.key, err = p.keys.Get(ctx, p.name.Namespace, p.name.Name)
	if p.keyUnsaved = errors.Is(err, api.ErrNoKey); p.keyUnsaved {
		var identity *age.X25519Identity
		if identity, err = age.GenerateX25519Identity(); err == nil {
			p.key = identity.String()
		}
	}
	if err != nil {
		return err
	}
	if p.entry.store == nil {
		p.entry.store = state.InSecrets(p.states, p.name.Namespace, api.StateSecret(p.name.Name), state.Options{Lease: 2 * p.Lease, NoWait: true})
	}
	p.store = p.entry.store.WithKeys(state.Keyring{Text: p.key})
	return nil
}

// readState also puts in the status what the state says.
func (p *pass) readState(ctx context.Context) error {
	s, err := p.store.Load(ctx)
	if _, closed := errors.AsType[state.KeyError](err); closed {
		return refuse(reasonNoKey, "the state in the Secret %s was not sealed for this Cluster, or the controller has lost its key; "+
			"hand a cluster over with `slipway fleet adopt`, or have the administrator restore the Secret %s/%s",
			api.StateSecret(p.name.Name), p.Namespace, api.KeySecret(p.name.Namespace, p.name.Name))
	} else if errors.Is(err, state.ErrNone) {
		p.state = nil
		return nil
	} else if err != nil {
		return err
	}
	p.state = s
	p.report.change(func(status *api.Status) {
		status.ID, status.Kubernetes, status.Machines = s.Cluster.ID, s.Cluster.Kubernetes, len(s.Roster.Machines)
	})
	return nil
}

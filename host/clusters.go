package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/host/internal/ccm"
	"github.com/slipway/slipway/host/internal/kube"
	"github.com/slipway/slipway/host/internal/provision"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/tenant"
)

// A cluster that takes longer than apiPatience to answer is taken for dead.
const apiPatience = 5 * time.Second

// visit unseals a state, and returns an administrator's client if the API server answers.
func (c *Cluster) visit(ctx context.Context, s *state.State) (api *kube.Client, hangUp func(), err error) {
	if err := s.Unseal(c.keyring()); err != nil {
		return nil, nil, err
	}
	tunnels := c.tunnelsOf(s)
	if _, api, err = tunnels.Admin(s.Endpoint.External, 24*time.Hour); err == nil {
		probe, cancel := context.WithTimeout(ctx, apiPatience)
		defer cancel()
		if err = api.Ready(probe); err == nil {
			return api, tunnels.Close, nil
		}
		err = fmt.Errorf("the API server does not answer: %w", err)
	}
	tunnels.Close()
	return nil, nil, err
}

// clusters are the places that a component's objects go to: the cluster itself,
// whose home is zero, and management clusters. Those are shared, so there we
// touch only objects that carry the cluster's ID.
type clusters struct {
	own *kube.Client
	// file is the [ccm.hosted] table, if there is one.
	file  *spec.HostedCCM
	owner string
	// tenant is nil for the CLI. A tenant has one management cluster, in which we act with the controller's rights.
	tenant *tenant.Tenant

	clients map[state.Home]*kube.Client
	// applied tells our objects again in a management cluster that has two addresses.
	applied []types.UID
}

// clustersOf is given the cluster's ID, and a client of the cluster itself if objects are to go there.
func (c *Cluster) clustersOf(owner string, own *kube.Client) *clusters {
	return &clusters{own: own, file: c.spec.CCMOptions.Hosted, owner: owner, tenant: c.tenant}
}

var errFenced = errors.New("the controller touches only a CCM's Secrets and Deployment, in the Cluster's own namespace")

// fence trusts no record, since a tenant who can write Secrets can write a state.
func (in *clusters) fence(ref state.Ref) error {
	kind := ref.APIVersion + " " + ref.Kind
	if in.tenant != nil && (ref.Namespace != in.tenant.Namespace || kind != "v1 Secret" && kind != "apps/v1 Deployment") {
		return errFenced
	}
	return nil
}

func (in *clusters) open(home state.Home) (*kube.Client, error) {
	if in.tenant != nil {
		if in.tenant.Management == nil {
			return nil, errFenced
		}
		return kube.Shared(in.tenant.Management)
	}
	client, err := kube.OpenHome(home)
	if errors.Is(err, kube.ErrNoContext) && in.file != nil { // the state may come from another computer
		return kube.OpenHome(state.Home{Server: home.Server, Context: home.Context, Kubeconfig: in.file.Kubeconfig})
	}
	return client, err
}

func (in *clusters) client(home state.Home) (*kube.Client, error) {
	if home == (state.Home{}) {
		return in.own, nil
	}
	if in.clients[home] == nil {
		client, err := in.open(home)
		if err != nil {
			return nil, err
		}
		if in.clients == nil {
			in.clients = map[state.Home]*kube.Client{}
		}
		in.clients[home] = client
	}
	return in.clients[home], nil
}

// apply marks the errors that are not worth waiting for. Only the cluster itself
// may be just starting.
func (in *clusters) apply(ctx context.Context, home state.Home, object kube.Object) (kube.Outcome, error) {
	if home != (state.Home{}) {
		outcome, err := in.applyHosted(ctx, home, object)
		if err != nil {
			err = provision.Fatal(fmt.Errorf("in the management cluster %s: %w", home.Server, err))
		}
		return outcome, err
	}
	outcome, err := in.own.Apply(ctx, object)
	if kube.Refused(err) {
		err = provision.Fatal(fmt.Errorf("%w; if a field cannot change, delete the object and apply again, and otherwise report this to the plugin's author", err))
	}
	return outcome, err
}

func (in *clusters) applyHosted(ctx context.Context, home state.Home, object kube.Object) (kube.Outcome, error) {
	if err := in.fence(object.Ref); err != nil {
		return "", err
	}
	who, elsewhere := fmt.Sprintf("the context %q", home.Context), "choose another ccm.hosted.namespace"
	if in.tenant != nil {
		who, elsewhere = "the controller", "give this Cluster a namespace of its own"
	}
	failed := func(err error) (kube.Outcome, error) {
		return "", fmt.Errorf("%w; check that %s may manage Secrets and Deployments in the namespace %s, and apply again", err, who, object.Namespace)
	}
	client, err := in.client(home)
	if err != nil {
		return failed(err)
	}
	switch found, err := client.Metadata(ctx, object.Ref); {
	case err != nil:
		return failed(err)
	case found == nil && in.tenant != nil: // the namespace has its Cluster
	case found == nil:
		if err := makeNamespace(ctx, client, object.Namespace); err != nil {
			return failed(err)
		}
	case found.Annotations[ccm.OwnerKey] != in.owner:
		return "", fmt.Errorf("%s exists, and is not this cluster's; %s, or delete it", object.Ref, elsewhere)
	}
	outcome, err := client.Apply(ctx, object)
	if err != nil {
		return failed(err)
	}
	made, err := client.Metadata(ctx, object.Ref)
	if err != nil {
		return failed(err)
	} else if made != nil {
		in.applied = append(in.applied, made.UID)
	}
	return outcome, nil
}

// makeNamespace leaves it at that if we may not even look. The namespace is never
// ours to delete.
func makeNamespace(ctx context.Context, client *kube.Client, name string) error {
	objects, err := kube.NewObjects(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	if err != nil {
		return err
	}
	found, err := client.Metadata(ctx, objects[0].Ref)
	if err == nil && found == nil {
		_, err = client.Apply(ctx, objects[0])
	}
	if kube.Denied(err) {
		return nil
	}
	return err
}

// remove deletes objects, last first. A management cluster may be gone for good, so
// a failure there is only a notice. It returns what is worth another try later.
func (in *clusters) remove(ctx context.Context, objects []state.Object, notice func(string, ...any)) (left []state.Object, err error) {
	failures := map[state.Home]error{}
	names := map[state.Home][]string{}
	for _, object := range slices.Backward(objects) {
		if object.Home == (state.Home{}) {
			if err := in.own.Delete(ctx, object.Ref); err != nil {
				return nil, err
			}
			continue
		}
		if err := in.fence(object.Ref); err != nil {
			notice("%s is left alone: %v.", object, err)
			continue
		}
		if failures[object.Home] == nil {
			failures[object.Home] = in.removeHosted(ctx, object)
		}
		if err := failures[object.Home]; err != nil {
			names[object.Home] = append(names[object.Home], object.String())
			if !errors.Is(err, kube.ErrNoContext) {
				left = slices.Insert(left, 0, object)
			}
		}
	}
	for home, names := range names {
		notice("The management cluster %s may still have %s: %v. Delete them there, since a Secret may hold your cloud's credential.", home.Server, strings.Join(names, ", "), failures[home])
	}
	return left, ctx.Err()
}

func (in *clusters) removeHosted(ctx context.Context, object state.Object) error {
	client, err := in.client(object.Home)
	if err != nil {
		return err
	}
	found, err := client.Metadata(ctx, object.Ref)
	if err != nil || found == nil || found.Annotations[ccm.OwnerKey] != in.owner || slices.Contains(in.applied, found.UID) {
		return err
	}
	return client.Delete(ctx, object.Ref)
}

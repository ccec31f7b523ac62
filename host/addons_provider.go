package host

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/addons"
	"github.com/slipway/slipway/host/internal/ccm"
	"github.com/slipway/slipway/host/internal/chart"
	"github.com/slipway/slipway/host/internal/spec"
)

// providerNamespace has the releases of the plugin's Secrets and manifests.
const providerNamespace = "kube-system"

func (r *resolver) provider(ctx context.Context, resources []abi.Resource) (addons.Groups, error) {
	s := r.state
	offer, err := r.plugin.Addons(ctx, abi.AddonsRequest{Cluster: s.Cluster, Resources: resources})
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(offer) // it has just been decoded
	r.unknown = bytes.Contains(text, []byte(abi.Unknown))
	key := "provider"
	if s.Cluster.CSI {
		key = "csi"
	}
	if options := r.spec.CSIOptions; len(offer.Charts) == 0 {
		const cause, mend = "has no effect, since this provider's driver comes with no chart", "remove it"
		if options.Version != "" {
			r.problems = append(r.problems, r.spec.Problem("csi.version", cause, mend))
		}
		if len(options.Values) > 0 {
			r.problems = append(r.problems, r.spec.Problem("csi.values", cause, mend))
		}
	}
	for i := range offer.Charts {
		from := &offer.Charts[i]
		name := "chart/" + from.Namespace + "/" + from.Name
		if chosen := r.spec.CSIOptions.Version; chosen != "" && i == len(offer.Charts)-1 {
			s.Pins.Versions[name] = chosen
		}
		from.Version = pin(s, name, from.Version)
	}
	around := r.surroundings(offer)
	secrets, given, err := r.providerSecrets(ctx, ccm.AddonSecrets{ClusterID: s.Cluster.ID, Secrets: slices.Concat(offer.Secrets, around.secrets)})
	if err != nil {
		return nil, err
	}
	const reason = "the provider offers it"
	given += around.given
	charts := r.offered(ctx, key, reason+given, offer.Charts, r.spec.CSIOptions.Values)
	for _, release := range charts {
		if release.Chart.Archive, err = chart.AddToPods(release.Chart.Archive, around.pods); err != nil {
			return nil, err
		}
	}
	for i := range offer.Manifests {
		if offer.Manifests[i], err = chart.AddToObject(offer.Manifests[i], around.pods); err != nil {
			return nil, fmt.Errorf("a manifest of the plugin cannot be used: %w; report this to its author", err)
		}
	}
	return sequenced(providerGroup, slices.Concat(
		r.providerObjects(key, "slipway-provider-secrets", reason+given, secrets),
		charts,
		r.providerObjects(key, "slipway-provider", reason+given, offer.Manifests),
	)), nil
}

func (r *resolver) providerObjects(key, name, reason string, documents []json.RawMessage) []*addons.Release {
	release := addons.Release{Key: key, Namespace: providerNamespace, Name: name, Timeout: spec.DefaultAddonTimeout, Reason: reason}
	for _, document := range documents {
		objects, err := spec.ParseObjects(document)
		if err != nil {
			r.fail(key, fmt.Errorf("a manifest of the plugin cannot be read: %w; report this to its author", err))
		}
		release.Objects = append(release.Objects, objects...)
	}
	return r.manifests(release)
}

// providerSecrets also returns what the plan says of the credentials in them.
func (r *resolver) providerSecrets(ctx context.Context, secrets ccm.AddonSecrets) (documents []json.RawMessage, given string, err error) {
	var credentials *ccm.Credentials
	if !r.blind {
		found, err := secrets.Find(func(ref abi.SecretRef) (string, error) {
			text, err := r.plugin.Secret(ctx, ref)
			r.hidden = append(r.hidden, text)
			return text, err
		})
		if err != nil {
			return nil, "", fmt.Errorf("the provider's add-ons need a credential: %w", err)
		}
		credentials = &found
	}
	objects, err := secrets.Objects(credentials)
	namespaces := map[string]bool{providerNamespace: true}
	for _, object := range objects {
		// They come before the charts, which would make their namespaces.
		if !namespaces[object.Namespace] {
			namespace, _ := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]string{"name": object.Namespace}})
			namespaces[object.Namespace], documents = true, append(documents, namespace)
		}
		documents = append(documents, object.JSON)
	}
	for _, ref := range secrets.Needs() {
		given += fmt.Sprintf(", and it is given the %s of the credential %q", ref.Part, ref.Credential)
	}
	return documents, given, err
}

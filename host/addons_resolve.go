package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/addons"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/chart"
	"github.com/slipway/slipway/host/internal/cni"
	"github.com/slipway/slipway/host/internal/sandbox"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

// The groups that come before the file's own, whose names have no brackets.
const (
	networkGroup  = "(pod network)"
	providerGroup = "(provider)"
)

// resolver turns what the file, the pod network and the plugin ask for into releases.
// It fetches every chart, and pins each in the state that it is given.
type resolver struct {
	*Cluster
	state   *state.State
	plugin  *sandbox.Plugin
	fetcher *chart.Fetcher
	// blind reads no variable and no credential, and leaves placeholders.
	blind bool

	// fetched are the remote charts, and hidden the secrets' texts.
	fetched  []fetchedChart
	hidden   []string
	problems spec.Problems
	// unknown says that the plugin's last offer lacked the output of a resource.
	unknown bool
}

type fetchedChart struct {
	chart.Ref
	chart.Archive
}

// resolver may be given no source. It then opens the file's once a chart needs it.
func (c *Cluster) resolver(s *state.State, plugin *sandbox.Plugin, source *assets.Source) *resolver {
	return &resolver{Cluster: c, state: s, plugin: plugin, fetcher: &chart.Fetcher{Assets: source, Registries: c.registries()}}
}

func (c *Cluster) openAssets() (*assets.Source, error) {
	options := assets.Options{Bundle: c.spec.Assets.Bundle, Mirror: c.spec.Assets.Mirror, CacheDir: cachePath("assets"), CAs: c.spec.Node.TrustedCAs}
	if !c.world.IsComputer() {
		options.Guard = func(transport *http.Transport) { c.upstream().Guard(transport, nil).DisableKeepAlives = true }
	}
	return assets.Open(options)
}

func (r *resolver) fetch(ctx context.Context, ref chart.Ref, patches []abi.ChartPatch) (_ addons.Chart, err error) {
	if r.fetcher.Assets == nil {
		if r.fetcher.Assets, err = r.openAssets(); err != nil {
			return addons.Chart{}, err
		}
	}
	pins := &r.state.Addons.Charts
	archive, err := r.fetcherFor(ref).Fetch(ctx, ref, chart.Pin((*pins)[chartPin(ref)]))
	if err != nil {
		return addons.Chart{}, err
	}
	if ref.Path == "" {
		if *pins == nil {
			*pins = map[string]state.ChartPin{}
		}
		(*pins)[chartPin(ref)], r.fetched = state.ChartPin(archive.Pin()), append(r.fetched, fetchedChart{ref, archive})
	}
	data, err := os.ReadFile(archive.Path)
	if err == nil {
		data, err = chart.Patch(data, patches)
	}
	offline := archive.RemoteSchema && r.fetcher.Assets.Bundled()
	return addons.Chart{Name: archive.Name, Version: archive.Version, Archive: data, NoSchema: offline}, err
}

func chartPin(ref chart.Ref) string { return strings.TrimSpace(ref.String() + " " + ref.Version) }

// all returns the pod network's group, the plugin's and the file's, less any that is empty.
func (r *resolver) all(ctx context.Context, resources []abi.Resource) (addons.Groups, error) {
	network := r.network(ctx)
	provider, err := r.provider(ctx, resources)
	groups := slices.Concat(network, provider, r.file(ctx))
	seen := map[string]bool{}
	for _, release := range groups.Releases() {
		if seen[release.ID()] {
			r.fail(release.Key, errors.New("the release "+release.ID()+" is one of Slipway's own; choose another name"))
		}
		seen[release.ID()] = true
	}
	return groups, cmp.Or(err, r.err(ctx))
}

func (r *resolver) fail(key string, err error) {
	if problems, ok := errors.AsType[spec.Problems](err); ok {
		r.problems = append(r.problems, problems...)
	} else {
		r.problems = append(r.problems, r.spec.Problem(key, err.Error(), ""))
	}
}

func (r *resolver) err(ctx context.Context) error {
	if ctx.Err() != nil || r.problems == nil {
		return context.Cause(ctx)
	}
	return r.problems
}

func (r *resolver) file(ctx context.Context) (groups addons.Groups) {
	for _, from := range r.spec.Addons {
		group := addons.Group{Name: from.Name, Deadline: from.Deadline}
		for _, addon := range from.Addons {
			release := addons.Release{
				Key: addon.Key, Namespace: addon.Namespace, Name: addon.Name,
				Values: addon.Values, Objects: addon.Objects, Images: addon.Images, Timeout: addon.Timeout, NoWait: addon.NoWait,
			}
			source := addon.Chart
			if addon.Objects != nil {
				group.Lanes = append(group.Lanes, r.manifests(release))
			} else {
				ref := chart.Ref{Path: source.Path, OCI: source.OCI, Repo: source.Repo, Name: source.Name, Version: source.Version}
				group.Lanes = append(group.Lanes, r.chart(ctx, release, ref, nil))
			}
		}
		if from.Sequenced {
			group.Lanes = [][]*addons.Release{slices.Concat(group.Lanes...)}
		}
		groups = append(groups, group)
	}
	return groups
}

func (r *resolver) manifests(release addons.Release) []*addons.Release {
	releases, err := addons.Manifests(release)
	if err != nil {
		r.fail(release.Key, err)
	}
	return releases
}

func (r *resolver) chart(ctx context.Context, release addons.Release, ref chart.Ref, patches []abi.ChartPatch) []*addons.Release {
	release.Reveal(func(secret spec.Secret) string {
		if r.blind {
			return blindValue
		}
		text, err := r.spec.Reveal(secret)
		if err != nil {
			r.fail(secret.Key, err)
		}
		r.secrets.Add(text)
		r.hidden = append(r.hidden, text)
		return text
	})
	var err error
	if release.Chart, err = r.fetch(ctx, ref, patches); err != nil {
		r.fail(release.Key, err)
		return nil
	}
	return []*addons.Release{&release}
}

// offered resolves charts that Slipway or the plugin chose. The user's values are for the last.
func (r *resolver) offered(ctx context.Context, key, reason string, charts []abi.Chart, values spec.Values) (lane []*addons.Release) {
	for i, from := range charts {
		release := addons.Release{Key: key, Namespace: from.Namespace, Name: from.Name, Images: from.Images, Timeout: spec.DefaultAddonTimeout, Reason: reason}
		decoder := json.NewDecoder(bytes.NewReader(from.Values))
		decoder.UseNumber()
		_ = decoder.Decode(&release.Values) // they are an object, or absent
		if i == len(charts)-1 {
			release.Values = release.Values.With(values)
		}
		ref := chart.Ref{Repo: from.Repo, Name: from.Chart, Version: from.Version, Upstream: true}
		if from.Repo == "" {
			ref.OCI, ref.Name = from.Chart, ""
		}
		lane = append(lane, r.chart(ctx, release, ref, from.Patches)...)
	}
	return lane
}

func sequenced(name string, lane []*addons.Release) addons.Groups {
	if len(lane) == 0 {
		return nil
	}
	return addons.Groups{{Name: name, Lanes: [][]*addons.Release{lane}, Deadline: spec.DefaultAddonDeadline}}
}

// network is empty for a pod network that needs no chart.
func (r *resolver) network(ctx context.Context) addons.Groups {
	cluster, options, versions := r.state.Cluster, r.spec.CNIChart, r.state.Pins.Versions
	charts := cni.Charts(cluster, cmp.Or(options.Version, versions[cluster.Network.CNI]))
	if len(charts) > 0 {
		versions[cluster.Network.CNI] = charts[0].Version
	}
	return sequenced(networkGroup, r.offered(ctx, "network.cni", "it is the pod network", charts, options.Values))
}

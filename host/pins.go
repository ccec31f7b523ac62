package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/registry"
	"github.com/slipway/slipway/host/internal/roster"
	"github.com/slipway/slipway/host/internal/spec"
	"github.com/slipway/slipway/host/internal/state"
)

// stored returns the cluster's state, or nil if it has none. It refuses a state
// that is another cluster's, and a file whose cluster was made under another name.
func (c *Cluster) stored(ctx context.Context, allowRename bool) (*state.State, error) {
	s, err := c.store.Load(ctx)
	if errors.Is(err, state.ErrNone) {
		if allowRename || c.spec.IsSet("state") || c.tenant != nil {
			return nil, nil
		}
		// The default folder is named after the cluster, so a new name finds no state.
		siblings := state.Siblings(ctx, c.store)
		for _, dir := range slices.Sorted(maps.Keys(siblings)) {
			if other := siblings[dir]; other.File == filepath.Base(c.spec.Path) {
				return nil, spec.Problems{c.spec.Problem("name",
					fmt.Sprintf("this file made the cluster %q, and a cluster's name cannot change", other.Cluster.Name),
					"change it back, or apply with --new to make a second cluster beside it")}
			}
		}
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	check := frozen{spec: c.spec}
	check.key("name", s.Cluster.Name, c.spec.Name)
	check.key("provider", s.Provider, c.module.Manifest().Name)
	if len(check.problems) == 0 {
		check.problems = c.adoptSource(s)
	}
	roster.FollowLogins(s.Roster, c.listedHosts(), c.world.Has)
	return s, check.err()
}

// adoptSource notes in a state where its plugin comes from now. Any plugin can call itself by any
// name, so one from another origin is taken for the same only on the user's word.
func (c *Cluster) adoptSource(s *state.State) spec.Problems {
	was, err := registry.Parse(cmp.Or(s.Source, s.Provider))
	if said := c.spec.Origin.Was; err != nil || !was.SameOrigin(c.spec.Provider) && (said == "" || !was.SameOrigin(said)) {
		return spec.Problems{c.spec.Problem("provider",
			fmt.Sprintf("the cluster was made with %q, and a plugin from elsewhere cannot take it over, even under the same name", cmp.Or(s.Source, s.Provider)),
			fmt.Sprintf("change it back, or if this is the same plugin in a new place, add provider_was = %q", cmp.Or(s.Source, s.Provider)))}
	}
	s.Source = c.module.source()
	return nil
}

// existing returns the state of a cluster that has been applied.
func (c *Cluster) existing(ctx context.Context) (*state.State, error) {
	s, err := c.stored(ctx, false)
	if s == nil && err == nil {
		err = fmt.Errorf("the cluster %q has no state in %s; make it with `slipway apply`, or restore that state", c.spec.Name, c.store)
	}
	return s, err
}

// blank returns the state of a cluster that is yet to be made.
func (c *Cluster) blank(id string) *state.State {
	s := &state.State{Provider: c.module.Manifest().Name, Source: c.module.source(), Cluster: c.spec.Cluster}
	s.Cluster.ID = id
	return s
}

// adopt brings the file's wishes into the state. What the file leaves unsaid
// stays as it was first chosen, and what cannot change is refused.
func (c *Cluster) adopt(s *state.State) error {
	was, now := s.Cluster, c.spec.Cluster
	now.ID, now.Pins, now.Cloud = was.ID, was.Pins, abi.Values{}
	maps.Copy(now.Cloud, c.spec.Cloud)

	check := frozen{spec: c.spec}
	check.text("network.domain", was.Network.Domain, &now.Network.Domain)
	check.text("network.cni", was.Network.CNI, &now.Network.CNI)
	check.text("api.load_balancer", string(was.API.LoadBalancer), (*string)(&now.API.LoadBalancer))
	check.list("network.nodes", was.Network.Nodes, &now.Network.Nodes)
	check.list("network.pods", was.Network.Pods, &now.Network.Pods)
	check.list("network.services", was.Network.Services, &now.Network.Services)
	check.key("network.private", flag(was.Network.Private), flag(now.Network.Private))
	check.key("api.name", was.API.Name, now.API.Name)
	check.key("api.address", was.API.Address, now.API.Address)

	if s.Pins.Cloud == nil {
		s.Pins.Cloud = abi.Values{}
	}
	for _, key := range c.module.Manifest().Config {
		if _, pinned := s.Pins.Cloud[key.Name]; !pinned && key.Default != nil {
			s.Pins.Cloud[key.Name] = key.Default
		}
		if pin, pinned := s.Pins.Cloud[key.Name]; pinned && !c.spec.IsSet("cloud."+key.Name) {
			now.Cloud[key.Name] = pin
		}
		// A key that the plugin has gained since is at its default for this cluster.
		old, had := was.Cloud[key.Name]
		if !had {
			old = s.Pins.Cloud[key.Name]
		}
		if key.Immutable && !state.SameValue(old, now.Cloud[key.Name]) {
			check.key("cloud."+key.Name, valueText(old), valueText(now.Cloud[key.Name]))
		}
	}

	for _, key := range c.module.Manifest().PoolConfig {
		if _, pinned := s.Pins.Cloud[poolPin+key.Name]; !pinned && key.Default != nil {
			s.Pins.Cloud[poolPin+key.Name] = key.Default
		}
	}

	if !c.spec.IsSet("kubernetes") {
		now.Kubernetes = was.Kubernetes
	}
	if s.Initialised {
		check.reason = "this version of Slipway cannot change that in a running cluster"
		// Kubelets are told once whether a CCM will set their nodes up.
		check.key("ccm.enabled", strconv.FormatBool(was.CCM != ""), strconv.FormatBool(now.CCM != ""))
		check.key("assets.image_registry", s.ImageRegistry, c.spec.Assets.ImageRegistry)
	}

	versions := assets.DefaultVersions()
	maps.Copy(versions, s.Pins.Versions)
	s.Cluster, s.Pins.Versions, s.ImageRegistry, s.File = now, versions, c.spec.Assets.ImageRegistry, filepath.Base(c.spec.Path)
	if err := check.err(); err != nil {
		return err
	}
	if c.hasHosts() {
		roster.List(&s.Roster, c.listedHosts(), c.roleOf)
	}
	return c.adoptSetup(s)
}

// poolPin goes before the name of a pool's key among the pins of [cloud], whose
// own keys have no dot.
const poolPin = "pool."

// pools returns the file's pools, with the pinned defaults of their own keys.
func (c *Cluster) pools(s *state.State) (pools []abi.Pool) {
	for _, from := range c.spec.Pools {
		pool, table := from.Pool, from.Table()
		pool.Settings.Cloud = abi.Values{}
		maps.Copy(pool.Settings.Cloud, from.Settings.Cloud)
		for _, key := range c.module.Manifest().PoolConfig {
			if pin, pinned := s.Pins.Cloud[poolPin+key.Name]; pinned && !c.spec.IsSet(table+".cloud."+key.Name) {
				pool.Settings.Cloud[key.Name] = pin
			}
		}
		pools = append(pools, pool)
	}
	return pools
}

func flag(set bool) string {
	if set {
		return "true"
	}
	return ""
}

// valueText is a value on one line, however the state laid it out.
func valueText(value json.RawMessage) string {
	var text bytes.Buffer
	_ = json.Compact(&text, value) // it leaves nothing of a value that is absent
	return strings.Trim(text.String(), `"`)
}

// frozen collects changes to keys that cannot change.
type frozen struct {
	spec     *spec.Cluster
	reason   string
	problems spec.Problems
}

func (f *frozen) key(key, was, now string) {
	if was == now {
		return
	}
	reason := f.reason
	if reason == "" {
		reason = "that cannot change once the cluster exists"
	}
	had, mend := fmt.Sprintf("with %q", was), "change it back"
	if was == "" {
		had, mend = "without this key", "remove it"
	}
	f.problems = append(f.problems, f.spec.Problem(key, fmt.Sprintf("the cluster was made %s, and %s", had, reason), mend+", or make a new cluster"))
}

// text and list are for keys that have a default, which is pinned.
func (f *frozen) text(key, was string, now *string) {
	if !f.spec.IsSet(key) {
		*now = was
	}
	f.key(key, was, *now)
}

func (f *frozen) list(key string, was []string, now *[]string) {
	if !f.spec.IsSet(key) {
		*now = was
	}
	f.key(key, strings.Join(was, ", "), strings.Join(*now, ", "))
}

func (f *frozen) err() error {
	if len(f.problems) == 0 {
		return nil
	}
	return f.problems
}

// checkAccount pins the account that the credential belongs to.
func checkAccount(s *state.State, account string) error {
	if s.Account = cmp.Or(s.Account, account); account != "" && account != s.Account {
		return fmt.Errorf("the cluster was made in the account %q, and the credentials are those of %q; switch to credentials of the first", s.Account, account)
	}
	return nil
}

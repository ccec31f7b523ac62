// Package conformance takes the local provider through the conformance suite,
// and shows that the suite catches faulty variants of it.
package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/conformance/conformancetest"
	"github.com/slipway/slipway/internal/localapi"
	"github.com/slipway/slipway/internal/localsim"
	"github.com/slipway/slipway/sdk"
)

func TestConformanceLocal(t *testing.T) { conformancetest.Run(t, local()) }

// full sets every key that the plugin has.
const full conformance.Variant = "full"

func local() conformance.Provider {
	return conformance.Provider{
		Name:          "local",
		New:           func(options conformance.Options) (conformance.Cloud, error) { return newCloud(options), nil },
		Variants:      []conformance.Variant{full},
		FormerPool:    "type = '2gb'\nzones = ['former']",
		UserDataLimit: 1 << 20, // the API's limit on a request
		Inapplicable: map[string]string{
			"01-sweep":          "no controller makes anything in this cloud",
			"02-shared-network": "each cluster has a network of its own",
			"11-credentials":    "there is no account",
			"21-lag":            "lists never lag",
			"22-foreign-rule":   "there are no firewalls",
		},
	}
}

// cloud adapts the simulator to the suite.
type cloud struct {
	*localsim.Cloud
	url string
}

func newCloud(options conformance.Options) *cloud {
	c := &cloud{Cloud: localsim.New(), url: options.URL}
	if options.PageSize > 0 {
		c.SetPageSize(options.PageSize)
	}
	c.SetListing(localsim.Listing{Lag: options.Lag, Reorder: options.Shuffle})
	return c
}

func (c *cloud) IsWrite(r *http.Request, _ []byte) bool { return r.Method != http.MethodGet }

func (c *cloud) Throttle(w http.ResponseWriter, _ *http.Request, _ []byte) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, `{"message": "too many requests"}`, http.StatusTooManyRequests)
}

func (c *cloud) Env() map[string]string { return nil }

func (c *cloud) File(variant conformance.Variant) (string, error) {
	file := fmt.Sprintf("endpoints.api = %q\n", c.url)
	if variant == full {
		file += "cloud.internet = false\nnetwork.nodes = \"172.28.0.0/16\"\n"
	}
	return file, nil
}

func (c *cloud) Inventory() (all []conformance.Resource) {
	for _, kind := range localapi.Kinds {
		for _, r := range c.List(kind) {
			content, _ := json.Marshal(r) // its members all encode
			all = append(all, conformance.Resource{Kind: string(kind), ID: r.Name, Name: r.Name, Owner: r.Labels[sdk.LabelID], Content: string(content)})
		}
	}
	return all
}

func (c *cloud) UserData() (all []string) {
	for _, machine := range c.Machines() {
		hostKey, authorized := c.Keys(machine.Name)
		all = append(all, hostKey+strings.Join(authorized, "\n"))
	}
	return all
}

// Violations has none to tell: the simulator's handler is the real cloud's, and
// refuses what that refuses.
func (c *cloud) Violations() []string { return nil }

func (c *cloud) owned(kind localapi.Kind, cluster conformance.Cluster) (owned []localapi.Resource) {
	for _, r := range c.List(kind) {
		if r.Labels[sdk.LabelID] == cluster.ID {
			owned = append(owned, r)
		}
	}
	return owned
}

// ReadBack asks the simulator itself, since this cloud has no client but the plugin.
func (c *cloud) ReadBack(_ context.Context, _ string, cluster conformance.Cluster) error {
	networks, balancers, machines := c.owned(localapi.Networks, cluster), c.owned(localapi.LoadBalancers, cluster), c.owned(localapi.Machines, cluster)
	if len(networks) != 1 || len(balancers) != 1 || len(machines) != cluster.ControlPlanes+cluster.Workers {
		return fmt.Errorf("there are %d networks, %d load balancers and %d machines", len(networks), len(balancers), len(machines))
	}
	var faults []error
	if network := networks[0]; network.Internet == (cluster.Variant == full) || len(network.Blocked) != 2 {
		faults = append(faults, fmt.Errorf("the network is %+v", network))
	}
	targets := 0
	for _, r := range append(machines, balancers[0], networks[0]) {
		if !r.Running || !r.Labels.Match(cluster.Tags) || r.Network != networks[0].Name && r.Name != networks[0].Name {
			faults = append(faults, fmt.Errorf("%s is stopped, untagged or on another network: %+v", r.Name, r))
		}
		if r.MemoryGB != 0 {
			faults = append(faults, fmt.Errorf("%s has a cap on its memory", r.Name))
		}
		if r.Labels.Match(balancers[0].Selector) {
			targets++
		}
	}
	if targets != cluster.ControlPlanes {
		faults = append(faults, fmt.Errorf("the load balancer has %d targets", targets))
	}
	return errors.Join(faults...)
}

func (c *cloud) SetQuota(machines int) string {
	c.Cloud.SetQuota(machines)
	return "has no room for another machine"
}

// Withdraw has nothing to do: this cloud has no catalogue.
func (c *cloud) Withdraw() {}

func (c *cloud) Plant(what conformance.Planting, cluster conformance.Cluster) error {
	var faults []error
	switch what {
	case conformance.Blocker:
		return c.Add(localapi.Machines, localapi.Spec{Name: "stranger", Network: c.owned(localapi.Networks, cluster)[0].Name})
	case conformance.Unrelated:
		// The first two bear the cluster's label, so they fill the first pages of its lists.
		for _, name := range []string{"another", cluster.Name, "zulu"} {
			labels := localapi.Labels{"team": "first-team"}
			if name != "zulu" {
				labels[sdk.LabelCluster] = cluster.Name
			}
			faults = append(faults,
				c.Add(localapi.Networks, localapi.Spec{Name: name, Labels: labels, Range: netip.MustParsePrefix("192.168.0.0/24")}),
				c.Add(localapi.LoadBalancers, localapi.Spec{Name: name, Labels: labels, Network: name, Selector: labels}),
				c.Add(localapi.Machines, localapi.Spec{Name: name, Labels: labels, Network: name}))
		}
	case conformance.Tag:
		for _, kind := range localapi.Kinds {
			faults = append(faults, c.patch(kind, localapi.Patch{SetLabels: localapi.Labels{conformance.ForeignTag: "theirs"}})(cluster))
		}
	default:
		return conformance.ErrNoSuchThing
	}
	return errors.Join(faults...)
}

// patch changes all of a cluster's resources of a kind.
func (c *cloud) patch(kind localapi.Kind, patch localapi.Patch) func(conformance.Cluster) error {
	return func(cluster conformance.Cluster) (err error) {
		for _, r := range c.owned(kind, cluster) {
			err = errors.Join(err, c.Change(kind, r.Name, patch))
		}
		return err
	}
}

func (c *cloud) Drifts() []conformance.Drift {
	drifts := []conformance.Drift{
		{Kind: "network", Field: "range", Impossible: "the API cannot change it"},
		{Kind: "network", Field: "internet", Do: c.patch(localapi.Networks, localapi.Patch{Internet: new(false)})},
		{Kind: "network", Field: "blocked", Do: c.patch(localapi.Networks, localapi.Patch{Blocked: &[]netip.Prefix{}})},
		{Kind: "machine", Field: "role", Do: c.patch(localapi.Machines, localapi.Patch{SetLabels: localapi.Labels{"slipway-role": "worker"}})},
	}
	for _, kind := range localapi.Kinds {
		name := strings.TrimSuffix(string(kind), "s")
		drifts = append(drifts,
			conformance.Drift{Kind: name, Field: "running", Do: c.patch(kind, localapi.Patch{Running: new(false)})},
			conformance.Drift{Kind: name, Field: "tags", Do: c.patch(kind, localapi.Patch{RemoveLabels: []string{"team"}})})
	}
	return drifts
}

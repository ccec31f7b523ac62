package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var (
	flavors   = collection[apiFlavor]{api: nova, path: "/flavors", one: "flavor", detail: "/detail"}
	images    = collection[apiImage]{api: glance, path: "/images", one: "image"}
	providers = collection[head]{api: octavia, path: "/lbaas/providers", one: "provider"}
)

const (
	pinExternal = "external_network"
	pinSubnet   = "subnet"
	pinNetwork  = "network"
	pinProvider = "load_balancer_provider"
	// noProvider is pinned while the login can use no Octavia.
	noProvider = "none"
)

// catalog pins what it looks up, so that no later namesake takes its place.
type catalog struct {
	cluster abi.Cluster
	pins    sdk.Pins
}

// only finds what a key names, by ID or else by a name that nothing else has.
// With no name it takes the one resource that fits the filter.
func only[T resource](c collection[T], filter url.Values, what, key, idOrName string) (none T, err error) {
	if isUUID(idOrName) {
		if found, err := c.find(idOrName); found != nil {
			return *found, nil
		} else if err != nil {
			return none, err
		}
	}
	// Glance would read a name such as "in:a" or "debian:12" as an operator and its operand.
	if idOrName != "" && !strings.Contains(idOrName, ":") {
		filter.Set("name", idOrName)
	}
	all, err := c.all(filter)
	all = slices.DeleteFunc(all, func(found T) bool { return idOrName != "" && found.header().Name != idOrName })
	var choices []string
	for _, found := range all {
		choices = append(choices, fmt.Sprintf("%s (%s)", found.header().ID, found.header().Name))
	}
	switch slices.Sort(choices); {
	case err != nil:
		return none, err
	case len(all) == 1:
		return all[0], nil
	case len(all) == 0 && idOrName == "":
		return none, sdk.Fatal("name a subnet that you can reach in cloud.subnet, and set network.private", "the project sees no %s", what)
	case len(all) == 0:
		return none, sdk.Fatal("set "+key+" to the name or ID of one", "the project sees no %s %q", what, idOrName)
	case idOrName == "":
		return none, sdk.Fatal("set "+key+" to one of "+some(choices), "the project sees more than one %s", what)
	}
	return none, sdk.Fatal("set "+key+" to one of the IDs "+some(choices), "more than one %s has the name %q", what, idOrName)
}

func (c catalog) externalNetwork() (string, error) {
	return c.pins.Choose(pinExternal, func() (string, error) {
		n, err := only(networks, url.Values{"router:external": {"true"}}, "external network", "cloud.external_network", configOf(c.cluster).ExternalNetwork)
		return n.ID, err
	})
}

// usersSubnet returns the IDs of the subnet that the file names, and of its network.
func (c catalog) usersSubnet() (subnetID, networkID string, err error) {
	subnetID, err = c.pins.Choose(pinSubnet, func() (string, error) {
		name := configOf(c.cluster).Subnet
		s, err := only(subnets, url.Values{}, "subnet", "cloud.subnet", name)
		if err == nil && s.Range != sdk.NodeRange(c.cluster) {
			err = sdk.Fatal(fmt.Sprintf("set network.nodes to %q", s.Range), "the subnet %q does not have the range %s", name, sdk.NodeRange(c.cluster))
		}
		c.pins.New[pinNetwork] = s.Network
		return s.ID, err
	})
	return subnetID, cmp.Or(c.pins.New[pinNetwork], c.cluster.Pins[pinNetwork]), err
}

// provider chooses one of Octavia's. A cluster with no load balancer of its own
// does without, and its CCM then makes none either.
func (c catalog) provider() (string, error) {
	wanted := configOf(c.cluster).BalancerProvider
	if pinned := c.cluster.Pins[pinProvider]; pinned != "" && pinned != noProvider {
		return pinned, nil
	}
	all, _, err := sdk.List[head](octavia, providers.path, "providers", "-")
	var names []string
	for _, p := range all {
		names = append(names, p.Name)
	}
	slices.Sort(names)
	lacking := errors.Is(err, sdk.ErrNoService) || err == nil && len(names) == 0
	switch {
	case (lacking || sdk.Status(err) == statusForbidden) && c.cluster.API.LoadBalancer == abi.LoadBalancerNone && wanted == "":
		wanted = noProvider
	case lacking:
		return "", sdk.Fatal(`set api.load_balancer = "none", with one control plane`, "the region has no Octavia, and so no load balancers")
	case err != nil:
		return "", err
	case wanted != "" && !slices.Contains(names, wanted):
		return "", sdk.Fatal("set cloud.load_balancer_provider to one of "+some(names), "Octavia has no provider %q", wanted)
	}
	for _, name := range []string{"amphora", "amphorav2", "octavia", ovn} {
		if wanted == "" && slices.Contains(names, name) {
			wanted = name
		}
	}
	if wanted == "" {
		wanted = names[0]
	}
	c.pins.New[pinProvider] = wanted
	return wanted, nil
}

// doesWithoutOctavia holds if neither Slipway nor the CCM is known to have made a load balancer.
func doesWithoutOctavia(cluster abi.Cluster) bool {
	return cluster.API.LoadBalancer == abi.LoadBalancerNone && cmp.Or(cluster.Pins[pinProvider], noProvider) == noProvider
}

// checkCinder finds that the cloud has no volumes before anything is made.
func (c catalog) checkCinder(mend string) error {
	_, err := c.pins.Choose("block_storage", func() (string, error) {
		return "yes", cinder.JSON("GET", volumes.path+volumes.detail+"?limit=1", nil, nil)
	})
	if errors.Is(err, sdk.ErrNoService) {
		return sdk.Fatal(mend, "the region has no Cinder, and so no volumes")
	}
	return err
}

func (c catalog) checkZone(pool abi.Pool, zone string) error {
	_, err := c.pins.Choose("zone/"+zone, func() (string, error) {
		all, _, err := sdk.List[struct {
			Name string `json:"zoneName"`
		}](nova, zonesPath, "availabilityZoneInfo", "-")
		var names []string
		for _, z := range all {
			if names = append(names, z.Name); z.Name == zone {
				return zone, nil
			}
		}
		slices.Sort(names)
		return "", cmp.Or(err, sdk.Fatal("set "+pool.Table()+".zones to some of "+some(names), "the region has no availability zone %q", zone))
	})
	return err
}

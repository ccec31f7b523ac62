package main

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	locations   collection[apiLocation]   = "location"
	serverTypes collection[apiServerType] = "server_type"
	images      collection[apiImage]      = "image"

	balancerTypes collection[head] = "load_balancer_type"
)

const defaultImage = "ubuntu-24.04"

// The default type is the first of these that is on sale. Each of a node's has
// at least 2 cores and 4 GB.
var (
	nodeTypes    = []string{"cx23", "cpx22", "cpx21", "ccx13"}
	bastionTypes = append([]string{"cpx11"}, nodeTypes...)
)

type apiLocation struct {
	head
	Zone string `json:"network_zone"`
}

type apiServerType struct {
	head
	Architecture string  `json:"architecture"`
	Locations    []offer `json:"locations"`
}

type offer struct {
	Name        string `json:"name"`
	Available   bool   `json:"available"`
	Deprecation struct {
		Announced string `json:"announced"`
	} `json:"deprecation"`
}

// soldIn holds for a type that is sold out for now, but not for one that is retired.
func (t apiServerType) soldIn(location string) bool {
	return slices.ContainsFunc(t.Locations, func(o offer) bool {
		return o.Name == location && (o.Available || o.Deprecation.Announced == "")
	})
}

func (t apiServerType) inStockIn(location string) bool {
	return slices.Contains(t.Locations, offer{Name: location, Available: true})
}

type apiImage struct {
	head
	Architecture string `json:"architecture"`
}

// catalog looks things up once in a cluster's life, and pins the answers.
type catalog struct {
	cluster abi.Cluster
	pins    sdk.Pins
}

func (c catalog) networkZone(key, location string) (string, error) {
	return c.pins.Choose("network_zone/"+location, func() (string, error) {
		all, err := locations.all(nil)
		var names []string
		for _, l := range all {
			if names = append(names, l.Name); l.Name == location {
				return l.Zone, nil
			}
		}
		return "", cmp.Or(err, sdk.Fatal("set "+key+" to one of "+strings.Join(names, ", "), "Hetzner has no location %q", location))
	})
}

func (c catalog) checkBalancerType(name string) error {
	_, err := c.pins.Choose("load_balancer_type/"+name, func() (string, error) {
		all, err := balancerTypes.all(nil)
		var names []string
		for _, t := range all {
			if names = append(names, t.Name); t.Name == name {
				return idText(t.ID), nil
			}
		}
		return "", cmp.Or(err, sdk.Fatal("set cloud.load_balancer_type to one of "+strings.Join(names, ", "), "Hetzner has no load balancer type %q", name))
	})
	return err
}

// settings fills in the pool's type and the ID of its image.
func (c catalog) settings(pool abi.Pool, where []string) (s abi.Settings, err error) {
	if s = pool.Settings; s.Type == "" {
		if s.Type, err = c.pins.Choose("type/"+pool.Name, func() (string, error) { return defaultType(pool, where) }); err != nil {
			return s, err
		}
	}
	var architecture string
	for _, location := range where {
		architecture, err = c.pins.Choose("architecture/"+location+"/"+s.Type, func() (string, error) { return architectureOf(pool, s.Type, location) })
		if err != nil {
			return s, err
		}
	}
	if s.Image == "" {
		s.Image = c.pins.Keep("default_image/"+pool.Name, defaultImage)
	}
	// An outgoing machine names its image by an ID that Hetzner may know no more.
	checked := func() string { return "checked_image/" + architecture + "/" + s.Image }
	if c.cluster.Pins[checked()] != "" {
		return s, nil
	}
	if s.Image, err = c.pins.Choose(abi.ImagePinPrefix+architecture+"/"+s.Image, func() (string, error) { return imageID(pool, s, architecture) }); err == nil {
		c.pins.New[checked()] = s.Image
	}
	return s, err
}

func defaultType(pool abi.Pool, where []string) (string, error) {
	all, err := serverTypes.all(nil)
	choices := nodeTypes
	if pool.Role == abi.RoleBastion {
		choices = bastionTypes
	}
	for _, name := range choices {
		if slices.ContainsFunc(all, func(t apiServerType) bool {
			return t.Name == name && !slices.ContainsFunc(where, func(location string) bool { return !t.inStockIn(location) })
		}) {
			return name, nil
		}
	}
	return "", cmp.Or(err, sdk.Fatal("set "+pool.Table()+".type", "none of the default server types (%s) is available in %s",
		strings.Join(choices, ", "), strings.Join(where, " and ")))
}

func architectureOf(pool abi.Pool, name, location string) (string, error) {
	all, err := serverTypes.all(nil)
	var sold []string
	for _, t := range all {
		if !t.soldIn(location) {
			continue
		}
		if sold = append(sold, t.Name); t.Name == name {
			return t.Architecture, nil
		}
	}
	slices.Sort(sold)
	return "", cmp.Or(err, sdk.Fatal("set "+pool.Table()+".type to one of "+strings.Join(sold, ", "), "Hetzner sells no server type %q in %s", name, location))
}

func imageID(pool abi.Pool, s abi.Settings, architecture string) (string, error) {
	key := pool.Table() + ".image"
	switch image, err := images.lookUp(s.Image, url.Values{"architecture": {architecture}}); {
	case err != nil:
		return "", err
	case image == nil:
		return "", sdk.Fatal("set "+key+` to a name such as "`+defaultImage+`", or to a snapshot's ID`, "Hetzner has no image %q for %s servers", s.Image, architecture)
	case image.Architecture != architecture:
		return "", sdk.Fatal("change "+key+" or the type", "the image %s is for %s servers, and the type %s is %s", s.Image, image.Architecture, s.Type, architecture)
	default:
		return idText(image.ID), nil
	}
}

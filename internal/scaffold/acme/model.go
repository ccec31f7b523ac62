package main

import (
	"net/url"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// model says what a cluster consists of: a network, and for each pool a template of one
// server. Slipway makes the machines from the templates, and works out the order.
func model(req abi.ModelRequest) (abi.ModelResponse, error) {
	cluster, pins := req.Cluster, sdk.PinsOf(req.Cluster)
	wanted := abi.ModelResponse{
		Tasks: []abi.Task{network.Task(cluster.Name, networkSpec{CIDR: sdk.NodeRange(cluster), Tags: cluster.Tags})},
		Pins:  pins.New,
	}
	for i, pool := range req.Pools {
		// Defaults are pinned, so that a later release with other ones replaces no machine.
		settings := pool.Settings
		if settings.Type == "" {
			settings.Type = pins.Keep("type", "small")
		}
		if settings.Image == "" {
			settings.Image = pins.Keep(abi.ImagePinPrefix+"default", "debian-13")
		}
		if err := checkOffered(pins, "/types", pool.Table()+".type", settings.Type); err != nil {
			return wanted, err
		}
		if err := checkOffered(pins, "/images", pool.Table()+".image", settings.Image); err != nil {
			return wanted, err
		}
		machine := server.Task("", serverSpec{
			Type: settings.Type, Image: settings.Image, Tags: cluster.Tags,
			Network: sdk.Output[string](network.Ref(cluster.Name), "id"),
		})
		wanted.Templates = append(wanted.Templates, abi.Template{Pool: i, Settings: settings, Tasks: []abi.Task{machine}})
	}
	return wanted, nil
}

// checkOffered finds a mistyped name before anything is made. The answer is pinned,
// since a cluster must go on working once the cloud has withdrawn its type or image.
func checkOffered(pins sdk.Pins, collection, key, name string) error {
	type offer struct {
		Name string `json:"name"`
	}
	_, err := pins.Choose("offered"+collection+"/"+name, func() (string, error) {
		offers, err := sdk.AllPages(func(cursor string) ([]offer, string, error) {
			return list[offer](collection, url.Values{}, cursor)
		})
		if err != nil {
			return "", err
		}
		var names []string
		for _, o := range offers {
			if o.Name == name {
				return "yes", nil
			}
			names = append(names, o.Name)
		}
		return "", sdk.Fatal("set "+key+" to one of "+strings.Join(names, ", "), "Acme does not offer %q", name)
	})
	return err
}

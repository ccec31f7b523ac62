package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var (
	accounts = collection[apiAccount]{"/v2/account", "account"}
	regions  = collection[offer]{"/v2/regions", "region"}
	sizes    = collection[offer]{"/v2/sizes", "size"}
	images   = collection[offer]{"/v2/images", "image"}
)

const defaultImage = "ubuntu-24-04-x64"

// The default type is the first of these that is on sale. Each of a node's has
// 2 cores and 4 GB.
var (
	nodeTypes    = []string{"s-2vcpu-4gb", "s-2vcpu-4gb-amd", "s-2vcpu-4gb-intel"}
	bastionTypes = append([]string{"s-1vcpu-1gb"}, nodeTypes...)
)

type apiAccount struct {
	UUID string `json:"uuid"`
	Team struct {
		UUID string `json:"uuid"`
	} `json:"team"`
}

// offer is a region, a size or an image.
type offer struct {
	Slug      string   `json:"slug"`
	Available bool     `json:"available"`
	Regions   []string `json:"regions"`
}

// catalog looks things up once in a cluster's life.
type catalog struct {
	sdk.Pins
	cluster abi.Cluster
	region  string
}

// once runs a check until it has passed.
func (c catalog) once(key string, check func() error) error {
	_, err := c.Choose("checked/"+key, func() (string, error) { return "yes", check() })
	return err
}

// onSale lists the regions that are open, or the sizes that the cluster's region has.
func (c catalog) onSale(from collection[offer]) (slugs []string, err error) {
	all, err := from.all(nil)
	for _, o := range all {
		if o.Available && (from == regions || slices.Contains(o.Regions, c.region)) {
			slugs = append(slugs, o.Slug)
		}
	}
	return slices.Sorted(slices.Values(slugs)), err
}

func (c catalog) checkRegion() error {
	open, err := c.onSale(regions)
	if err == nil && !slices.Contains(open, c.region) {
		return sdk.Fatal("set cloud.region to one of "+strings.Join(open, ", "), "DigitalOcean has no open region %q", c.region)
	}
	return err
}

// settings fills in the pool's type and image. An image's slug is not turned into
// an ID, which stands for one build and may be withdrawn with it.
func (c catalog) settings(pool abi.Pool) (s abi.Settings, err error) {
	if s = pool.Settings; s.Type == "" {
		if s.Type, err = c.Choose("type/"+pool.Name, func() (string, error) { return c.defaultType(pool) }); err != nil {
			return s, err
		}
	}
	if s.Image == "" {
		s.Image = c.Keep("default_image/"+pool.Name, defaultImage)
	}
	return s, cmp.Or(
		c.once("type/"+s.Type, func() error { return c.checkType(pool, s.Type) }),
		c.once("image/"+s.Image, func() error { return c.checkImage(pool, s.Image) }))
}

func (c catalog) defaultType(pool abi.Pool) (string, error) {
	sold, err := c.onSale(sizes)
	choices := nodeTypes
	if pool.Role == abi.RoleBastion {
		choices = bastionTypes
	}
	if i := slices.IndexFunc(choices, func(slug string) bool { return slices.Contains(sold, slug) }); i >= 0 {
		return choices[i], nil
	}
	return "", cmp.Or(err, sdk.Fatal("set "+pool.Table()+".type", "none of the default types (%s) is on sale in %s", strings.Join(choices, ", "), c.region))
}

func (c catalog) checkType(pool abi.Pool, slug string) error {
	sold, err := c.onSale(sizes)
	if err == nil && !slices.Contains(sold, slug) {
		return sdk.Fatal("set "+pool.Table()+".type to a slug that `doctl compute size list` shows, such as "+strings.Join(sold[:min(len(sold), 3)], " or "),
			"DigitalOcean sells this team no droplet of the type %q in %s", slug, c.region)
	}
	return err
}

func (c catalog) checkImage(pool abi.Pool, name string) error {
	key := pool.Table() + ".image"
	switch image, err := images.find(id(name)); {
	case err != nil:
		return err
	case image == nil:
		return sdk.Fatal("set "+key+` to a slug such as "`+defaultImage+`", or to the ID of a snapshot or a custom image`, "DigitalOcean has no image %q", name)
	case !slices.Contains(image.Regions, c.region):
		return sdk.Fatal("add that region to the image in the control panel, or change "+key, "the image %s is not in %s", name, c.region)
	}
	return nil
}

package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
)

const (
	pinAPIAddress = "api_address"

	defaultType   = "C2-M4"
	defaultDiskGB = 40
)

// defaultImages are names of templates, of which the first on offer is chosen.
var defaultImages = []string{"Debian 13 UEFI", "Debian 13", "Debian 12 UEFI", "Debian 12"}

// catalog asks the Engine only what the cluster has not pinned.
type catalog struct {
	cluster abi.Cluster
	sdk.Pins
}

// settings fills in a pool's defaults, and checks each value when it is first used.
func (c catalog) settings(pool abi.Pool, location string) (s abi.Settings, err error) {
	if s = pool.Settings; s.Type == "" {
		s.Type = c.Keep("type", defaultType)
	}
	if s.DiskGB == 0 {
		if s.DiskGB, err = strconv.Atoi(c.Keep("disk_gb", strconv.Itoa(defaultDiskGB))); err != nil {
			return s, err
		}
	}
	wanted := []string{s.Image}
	find := func() (string, error) {
		t, err := findTemplate(location, wanted...)
		return t.Name, err
	}
	if s.Image == "" {
		wanted = defaultImages
		if s.Image, err = c.Choose(abi.ImagePinPrefix+"default", find); err != nil {
			return s, err
		}
		c.Keep("offered/image/"+s.Image, s.Image)
	} else if _, err := c.Choose("offered/image/"+s.Image, find); err != nil {
		return s, err
	}
	classes := kit.Config[poolConfig](s.Cloud)
	if err := c.checkClass(pool, "cpu_performance_type", classes.CPUType, func() ([]class, error) { return whole[class](pathCPUTypes) }); err != nil {
		return s, err
	}
	return s, c.checkClass(pool, "disk_type", classes.DiskType, func() ([]class, error) { return list[class](below(pathDiskTypes, location), nil) })
}

type class struct {
	ID string `json:"id"`
}

func (c class) key() string { return c.ID }

func (c catalog) checkClass(pool abi.Pool, key, id string, read func() ([]class, error)) error {
	if id == "" {
		return nil
	}
	_, err := c.Choose("offered/"+key+"/"+id, func() (string, error) {
		offered, err := read()
		if err != nil || slices.Contains(offered, class{id}) {
			return id, err
		}
		return "", sdk.Fatal("set "+pool.Table()+".cloud."+key+" to one of "+sorted(offered, class.key), "Anexia offers no %s %q here", key, id)
	})
	return err
}

type template struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Build string `json:"build"`
}

// build is the number in "b18", and 0 for a build that has none.
func (t template) build() int {
	number, _ := strconv.Atoi(strings.TrimPrefix(t.Build, "b"))
	return number
}

// findTemplate returns the newest build of the first name or ID that is on offer.
// Anexia soon withdraws old builds, so a pinned one would stop a cluster from
// growing or healing.
func findTemplate(location string, wanted ...string) (template, error) {
	offered, err := whole[template](below(pathTemplates, location, "templates") + "?page=1&limit=1000")
	if err != nil {
		return template{}, err
	}
	for _, image := range wanted {
		if builds := slices.DeleteFunc(slices.Clone(offered), func(t template) bool { return t.Name != image && t.ID != image }); len(builds) > 0 {
			return slices.MaxFunc(builds, func(a, b template) int { return cmp.Compare(a.build(), b.build()) }), nil
		}
	}
	return template{}, sdk.Fatal("set the pool's image to a Debian or Ubuntu among "+sorted(offered, func(t template) string { return strconv.Quote(t.Name) }),
		"the location has no template %q", wanted[0])
}

func sorted[T any](items []T, name func(T) string) string {
	var names []string
	for _, item := range items {
		names = append(names, name(item))
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

// parseType reads "C2-M4", which is how the CCM's label of a node's type begins too.
func parseType(text string) (cpus, memoryGiB int, ok bool) { return kit.ParseSize(text, 1<<16) }

package main

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type apiFlavor struct {
	head
	CPUs   int `json:"vcpus"`
	RAM    int `json:"ram"`
	DiskGB int `json:"disk"`
}

// flavor is what is pinned of one.
type flavor struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	DiskGB int    `json:"disk_gb"`
}

// needs are the least that a default flavor has, and the size of a root volume.
type needs struct{ cpus, ram, diskGB, volumeGB int }

func needsOf(pool abi.Pool) needs {
	if pool.Role == abi.RoleBastion {
		return needs{1, 1000, 10, 20}
	}
	return needs{2, 4000, 20, 40}
}

// settings fills in the pool's flavor, the ID of its image, and a root volume if it must have one.
func (c catalog) settings(pool abi.Pool) (s abi.Settings, f flavor, err error) {
	if s = pool.Settings; s.Type == "" {
		if s.Type, err = c.pins.Choose("type/"+pool.Name, func() (string, error) { return defaultFlavor(pool) }); err != nil {
			return s, f, err
		}
	}
	facts, err := c.pins.Choose("flavor/"+s.Type, func() (string, error) { return flavorFacts(pool, s.Type) })
	if err = cmp.Or(err, json.Unmarshal([]byte(facts), &f)); err != nil {
		return s, f, err
	}
	if s.DiskGB == 0 && (f.DiskGB == 0 || poolConfigOf(s).VolumeType != "") {
		s.DiskGB = needsOf(pool).volumeGB
	}
	// An outgoing machine names its image by an ID that Glance may know no more.
	const checked = "checked_image/"
	if c.cluster.Pins[checked+s.Image] != "" {
		return s, f, nil
	}
	if s.Image, err = c.pins.Choose(abi.ImagePinPrefix+cmp.Or(s.Image, "(default)"), func() (string, error) { return imageID(pool, s.Image) }); err == nil {
		c.pins.New[checked+s.Image] = s.Image
	}
	return s, f, err
}

func defaultFlavor(pool abi.Pool) (string, error) {
	all, err := flavors.all(nil)
	least := needsOf(pool)
	all = slices.DeleteFunc(all, func(f apiFlavor) bool {
		return f.CPUs < least.cpus || f.RAM < least.ram || f.DiskGB > 0 && f.DiskGB < least.diskGB
	})
	if err != nil || len(all) == 0 {
		return "", cmp.Or(err, sdk.Fatal("set "+pool.Table()+".type", "no flavor has %d CPUs and %d MB", least.cpus, least.ram))
	}
	return slices.MinFunc(all, func(a, b apiFlavor) int {
		// One with a disk of its own needs no Cinder.
		return cmp.Or(a.RAM-b.RAM, a.CPUs-b.CPUs, min(b.DiskGB, 1)-min(a.DiskGB, 1), a.DiskGB-b.DiskGB, cmp.Compare(a.Name, b.Name))
	}).Name, nil
}

func flavorFacts(pool abi.Pool, idOrName string) (string, error) {
	all, err := flavors.all(nil)
	var names []string
	for _, f := range all {
		if names = append(names, f.Name); f.Name == idOrName || f.ID == idOrName {
			facts, err := json.Marshal(flavor{f.ID, f.Name, f.DiskGB})
			return string(facts), err
		}
	}
	slices.Sort(names)
	return "", cmp.Or(err, sdk.Fatal("set "+pool.Table()+".type to one of "+some(names), "the project has no flavor %q", idOrName))
}

type apiImage struct {
	head
	Created      string `json:"created_at"`
	Architecture string `json:"architecture"`
}

func imageID(pool abi.Pool, idOrName string) (string, error) {
	key, filter := pool.Table()+".image", url.Values{"status": {"active"}}
	if idOrName != "" {
		image, err := only(images, filter, "active image", key, idOrName)
		return image.ID, err
	}
	// Only the operator can make an image public, so this is no stranger's and no snapshot.
	filter.Set("visibility", "public")
	all, err := images.all(filter)
	all = slices.DeleteFunc(all, func(i apiImage) bool {
		has := func(word string) bool { return strings.Contains(strings.ToLower(i.Name), word) }
		return !has("ubuntu") || !has("24.04") && !has("2404") && !has("noble") || has("arm") || has("aarch") || cmp.Or(i.Architecture, "x86_64") != "x86_64"
	})
	if err != nil || len(all) == 0 {
		return "", cmp.Or(err, sdk.Fatal("set "+key+" to the name or ID of one that has cloud-init", "no public image is named like Ubuntu 24.04"))
	}
	// A longer name is that of a special or an older build.
	return slices.MinFunc(all, func(a, b apiImage) int {
		return cmp.Or(len(a.Name)-len(b.Name), cmp.Compare(b.Created, a.Created), cmp.Compare(a.ID, b.ID))
	}).ID, nil
}

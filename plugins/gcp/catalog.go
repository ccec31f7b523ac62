package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	pinZones, pinNetwork = "zones", "network"

	x86, arm = "X86_64", "ARM64"
)

// catalog makes choices, and asks Google only for what is not pinned yet.
type catalog struct {
	cluster abi.Cluster
	cloud   config
	pins    sdk.Pins
}

func (c catalog) pin(key string) string { return cmp.Or(c.pins.Earlier[key], c.pins.New[key]) }

// zones are those of the region but for special ones, such as those for AI, whose names are longer.
func (c catalog) zones() ([]string, error) {
	text, err := c.pins.Choose(pinZones, func() (string, error) {
		zones, err := zonesOf(c.cloud)
		return strings.Join(slices.DeleteFunc(zones, func(zone string) bool { return len(zone) != len(c.cloud.Region+"-a") }), " "), err
	})
	return strings.Fields(text), err
}

func seriesOf(machineType string) string {
	series, _, _ := strings.Cut(machineType, "-")
	return series
}

// architecture is empty if the zone does not offer the type.
func (c catalog) architecture(machineType, zone string) (string, error) {
	key := "type/" + machineType + "/" + zone
	if known := c.pin(key); known != "" {
		return known, nil
	}
	found, err := find[struct {
		Architecture string `json:"architecture"`
	}](compute, collection{zonal, "machineTypes"}.in(c.cloud, zone)+"/"+machineType)
	if found == nil {
		return "", err
	} else if found.Architecture == arm || seriesOf(machineType) == "t2a" {
		return c.pins.Keep(key, arm), nil
	}
	return c.pins.Keep(key, x86), nil
}

// offer gives a pool's zones, which are those that have its type unless it names some.
func (c catalog) offer(machineType string, zones, everyZone []string) (_ []string, architecture string, err error) {
	if len(zones) == 0 {
		text, err := c.pins.Choose("type/"+machineType, func() (string, error) {
			for _, zone := range everyZone {
				if has, err := c.architecture(machineType, zone); err != nil {
					return "", err
				} else if has != "" {
					zones = append(zones, zone)
				}
			}
			if len(zones) == 0 {
				return "", sdk.Fatal(typeHelp(machineType), "no zone of %s offers the type %s", c.cloud.Region, machineType)
			}
			return strings.Join(zones, " "), nil
		})
		if zones = strings.Fields(text); err != nil {
			return nil, "", err
		}
	}
	for _, zone := range zones {
		if architecture, err = c.architecture(machineType, zone); architecture == "" {
			return nil, "", cmp.Or(err, sdk.Fatal(typeHelp(machineType), "there is no zone %s that offers the type %s", zone, machineType))
		}
	}
	return zones, architecture, nil
}

func typeHelp(machineType string) string {
	return "change type or zones; `gcloud compute machine-types list --filter=name=" + machineType + "` shows where it is offered"
}

// imagePaths gives where to look for what the user has named: NAME, PROJECT/NAME or
// an image's or a family's path. It is empty for anything else.
func imagePaths(project, image string) []string {
	parts := strings.Split(image, "/")
	if slices.ContainsFunc(parts, func(part string) bool { return !isName(part) }) {
		return nil
	}
	switch len(parts) {
	case 1, 2:
		dir, name := "projects/"+append([]string{project}, parts...)[len(parts)-1]+"/global/images/", parts[len(parts)-1]
		return []string{dir + "family/" + name, dir + name}
	case 5, 6:
		if parts[0] == "projects" && parts[2] == "global" && parts[3] == "images" && (len(parts) == 5 || parts[4] == "family") {
			return []string{image}
		}
	}
	return nil
}

// image resolves a name to one image's path, and gives the least disk that it takes.
func (c catalog) image(name, architecture string) (image string, leastGB int, err error) {
	if name == "" {
		name = "ubuntu-os-cloud/ubuntu-2404-lts-" + map[string]string{x86: "amd64", arm: "arm64"}[architecture]
	}
	facts := func(image string) string { return "image_facts/" + image }
	if image = name; c.pin(facts(image)) == "" {
		image, err = c.pins.Choose(abi.ImagePinPrefix+name, func() (string, error) {
			for _, at := range imagePaths(c.cloud.Project, name) {
				found, err := find[struct {
					Link         string `json:"selfLink"`
					Architecture string `json:"architecture"`
					SizeGB       string `json:"diskSizeGb"`
				}](compute, "/"+at)
				if err != nil {
					return "", err
				} else if found != nil {
					image := strings.TrimPrefix(pathOf(found.Link), "/")
					c.pins.Keep(facts(image), found.SizeGB+" "+found.Architecture)
					return image, nil
				}
			}
			return "", sdk.Fatal(`name one with its project, such as "ubuntu-os-cloud/ubuntu-2404-lts-amd64"`, "there is no image or family %s", name)
		})
	}
	size, built, _ := strings.Cut(c.pin(facts(image)), " ")
	if (built == x86 || built == arm) && built != architecture {
		return "", 0, sdk.Fatal("change image or type", "the image %s is for %s, and the type is %s", name, built, architecture)
	}
	leastGB, _ = strconv.Atoi(size) // zero if Google gave none
	return image, leastGB, err
}

// settings fills in a pool's, and gives the zones of its machines.
func (c catalog) settings(pool abi.Pool, everyZone []string) (s abi.Settings, zones []string, err error) {
	class, defaultType, defaultGB := "node", "e2-standard-2", "40"
	if pool.Role == abi.RoleBastion {
		class, defaultType, defaultGB = "bastion", "e2-micro", "10"
	}
	if s = pool.Settings; s.Type == "" {
		s.Type = c.pins.Keep("default_type/"+class, defaultType)
	}
	zones, architecture, err := c.offer(s.Type, pool.Zones, everyZone)
	if err != nil {
		return s, nil, err
	}
	var leastGB int
	if s.Image, leastGB, err = c.image(s.Image, architecture); err != nil {
		return s, nil, err
	}
	if s.DiskGB == 0 {
		s.DiskGB, err = strconv.Atoi(c.pins.Keep("default_disk_gb/"+class, defaultGB))
		s.DiskGB = max(s.DiskGB, leastGB)
	} else if s.DiskGB < leastGB {
		err = sdk.Fatal("raise disk_gb", "the image %s needs a disk of %d GB", s.Image, leastGB)
	}
	return s, zones, err
}

// defaultDiskType is empty for the newer series, where Google's own default is fast enough
// for etcd. In the older ones that is a hard disk.
func defaultDiskType(machineType string) string {
	if slices.Contains(strings.Fields("e2 n1 n2 n2d t2a t2d c2 c2d m1 m2 a2 f1 g1 custom"), seriesOf(machineType)) {
		return "pd-balanced"
	}
	return ""
}

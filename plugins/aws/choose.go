package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	canonicalOwner = "099720109477"
	debianOwner    = "136693071363"
	defaultImage   = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-*-server-*"

	defaultDiskGB, bastionDiskGB = 40, 8
)

// The defaults are the first of these that the region offers.
var (
	defaultTypes = []string{"m7i.large", "m6i.large", "m5.large"}
	bastionTypes = []string{"t3.micro", "t4g.micro"}
)

// chooser makes each choice once in a cluster's life.
type chooser struct {
	cloud config
	sdk.Pins
}

// pinned is [sdk.Pins.Choose] for a value of any type.
func pinned[T any](c *chooser, key string, choose func() (T, error)) (value T, err error) {
	pin, err := c.Choose(key, func() (string, error) {
		chosen, err := choose()
		if err != nil {
			return "", err
		}
		text, err := json.Marshal(chosen)
		return string(text), err
	})
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal([]byte(pin), &value); err != nil {
		return value, sdk.Fatal("restore the state from a copy", "the state's pin %q is damaged: %v", key, err)
	}
	return value, nil
}

func always[T any](value T) func() (T, error) { return func() (T, error) { return value, nil } }

// machineType is what matters of an instance type.
type machineType struct {
	Arch string `json:"arch"`
	// Zones are those of the region that offer it.
	Zones []string `json:"zones"`
}

// image is what matters of an AMI.
type image struct {
	Arch   string `json:"arch"`
	Device string `json:"device"`
	GB     int    `json:"gb"`
	User   string `json:"user"`
}

// pool is one of the file's, with all its choices made.
type pool struct {
	abi.Pool
	machineType machineType
	image       image
}

func (c *chooser) pool(from abi.Pool) (p pool, err error) {
	p.Pool = from
	s, use, candidates, diskGB := &p.Settings, "node", defaultTypes, defaultDiskGB
	if p.Role == abi.RoleBastion {
		use, candidates, diskGB = "bastion", bastionTypes, bastionDiskGB
	}
	if s.Type == "" {
		if s.Type, err = pinned(c, "default-type/"+use, func() (string, error) { return firstOffered(candidates) }); err != nil {
			return p, err
		}
	}
	if p.machineType, err = pinned(c, "type/"+s.Type, func() (machineType, error) { return findType(s.Type) }); err != nil {
		return p, err
	}
	if name := s.Image; !isID("ami", name) {
		key := abi.ImagePin + p.machineType.Arch + "/" + cmp.Or(name, "default")
		if s.Image, err = pinned(c, key, func() (string, error) { return c.newestImage(name, p.machineType.Arch) }); err != nil {
			return p, err
		}
	}
	if p.image, err = c.image(s.Image); err != nil {
		return p, err
	}
	if p.image.Arch != p.machineType.Arch {
		return p, sdk.Fatal("choose an image and a type that match", "the image %s is for %s, and the type %s is %s", s.Image, p.image.Arch, s.Type, p.machineType.Arch)
	}
	if s.DiskGB == 0 {
		diskGB, err = pinned(c, "default-disk/"+use, always(diskGB))
		s.DiskGB = max(diskGB, p.image.GB)
	} else if s.DiskGB < p.image.GB {
		return p, sdk.Fatal("raise disk_gb", "the image %s needs a disk of %d GB, not %d", s.Image, p.image.GB, s.DiskGB)
	}
	return p, err
}

type offering struct {
	Type string `select:"instanceType"`
	Zone string `select:"location"`
}

var offerings = listing[offering]{ec2, "DescribeInstanceTypeOfferings", "instanceTypeOfferingSet/item", 1000}

// zonesOffering maps types to zones, in order.
func zonesOffering(types ...string) (map[string][]string, error) {
	all, err := offerings.all(form{"LocationType": "availability-zone"}.where("instance-type", types...))
	slices.SortFunc(all, func(a, b offering) int { return cmp.Compare(a.Zone, b.Zone) })
	zones := map[string][]string{}
	for _, o := range all {
		zones[o.Type] = append(zones[o.Type], o.Zone)
	}
	return zones, err
}

// firstOffered prefers a type that enough zones have.
func firstOffered(types []string) (string, error) {
	zones, err := zonesOffering(types...)
	best := slices.MaxFunc(types, func(a, b string) int { return min(len(zones[a]), wantedZones) - min(len(zones[b]), wantedZones) })
	if err == nil && len(zones[best]) == 0 {
		err = sdk.Fatal("set type", "this region offers none of the default types, %s", strings.Join(types, ", "))
	}
	return best, err
}

var architectures = listing[string]{ec2, "DescribeInstanceTypes", "instanceTypeSet/item/processorInfo/supportedArchitectures/item", 0}

func findType(name string) (machineType, error) {
	archs, err := architectures.all(form{"InstanceType.1": name})
	if err != nil {
		return machineType{}, err
	}
	i := slices.IndexFunc(archs, func(arch string) bool { return arch == "x86_64" || arch == "arm64" })
	if i < 0 {
		return machineType{}, sdk.Fatal("choose another type", "this region has no type %q that runs 64-bit Linux", name)
	}
	zones, err := zonesOffering(name)
	return machineType{archs[i], zones[name]}, err
}

type imageFound struct {
	ID      string `select:"imageId"`
	Name    string `select:"name"`
	Created string `select:"creationDate"`
	Arch    string `select:"architecture"`
	Device  string `select:"rootDeviceName"`
	// Sizes are by device.
	Sizes map[string]int `select:"blockDeviceMapping/item" key:"deviceName" value:"ebs/volumeSize"`
}

var images = listing[imageFound]{ec2, "DescribeImages", "imagesSet/item", 0}

// newestImage always names owners, since anyone can publish an image of any name.
func (c *chooser) newestImage(name, arch string) (string, error) {
	owners := c.cloud.ImageOwners
	if name == "" {
		// With its name pinned, the newest default image is never another release.
		pin, err := pinned(c, "default-image", always(defaultImage))
		if err != nil {
			return "", err
		}
		name, owners = pin, []string{canonicalOwner}
	}
	all, err := images.all(where("name", name).where("architecture", arch).where("state", "available").list("Owner", owners...))
	if err != nil {
		return "", err
	} else if len(all) == 0 {
		return "", sdk.Fatal("set image to another name or to an ID, or add its owner to image_owners in [cloud]",
			"no image for %s is named %q among those of %s", arch, name, strings.Join(owners, ", "))
	}
	return slices.MaxFunc(all, func(a, b imageFound) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.Name, b.Name))
	}).ID, nil
}

// image pins its facts for good, since machines outlive their image.
func (c *chooser) image(id string) (image, error) {
	return pinned(c, "ami/"+id, func() (image, error) {
		all, err := images.all(form{"ImageId.1": id})
		if err != nil {
			return image{}, err
		} else if len(all) == 0 {
			return image{}, sdk.Fatal(mendImage, "there is no image %s", id)
		}
		i := all[0]
		if i.Sizes[i.Device] == 0 {
			return image{}, sdk.Fatal("choose one that does", "the image %s does not boot from EBS", id)
		}
		return image{i.Arch, i.Device, i.Sizes[i.Device], userOf(i.Name)}, nil
	})
}

// userOf guesses an image's user. The user data admits root to any image.
func userOf(imageName string) string {
	switch {
	case strings.HasPrefix(imageName, "ubuntu"):
		return "ubuntu"
	case strings.HasPrefix(imageName, "debian-"):
		return "admin"
	case strings.HasPrefix(imageName, "al2023-"):
		return "ec2-user"
	}
	return "root"
}

var regionZones = listing[string]{ec2, "DescribeAvailabilityZones", "availabilityZoneInfo/item/zoneName", 0}

func zonePin(slot int) string { return fmt.Sprintf("zone/%d", slot) }

// zones returns the cluster's zones. The list only ever grows at its end, since
// a zone's place in it decides its subnets' ranges.
func (c *chooser) zones(pools []pool) (zones []string, _ error) {
	for c.Earlier[zonePin(len(zones))] != "" {
		zones = append(zones, c.Earlier[zonePin(len(zones))])
	}
	known := len(zones)
	for _, p := range pools {
		zones = appendNew(zones, p.Zones...)
	}
	if known > 0 && len(zones) == known {
		return zones, nil
	}
	all, err := regionZones.all(where("zone-type", "availability-zone").where("state", "available"))
	if err != nil {
		return nil, err
	}
	slices.Sort(all)
	for _, zone := range zones[known:] {
		if !slices.Contains(all, zone) {
			return nil, sdk.Fatal("choose among "+strings.Join(all, ", "), "%s has no zone %q", c.cloud.Region, zone)
		}
	}
	served := func(zone string) (count int) {
		for _, p := range pools {
			if slices.Contains(p.machineType.Zones, zone) {
				count++
			}
		}
		return count
	}
	slices.SortStableFunc(all, func(a, b string) int { return served(b) - served(a) })
	if zones = appendNew(zones, all...)[:max(len(zones), min(wantedZones, len(all)))]; len(zones) > maxZones {
		return nil, sdk.Fatal("use fewer", "the cluster would be in %d zones, and the limit is %d", len(zones), maxZones)
	}
	for slot := known; slot < len(zones); slot++ {
		c.New[zonePin(slot)] = zones[slot]
	}
	return zones, nil
}

func appendNew(list []string, more ...string) []string {
	for _, entry := range more {
		if !slices.Contains(list, entry) {
			list = append(list, entry)
		}
	}
	return list
}

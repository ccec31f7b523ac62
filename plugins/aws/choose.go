package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const defaultDiskGB, bastionDiskGB = 40, 8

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

func always[T any](value T) func() (T, error) { return func() (T, error) { return value, nil } }

// machineType is what matters of an instance type.
type machineType struct {
	Arch string `json:"arch"`
	// Zones are those of the region that offer it.
	Zones []string `json:"zones"`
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
		if s.Type, err = sdk.ChooseJSON(c.Pins, "default-type/"+use, func() (string, error) { return firstOffered(candidates) }); err != nil {
			return p, err
		}
	}
	if p.machineType, err = sdk.ChooseJSON(c.Pins, "type/"+s.Type, func() (machineType, error) { return findType(s.Type) }); err != nil {
		return p, err
	}
	if name := s.Image; !isID("ami", name) {
		key := abi.ImagePinPrefix + p.machineType.Arch + "/" + cmp.Or(name, "default")
		if s.Image, err = sdk.ChooseJSON(c.Pins, key, func() (string, error) { return c.newestImage(name, p.machineType.Arch) }); err != nil {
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
		diskGB, err = sdk.ChooseJSON(c.Pins, "default-disk/"+use, always(diskGB))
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

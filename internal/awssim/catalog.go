package awssim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

var (
	zones     = &kind{name: "availability-zone", id: "ZoneName", notFound: "InvalidParameterValue"}
	types     = &kind{name: "instance-type", id: "InstanceType", notFound: "InvalidInstanceType"}
	offerings = &kind{name: "instance-type-offering", id: "key"}
	images    = &kind{name: "image", id: "ImageId", prefix: "ami-", notFound: "InvalidAMIID.NotFound"}
)

// What a careless choice of a zone or an image runs into.
const (
	// OldZone offers only old instance types, as one zone of us-east-1 does.
	OldZone = Region + "b"
	// Impostor is an account that publishes newer images under the names of Canonical's.
	Impostor = "666666666666"
)

const canonical, debian = "099720109477", "136693071363"

func catalog() map[*kind][]object {
	c := map[*kind][]object{}
	for i, suffix := range []string{"-dub-1a", "a", "b", "c", "d"} {
		zone := object{"ZoneName": Region + suffix, "ZoneId": fmt.Sprint("euw1-az", i), "RegionName": Region,
			"State": "available", "ZoneType": "availability-zone", "OptInStatus": "opt-in-not-required"}
		if i == 0 {
			zone["ZoneType"], zone["OptInStatus"] = "local-zone", "opted-in"
		}
		c[zones] = append(c[zones], zone)
	}
	for _, name := range strings.Fields("t2.micro m4.large t3.micro t3.small t3.medium t3.large m5.large m5.xlarge m6i.large m6i.xlarge " +
		"m7i.large m7i.xlarge c7i.large t4g.micro t4g.small t4g.medium m6g.large m7g.large c7g.large") {
		architecture := "x86_64"
		if strings.Contains(name, "g.") {
			architecture = "arm64"
		}
		c[types] = append(c[types], object{"InstanceType": name, "ProcessorInfo": object{"SupportedArchitectures": []string{architecture}}})
		c[offerings] = append(c[offerings], object{"key": name, "InstanceType": name, "LocationType": "region", "Location": Region})
		for _, zone := range c[zones] {
			if at := zone.str("ZoneName"); at != OldZone || name == "t2.micro" || name == "m4.large" {
				c[offerings] = append(c[offerings], object{"key": name + at, "InstanceType": name, "LocationType": "availability-zone", "Location": at})
			}
		}
	}
	image := func(owner, name, architecture, day, device string) {
		o := object{"ImageId": "ami-" + digest(owner+name), "Name": name, "OwnerId": owner, "Architecture": architecture, "State": "available",
			"CreationDate": day + "T00:00:00.000Z", "Public": true, "ImageType": "machine", "VirtualizationType": "hvm",
			"RootDeviceType": "ebs", "RootDeviceName": device,
			"BlockDeviceMappings": []object{{"DeviceName": device, "Ebs": object{"VolumeSize": 8, "VolumeType": "gp3", "DeleteOnTermination": true, "Encrypted": false}}}}
		if owner != Impostor {
			o["ImageOwnerAlias"] = "amazon"
		}
		c[images] = append(c[images], o)
	}
	for _, arch := range [][2]string{{"x86_64", "amd64"}, {"arm64", "arm64"}} {
		ubuntu := "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-" + arch[1] + "-server-"
		image(canonical, ubuntu+"20250115", arch[0], "2025-01-15", "/dev/sda1")
		image(canonical, ubuntu+"20251022", arch[0], "2025-10-22", "/dev/sda1")
		image(Impostor, ubuntu+"20251201", arch[0], "2025-12-01", "/dev/sda1")
		image(debian, "debian-13-"+arch[1]+"-20251110-2290", arch[0], "2025-11-10", "/dev/xvda")
	}
	return c
}

var catalogActions = actions{
	"DescribeAvailabilityZones": listing{kind: zones, ids: "ZoneNames", result: "AvailabilityZones"}.describe,
	"DescribeInstanceTypes": func(s *Sim, in object) object {
		for _, name := range in.strs("InstanceTypes") {
			if s.lookup(types, name) == nil {
				panic(refuse("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", name))
			}
		}
		return listing{kind: types, ids: "InstanceTypes", result: "InstanceTypes",
			filters: map[string]string{"processor-info.supported-architecture": "ProcessorInfo.SupportedArchitectures"}}.describe(s, in)
	},
	"DescribeInstanceTypeOfferings": func(s *Sim, in object) object {
		return listing{kind: offerings, result: "InstanceTypeOfferings", only: where("LocationType", cmp.Or(in.str("LocationType"), "region"))}.describe(s, in)
	},
	"DescribeImages": func(s *Sim, in object) object {
		owners := in.strs("Owners")
		for _, owner := range owners {
			if !matches(`\d{12}|self|amazon|aws-marketplace|aws-backup-vault`, owner) {
				panic(refuse("InvalidUserID.Malformed", "Invalid user id: %q", owner))
			}
		}
		return listing{kind: images, ids: "ImageIds", result: "Images", only: func(o object) bool {
			return owners == nil || slices.Contains(owners, o.str("OwnerId")) || slices.Contains(owners, o.str("ImageOwnerAlias"))
		}}.describe(s, in)
	},
}

func (s *Sim) zone(name string) object {
	zone := s.lookup(zones, cmp.Or(name, OldZone))
	if zone == nil {
		panic(refuse("InvalidParameterValue", "Value (%s) for parameter availabilityZone is invalid.", name))
	}
	return zone
}

// Withdraw takes instance types, and the images whose names start with one of
// the words, off offer. Instances that have them go on running.
func (s *Sim) Withdraw(words ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, word := range words {
		s.remove(types, where("InstanceType", word))
		s.remove(offerings, where("InstanceType", word))
		s.remove(images, func(o object) bool { return strings.HasPrefix(o.str("Name"), word) })
	}
}

// Publish adds a build of an image, of the given day such as "2026-01-31", and returns its ID.
func (s *Sim) Publish(like, day string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.lookup(images, like)
	name := old.str("Name") + "." + day
	s.resources[images] = append(s.resources[images], old.with(object{"ImageId": "ami-" + digest(name), "Name": name, "CreationDate": day + "T00:00:00.000Z"}))
	return "ami-" + digest(name)
}

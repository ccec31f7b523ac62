package gcpsim

import (
	"path"
	"slices"
	"strings"
)

// machineTypes gives the letters of the zones that offer each. The c4a types are ARM.
var machineTypes = map[string]string{"e2-micro": "abc", "e2-standard-2": "abc", "e2-standard-4": "abc", "n2-standard-4": "ab", "c4a-standard-2": "ac", "c4a-standard-4": "ac"}

// images has the newest of a family first.
var images = []struct{ project, family, name, architecture, sizeGB string }{
	{"ubuntu-os-cloud", "ubuntu-2404-lts-amd64", "ubuntu-2404-noble-amd64-v20261101", "X86_64", "10"},
	{"ubuntu-os-cloud", "ubuntu-2404-lts-arm64", "ubuntu-2404-noble-arm64-v20261101", "ARM64", "10"},
	{"ubuntu-os-cloud", "ubuntu-2404-lts-amd64", "ubuntu-2404-noble-amd64-v20261001", "X86_64", "10"},
	{"ubuntu-os-cloud", "ubuntu-2204-lts-arm64", "ubuntu-2204-jammy-arm64-v20260301", "ARM64", "10"},
	{Project, "", "golden", "X86_64", "50"},
}

// catalog returns what Google itself offers at a path, or nil.
func (c *Cloud) catalog(at string) Object {
	withdrawn := func(name string) bool { return slices.Contains(c.conditions.Withdrawn, name) }
	var zones []any
	for _, letter := range "abc" {
		zone := inProject + "zones/" + Region + "-" + string(letter)
		zones = append(zones, linkBase+zone)
		if name := path.Base(at); at == zone+"/machineTypes/"+name && strings.ContainsRune(machineTypes[name], letter) && !withdrawn(name) {
			found := Object{"name": name, "selfLink": linkBase + at, "architecture": "X86_64"}
			if strings.HasPrefix(name, "c4a-") {
				found["architecture"] = "ARM64"
			}
			return found
		}
	}
	if at == inProject+"regions/"+Region {
		return Object{"name": Region, "status": "UP", "zones": zones}
	}
	for _, image := range images {
		dir := "projects/" + image.project + "/global/images/"
		if (at == dir+image.name || at == dir+"family/"+image.family) && !withdrawn(image.name) && !withdrawn(image.family) {
			return Object{"name": image.name, "selfLink": linkBase + dir + image.name, "architecture": image.architecture, "diskSizeGb": image.sizeGB, "status": "READY"}
		}
	}
	return nil
}

package azuresim

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type size struct {
	name, architecture string
	// generations are those of the images that it boots.
	generations          string
	premium, accelerated bool
	// closed are the zones in which the subscription may not have it.
	closed []string
}

var (
	sizes = []size{
		{"Standard_D2s_v5", "x64", "V1,V2", true, true, nil},
		{"Standard_D4s_v5", "x64", "V1,V2", true, true, []string{"2"}},
		{"Standard_D2ps_v5", "Arm64", "V2", true, true, nil},
		{"Standard_D4ps_v5", "Arm64", "V2", true, true, nil},
		{"Standard_B2ats_v2", "x64", "V1,V2", true, true, nil},
		{"Standard_A2_v2", "x64", "V1", false, false, nil},
	}
	zonesOf = map[string][]string{Location: {"2", "3", "1"}, PlainLocation: {}}

	// images maps an image to its architecture.
	images = map[string]string{
		"canonical:ubuntu-24_04-lts:server":                      "x64",
		"canonical:ubuntu-24_04-lts:server-gen1":                 "x64",
		"canonical:ubuntu-24_04-lts:server-arm64":                "Arm64",
		"canonical:0001-com-ubuntu-server-jammy:22_04-lts-arm64": "Arm64",
		imageWithPlan: "x64",
	}
	// The newest is neither the last, nor the last in the order of the alphabet.
	versions = []string{"24.9.202609010", "24.10.202610010", "24.4.202604010"}
)

const imageWithPlan = "resf:rockylinux-x86_64:9-base"

func generationOf(sku string) string {
	if strings.HasSuffix(sku, "-gen1") {
		return "V1"
	}
	return "V2"
}

func capital(b bool) string { return map[bool]string{true: "True", false: "False"}[b] }

func (c *Cloud) sizesIn(filter string) []Object {
	location := strings.TrimSuffix(strings.TrimPrefix(filter, "location eq '"), "'")
	if zonesOf[location] == nil {
		return []Object{}
	}
	offers := []Object{{"resourceType": "disks", "name": "Premium_LRS", "locations": []string{location}}}
	for _, s := range sizes {
		restrictions := []Object{}
		if s.closed != nil {
			restrictions = append(restrictions, Object{"type": "Zone", "reasonCode": "NotAvailableForSubscription", "restrictionInfo": Object{"zones": s.closed}})
		}
		if !slices.Contains(c.conditions.Withdrawn, s.name) {
			offers = append(offers, Object{
				"resourceType": "virtualMachines", "name": s.name, "restrictions": restrictions,
				"locationInfo": []Object{{"location": location, "zones": zonesOf[location]}},
				"capabilities": []Object{
					{"name": "CpuArchitectureType", "value": s.architecture}, {"name": "PremiumIO", "value": capital(s.premium)},
					{"name": "AcceleratedNetworkingEnabled", "value": capital(s.accelerated)}, {"name": "HyperVGenerations", "value": s.generations},
				},
			})
		}
	}
	return offers
}

// architectureOf is empty for an image that is not on offer.
func (c *Cloud) architectureOf(publisher, offer, sku string) string {
	if slices.Contains(c.conditions.Withdrawn, offer) {
		return ""
	}
	return images[strings.ToLower(publisher+":"+offer+":"+sku)]
}

// imageVersions answers for …/publishers/P/artifacttypes/vmimage/offers/O/skus/S/versions, and for one of those.
func (c *Cloud) imageVersions(at string) (any, *refusal) {
	_, at, _ = strings.Cut(at, "/publishers/")
	parts := strings.Split(at, "/")
	if len(parts) < 8 || c.architectureOf(parts[0], parts[4], parts[6]) == "" || len(parts) > 8 && !slices.Contains(versions, parts[8]) {
		return nil, refuse(http.StatusNotFound, "NotFound", "Artifact: VMImage was not found.")
	}
	if len(parts) == 8 {
		var list []Object
		for _, version := range versions {
			list = append(list, Object{"name": version, "location": Location})
		}
		return list, nil
	}
	properties := Object{"architecture": c.architectureOf(parts[0], parts[4], parts[6]), "hyperVGeneration": generationOf(parts[6])}
	if strings.HasPrefix(imageWithPlan, parts[0]+":") {
		properties["plan"] = Object{"publisher": parts[0], "product": parts[4], "name": parts[6]}
	}
	return Object{"name": parts[8], "location": Location, "properties": properties}, nil
}

func zonesIn(r *resource) (zones []string) {
	list, _ := r.body["zones"].([]any)
	for _, zone := range list {
		zones = append(zones, fmt.Sprint(zone))
	}
	return zones
}

func checkZones(r *resource) *refusal {
	for _, zone := range zonesIn(r) {
		if !slices.Contains(zonesOf[text(r.body, "location")], zone) {
			return invalid("InvalidAvailabilityZone", "The zone '%s' for resource %s is not supported.", zone, r.id)
		}
	}
	return nil
}

func admitMachine(c *Cloud, r, was *resource) *refusal {
	for _, err := range []*refusal{checkZones(r), c.checkIdentities(r.body), c.requireSoleUse(r, networkInterfaces)} {
		if err != nil {
			return err
		}
	}
	if was == nil {
		if err := c.checkNewMachine(r); err != nil {
			return err
		}
	}
	// Azure never shows the user data again.
	delete(member(r.body, "properties/osProfile"), "customData")
	if disk := member(r.body, "properties/storageProfile/osDisk"); text(disk, "managedDisk/id") == "" {
		id := disks.dir(groupOf(r.id)) + "/" + text(disk, "name")
		made := &resource{kind: disks, id: id, made: r.made, state: "Succeeded", body: clone(Object{
			"location": r.body["location"], "tags": r.body["tags"], "properties": Object{"osType": "Linux", "diskSizeGB": disk["diskSizeGB"]},
		})}
		c.touch(made)
		c.resources[strings.ToLower(id)], member(disk, "managedDisk")["id"], r.refers = made, id, append(r.refers, id)
	}
	return nil
}

func (c *Cloud) checkNewMachine(r *resource) *refusal {
	properties, machines := r.properties(), 0
	for _, other := range c.resources {
		if other.kind == virtualMachines {
			machines++
		}
	}
	name, image := text(properties, "hardwareProfile/vmSize"), member(properties, "storageProfile/imageReference")
	i := slices.IndexFunc(sizes, func(s size) bool { return s.name == name })
	if i < 0 || slices.Contains(c.conditions.Withdrawn, name) || slices.ContainsFunc(zonesIn(r), func(zone string) bool { return slices.Contains(sizes[i].closed, zone) }) {
		return refuse(http.StatusConflict, "SkuNotAvailable", "The requested VM size %s is currently not available.", name)
	}
	cards := entries(properties, "networkProfile/networkInterfaces")
	data, err := base64.StdEncoding.DecodeString(text(properties, "osProfile/customData"))
	r.userData = string(data)
	switch offered := c.architectureOf(text(image, "publisher"), text(image, "offer"), text(image, "sku")); {
	case image["id"] == nil && (offered != sizes[i].architecture || !slices.Contains(versions, text(image, "version"))):
		return refuse(http.StatusNotFound, "PlatformImageNotFound", "The platform image is not available for the size %s.", name)
	case image["id"] == nil && !strings.Contains(sizes[i].generations, generationOf(text(image, "sku"))):
		return invalid("BadRequest", "The selected VM size '%s' cannot boot the image's Hypervisor Generation.", name)
	case strings.HasPrefix(imageWithPlan, text(image, "publisher")+":") != (r.body["plan"] != nil):
		return invalid("VMMarketplaceInvalidInput", "A plan is needed exactly for an image that has one.")
	case err != nil || len(data) > 65535:
		return invalid("InvalidParameter", "Custom data in OSProfile must be in Base64 encoding and at most 87380 characters.")
	case len(entries(properties, "osProfile/linuxConfiguration/ssh/publicKeys")) == 0:
		return invalid("InvalidParameter", "Authentication using either SSH or by user name and password must be enabled.")
	case strings.HasPrefix(text(properties, "storageProfile/osDisk/managedDisk/storageAccountType"), "Premium") && !sizes[i].premium:
		return refuse(http.StatusConflict, "OperationNotAllowed", "Premium storage is not supported for the size %s.", name)
	case len(cards) == 0 || At(c.find(text(cards[0], "id")).body, "properties/enableAcceleratedNetworking") == true && !sizes[i].accelerated:
		return invalid("VMSizeIsNotPermittedToEnableAcceleratedNetworking", "The size %s cannot have this network interface.", name)
	case c.conditions.MaxMachines > 0 && machines >= c.conditions.MaxMachines:
		return refuse(http.StatusConflict, "OperationNotAllowed", "Operation could not be completed as it results in %s.", QuotaMessage)
	}
	return nil
}

func (c *Cloud) act(r call, id, action string) (int, any, *refusal) {
	if machine := c.find(id); machine != nil {
		c.finish(machine.busy)
	}
	machine := c.find(id)
	power, known := map[string]string{"start": "running", "powerOff": "stopped", "deallocate": "deallocated", "reapply": ""}[action]
	if machine == nil || !known {
		return 0, nil, refuse(http.StatusNotFound, "ResourceNotFound", "The resource %s/%s was not found.", id, action)
	}
	c.begin(r, machine, "Updating", func() {
		if power != "" {
			machine.power = power
		}
	})
	return http.StatusAccepted, nil, nil
}

// Fail leaves a resource as an operation that has failed does.
func (c *Cloud) Fail(id string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.find(id)
	if r == nil {
		return fmt.Errorf("there is no %s", id)
	}
	r.state = "Failed"
	return nil
}

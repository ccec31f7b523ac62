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
	x64, arm64                = "x64", "Arm64"
	premiumDisk, standardDisk = "Premium_LRS", "StandardSSD_LRS"
)

// catalog makes choices, and asks Azure only for what is not pinned yet.
type catalog struct {
	site
	pins sdk.Pins
	// offers is the region's list of sizes, once it has been read.
	offers []offer
}

type offer struct {
	Type         string            `json:"resourceType"`
	Name         string            `json:"name"`
	Zones        []string          `json:"zones" select:"locationInfo/zones"`
	Capabilities map[string]string `json:"capabilities" key:"name" value:"value"`
	Restrictions []struct {
		Type  string   `json:"type"`
		Zones []string `json:"zones" select:"restrictionInfo/zones"`
	} `json:"restrictions"`
}

// size is what is pinned of a type of machine.
type size struct {
	Name         string `json:"name"`
	Architecture string `json:"architecture"`
	// Generations are those of the images that it boots, such as "V1,V2", if Azure says.
	Generations string   `json:"generations,omitempty"`
	Premium     bool     `json:"premium,omitempty"`
	Accelerated bool     `json:"accelerated,omitempty"`
	Zones       []string `json:"zones,omitempty"`
}

func (c *catalog) readOffers() (err error) {
	if c.offers != nil {
		return nil
	}
	c.offers, err = all[offer](skus.url(skus.under(c.subscription()), "$filter", "location eq '"+c.Location+"'")) // validate admits no quote
	if c.offers = slices.DeleteFunc(c.offers, func(o offer) bool { return o.Type != "virtualMachines" }); err == nil && len(c.offers) == 0 {
		return sdk.Fatal("check cloud.subscription and cloud.location; `az account list-locations` shows the regions", "the subscription %s has no machines on offer in %s", c.Subscription, c.Location)
	}
	return err
}

// zones are all those of the region, which may have none.
func (c *catalog) zones() ([]string, error) {
	return sdk.ChooseJSON(c.pins, "zones", func() (zones []string, err error) {
		err = c.readOffers()
		for _, o := range c.offers {
			zones = append(zones, o.Zones...)
		}
		return slices.Compact(slices.Sorted(slices.Values(zones))), err
	})
}

func (c *catalog) typeHelp(name string) string {
	return "change type or zones; `az vm list-skus --all --location " + c.Location + " --size " + name + "` shows where it is offered"
}

func (c *catalog) findSize(name string) (size, error) {
	if err := c.readOffers(); err != nil {
		return size{}, err
	}
	i := slices.IndexFunc(c.offers, func(o offer) bool { return strings.EqualFold(o.Name, name) })
	if i < 0 {
		return size{}, sdk.Fatal(c.typeHelp(name), "%s does not offer the type %s", c.Location, name)
	}
	o := c.offers[i]
	found := size{
		Name: o.Name, Architecture: cmp.Or(o.Capabilities["CpuArchitectureType"], x64), Zones: slices.Sorted(slices.Values(o.Zones)),
		Premium: o.Capabilities["PremiumIO"] == "True", Accelerated: o.Capabilities["AcceleratedNetworkingEnabled"] == "True",
		Generations: o.Capabilities["HyperVGenerations"],
	}
	for _, restriction := range o.Restrictions {
		if restriction.Type == "Location" {
			return size{}, sdk.Fatal(c.typeHelp(name), "the type %s is closed to this subscription in %s", name, c.Location)
		}
		found.Zones = slices.DeleteFunc(found.Zones, func(zone string) bool { return slices.Contains(restriction.Zones, zone) })
	}
	return found, nil
}

// size has the wanted zones, if there are any.
func (c *catalog) size(name string, zones []string) (size, error) {
	key := "type/" + strings.ToLower(name)
	found, err := sdk.ChooseJSON(c.pins, key, func() (size, error) { return c.findSize(name) })
	for _, zone := range zones {
		if err != nil || zone == "" || slices.Contains(found.Zones, zone) {
			continue
		}
		// The zone may have got the type since that was pinned.
		_, err = c.pins.Choose(key+"/"+zone, func() (string, error) {
			now, err := c.findSize(name)
			if err == nil && !slices.Contains(now.Zones, zone) {
				err = sdk.Fatal(c.typeHelp(name), "%s has no zone %s in which this subscription is offered the type %s", c.Location, zone, name)
			}
			return "offered", err
		})
	}
	if len(zones) > 0 {
		found.Zones = zones
	} else if len(found.Zones) == 0 {
		found.Zones = []string{""}
	}
	return found, err
}

// choice is all that is chosen for a pool.
type choice struct {
	settings abi.Settings
	size     size
	plan     *plan
	diskType string
}

func (c *catalog) choose(pool abi.Pool) (chosen choice, err error) {
	// Disks are billed by the next power of two.
	class, defaultType, defaultGB := "node", "Standard_D2s_v5", "64"
	if pool.Role == abi.RoleBastion {
		class, defaultType, defaultGB = "bastion", "Standard_B2ats_v2", "32"
	}
	s := pool.Settings
	if s.Type == "" {
		s.Type = c.pins.Keep("default_type/"+class, defaultType)
	}
	if chosen.size, err = c.size(s.Type, pool.Zones); err != nil {
		return chosen, err
	}
	s.Type = chosen.size.Name
	if s.Image, chosen.plan, err = c.image(s.Image, chosen.size); err != nil {
		return chosen, err
	}
	if s.DiskGB == 0 {
		s.DiskGB, err = strconv.Atoi(c.pins.Keep("default_disk_gb/"+class, defaultGB))
	}
	switch chosen.diskType = poolConfigOf(pool).DiskType; {
	case chosen.diskType == "" && chosen.size.Premium:
		chosen.diskType = premiumDisk
	case chosen.diskType == "":
		chosen.diskType = standardDisk
	case strings.HasPrefix(chosen.diskType, "Premium") && !chosen.size.Premium:
		err = sdk.Fatal(`change cloud.disk_type, or choose a type with an "s" in its name`, "the type %s takes no premium disks", s.Type)
	}
	chosen.settings = s
	return chosen, err
}

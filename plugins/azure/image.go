package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// plan is the terms of an image of the Marketplace, which a machine must repeat.
type plan struct {
	Name      string `json:"name"`
	Product   string `json:"product"`
	Publisher string `json:"publisher"`
}

type imageFacts struct {
	Architecture string `json:"architecture"`
	Generation   string `json:"hyperVGeneration,omitempty"`
	Plan         *plan  `json:"plan,omitempty"`
}

const imageHelp = "`az vm image list --all --publisher NAME` shows what there is"

// imageReference takes a resource ID, or PUBLISHER:OFFER:SKU:VERSION.
func imageReference(image string) object {
	urn := strings.Split(image, ":")
	if len(urn) != 4 {
		return object{"id": image}
	}
	return object{"publisher": urn[0], "offer": urn[1], "sku": urn[2], "version": urn[3]}
}

func (c *catalog) versionsOf(urn []string) string {
	return c.subscription() + "/providers/Microsoft.Compute/locations/" + c.Location +
		"/publishers/" + urn[0] + "/artifacttypes/vmimage/offers/" + urn[1] + "/skus/" + urn[2] + "/versions"
}

func compareVersions(a, b head) int {
	return slices.CompareFunc(strings.Split(a.Name, "."), strings.Split(b.Name, "."), func(a, b string) int {
		x, _ := strconv.ParseInt(a, 10, 64) // a version is three numbers
		y, _ := strconv.ParseInt(b, 10, 64)
		return cmp.Compare(x, y)
	})
}

// defaultImage is the Ubuntu that a type can boot.
func defaultImage(on size) string {
	const server = "Canonical:ubuntu-24_04-lts:server"
	switch {
	case on.Architecture == arm64:
		return server + "-arm64"
	case on.Generations == "V1":
		return server + "-gen1"
	}
	return server
}

// image resolves a name to one version. The ID of an image of the user's own is taken as it is.
func (c *catalog) image(name string, on size) (image string, terms *plan, err error) {
	if strings.HasPrefix(name, "/") {
		return name, nil, nil
	}
	name = cmp.Or(strings.TrimSuffix(name, ":latest"), defaultImage(on))
	if image = name; strings.Count(name, ":") == 2 {
		image, err = c.pins.Choose(abi.ImagePinPrefix+name, func() (string, error) {
			versions, err := fetch[[]head](virtualMachines.url(c.versionsOf(strings.Split(name, ":"))))
			if versions == nil || len(*versions) == 0 {
				return "", cmp.Or(err, sdk.Fatal(imageHelp, "%s has no image %s", c.Location, name))
			}
			return name + ":" + slices.MaxFunc(*versions, compareVersions).Name, nil
		})
		if err != nil {
			return "", nil, err
		}
	}
	facts, err := sdk.ChooseJSON(c.pins, "image_facts/"+image, func() (imageFacts, error) {
		urn := strings.Split(image, ":")
		found, err := fetch[resource[imageFacts]](virtualMachines.url(c.versionsOf(urn) + "/" + urn[3]))
		if found == nil {
			return imageFacts{}, cmp.Or(err, sdk.Fatal(imageHelp, "%s has no image %s", c.Location, image))
		}
		return found.Properties, nil
	})
	switch built := cmp.Or(facts.Architecture, x64); {
	case err != nil:
	case built != on.Architecture:
		err = sdk.Fatal("change image or type", "the image %s is for %s, and the type is %s", name, built, on.Architecture)
	case on.Generations != "" && !strings.Contains(on.Generations, facts.Generation):
		err = sdk.Fatal("change image or type", "the image %s is of generation %s, and the type %s boots only %s", name, facts.Generation, on.Name, on.Generations)
	}
	return image, facts.Plan, err
}

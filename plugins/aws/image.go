package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/slipway/sdk"
)

const (
	canonicalOwner = "099720109477"
	debianOwner    = "136693071363"
	defaultImage   = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-*-server-*"
)

// image is what matters of an AMI.
type image struct {
	Arch   string `json:"arch"`
	Device string `json:"device"`
	GB     int    `json:"gb"`
	User   string `json:"user"`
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
		pin, err := sdk.ChooseJSON(c.Pins, "default-image", always(defaultImage))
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
	return sdk.ChooseJSON(c.Pins, "ami/"+id, func() (image, error) {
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

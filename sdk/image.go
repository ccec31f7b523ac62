package sdk

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
)

// Image is a container image whose tag goes with the minor version of Kubernetes.
type Image struct {
	Repository string
	// Tags are for Kubernetes 1.FirstMinor and each minor after it. Any other minor gets
	// the nearest, so a single tag serves all.
	FirstMinor int
	Tags       []string
}

// Pin is for a model: the cluster keeps the image until its minor version changes.
func (i Image) Pin(cluster abi.Cluster, pins Pins) {
	key, image := i.choice(cluster)
	pins.Keep(key, image)
}

// For returns the cluster's image, with its tag.
func (i Image) For(cluster abi.Cluster) string {
	key, image := i.choice(cluster)
	return cmp.Or(cluster.Pins[key], image)
}

func (i Image) choice(cluster abi.Cluster) (key, image string) {
	text, _, _ := strings.Cut(strings.TrimPrefix(cluster.Kubernetes, "1."), ".")
	minor, _ := strconv.Atoi(text) // the host has checked it
	name := i.Repository[strings.LastIndexByte(i.Repository, '/')+1:]
	return name + "/1." + text, i.Repository + ":" + i.Tags[min(max(minor-i.FirstMinor, 0), len(i.Tags)-1)]
}

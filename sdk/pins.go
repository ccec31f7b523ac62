package sdk

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
)

// Pins makes each choice once in a cluster's life. So a plan asks for none of them
// again, and neither a new release nor what the cloud retires changes anything.
type Pins struct {
	// Earlier is [abi.Cluster.Pins], and New is for [abi.ModelResponse.Pins].
	Earlier, New map[string]string
}

// PinsOf starts from a cluster's earlier choices.
func PinsOf(cluster abi.Cluster) Pins { return Pins{Earlier: cluster.Pins, New: map[string]string{}} }

// Choose returns what is pinned under key, and calls choose only if nothing is.
func (p Pins) Choose(key string, choose func() (string, error)) (string, error) {
	if value := cmp.Or(p.Earlier[key], p.New[key]); value != "" {
		return value, nil
	}
	value, err := choose()
	if err == nil {
		p.New[key] = value
	}
	return value, err
}

// Keep is Choose for a default that needs no look-up.
func (p Pins) Keep(key, value string) string {
	value, _ = p.Choose(key, func() (string, error) { return value, nil })
	return value
}

// Image is a container image whose tag goes with the minor version of Kubernetes.
type Image struct {
	Repository string
	// Tags are for Kubernetes 1.First and each minor after it. Any other minor gets
	// the nearest, so a single tag serves all.
	First int
	Tags  []string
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
	return name + "/1." + text, i.Repository + ":" + i.Tags[min(max(minor-i.First, 0), len(i.Tags)-1)]
}

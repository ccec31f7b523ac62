// Package kit holds what several built-in plugins share, and that is too particular
// to them to be a promise of package sdk. Like them, it imports only sdk and abi.
package kit

import (
	"encoding/json"
	"fmt"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// Config reads the [cloud] table, or a pool's. The host has checked its types against the manifest.
func Config[T any](table abi.Values) T {
	config, _ := sdk.Decode[T](table)
	return config
}

// JSON encodes a plugin's own types and plain data, which cannot fail.
func JSON(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("encoding a %T: %v", value, err))
	}
	return data
}

// Manifests encodes Kubernetes objects as [JSON] does.
func Manifests(objects ...map[string]any) (manifests []json.RawMessage) {
	for _, object := range objects {
		manifests = append(manifests, JSON(object))
	}
	return manifests
}

// Token reads the token of a pending write, which [JSON] has made. A write that has
// only just begun has an empty one, which gives the zero T.
func Token[T any](text string) (token T) {
	_ = json.Unmarshal([]byte(text), &token) // only the empty text fails
	return token
}

// Gone is the error for a resource that has vanished in the middle of a write.
func Gone(kind, id string) error {
	return sdk.Fatal("run the command again", "the %s with the ID %s is gone", kind, id)
}

// VolumeLabels are those for a storage driver to put on volumes, which answer to no task.
func VolumeLabels(cluster abi.Cluster) map[string]string {
	labels := sdk.Labels(cluster, "")
	delete(labels, sdk.LabelTask)
	return labels
}

package main

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk/csi"
)

// chartVersion goes with the minor version of Kubernetes, as the CCM's image does.
func chartVersion(cluster abi.Cluster) string {
	versions := []string{"2.33.1", "2.34.3", "2.35.0", "2.36.0"}
	text, _, _ := strings.Cut(strings.TrimPrefix(cluster.Kubernetes, "1."), ".")
	minor, _ := strconv.Atoi(text) // the host has checked it
	return versions[min(max(minor-ccmImage.FirstMinor, 0), len(versions)-1)]
}

// addons offers Cinder's CSI driver. The chart's own classes make a volume before
// its pod has a zone, so it is given another.
func addons(req abi.AddonsRequest) (abi.AddonsResponse, error) {
	if !req.Cluster.CSI {
		return abi.AddonsResponse{}, nil
	}
	const namespace, name = "kube-system", "openstack-cinder-csi"
	settings := loginSection()
	class := csi.DefaultClass("cinder", "cinder.csi.openstack.org")
	if zone := configOf(req.Cluster).VolumeZone; zone != "" {
		class["parameters"] = object{"availability": zone}
		settings = slices.Concat(settings, section("BlockStorage", "ignore-volume-az", "true"))
	}
	// The chart takes it as YAML. Some readers take a document in braces for strict JSON.
	var classText string
	for _, key := range slices.Sorted(maps.Keys(class)) {
		classText += key + ": " + string(kit.JSON(class[key])) + "\n"
	}
	values, err := json.Marshal(object{
		// The driver writes this on each volume, by which destroy knows it.
		"clusterID":         fullName(req.Cluster),
		"secret":            object{"enabled": true, "create": false, "hostMount": false, "name": name, "filename": configFile},
		"storageClass":      object{"enabled": false, "custom": classText},
		"priorityClassName": "system-node-critical",
		"csi": object{"plugin": object{"controllerPlugin": object{
			"tolerations": []object{{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"}},
		}}},
	})
	return abi.AddonsResponse{
		Secrets: []abi.Secret{{Namespace: namespace, Name: name, Data: map[string]abi.Text{configFile: settings}}},
		Charts: []abi.Chart{{
			Name: name, Namespace: namespace, Chart: name, Repo: "https://kubernetes.github.io/cloud-provider-openstack", Version: chartVersion(req.Cluster), Values: values,
		}},
	}, err
}

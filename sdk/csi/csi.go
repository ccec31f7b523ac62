// Package csi makes the Kubernetes objects of a storage driver that has no Helm
// chart. Such drivers differ only in their own container: the sidecars, their
// rights and the kubelet's folders are the same for all.
package csi

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
)

// Namespace is where the driver runs, and where its Secret belongs.
const Namespace = "kube-system"

// Socket is where the driver's containers must listen.
const Socket = "unix://" + socketPath

const (
	socketDir  = "/csi"
	socketPath = socketDir + "/csi.sock"
	kubeletDir = "/var/lib/kubelet"
)

// Object is a Kubernetes object, or a part of one.
type Object = map[string]any

// Driver describes a storage driver.
type Driver struct {
	// Cluster has the images that [Pin] chose.
	Cluster abi.Cluster
	// Name is the driver's own, such as "disk.csi.example.com".
	Name string
	// Prefix starts the name of each object that is not named after the driver.
	Prefix string
	// Attaches says that a volume is attached to a machine before it is mounted,
	// and Grows that the driver can enlarge one.
	Attaches, Grows bool
	// Controller runs once. Node runs on every node, privileged, on the node's
	// network, and with its /dev and the kubelet's folder.
	Controller, Node Pod
	// ProvisionerArgs are more flags for csi-provisioner.
	ProvisionerArgs []string
	// Class names the default StorageClass, which has Parameters. If it is empty there is none.
	Class      string
	Parameters map[string]string
}

// Pod is the driver's own part of a pod.
type Pod struct {
	Image string
	// Args go to the image's entry point. Kubernetes expands "$(VARIABLE)" in them.
	Args []string
	// Env and SecretEnv are its variables.
	Env       map[string]string
	SecretEnv map[string]SecretKey
	// NodeNameEnv, if set, is a variable that holds the name of the pod's node.
	NodeNameEnv string
	// HostPaths are folders of the node, which it sees under the same path.
	HostPaths []string
	// Secrets maps a folder to the Secret whose keys are the files in it.
	Secrets map[string]string
	// Init, if set, is a command that first runs in the same image, with the same folders.
	Init []string
	// Spec is laid over the members of the pod's spec, such as nodeSelector.
	Spec Object
}

// SecretKey names a value of a Secret in [Namespace].
type SecretKey struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// Manifests returns the objects for [abi.AddonsResponse].
func (d Driver) Manifests() (manifests []json.RawMessage, err error) {
	objects := append(d.rights(), d.controller(), d.node(),
		object("storage.k8s.io/v1", "CSIDriver", d.Name, Object{"spec": Object{"attachRequired": d.Attaches}}))
	if d.Class != "" {
		class := DefaultClass(d.Class, d.Name)
		class["parameters"], class["allowVolumeExpansion"] = d.Parameters, d.Grows
		objects = append(objects, class)
	}
	for _, o := range objects {
		text, err := json.Marshal(o)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, text)
	}
	return manifests, nil
}

// DefaultClass returns a cluster's default StorageClass, with no parameters, for a driver whose
// chart makes none. A volume is made once its pod has a node, can grow, and is deleted with its claim.
func DefaultClass(name, driver string) Object {
	return object("storage.k8s.io/v1", "StorageClass", name, Object{
		"metadata":    Object{"name": name, "annotations": Object{"storageclass.kubernetes.io/is-default-class": "true"}},
		"provisioner": driver, "allowVolumeExpansion": true, "reclaimPolicy": "Delete", "volumeBindingMode": "WaitForFirstConsumer",
	})
}

func object(version, kind, name string, members Object) Object {
	metadata := Object{"name": name}
	if slices.Contains([]string{"ServiceAccount", "Role", "RoleBinding", "Deployment", "DaemonSet"}, kind) {
		metadata["namespace"] = Namespace
	}
	o := Object{"apiVersion": version, "kind": kind, "metadata": metadata}
	maps.Copy(o, members)
	return o
}

package csi

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const provisioner, attacher, resizer, registrar = "csi-provisioner", "csi-attacher", "csi-resizer", "csi-node-driver-registrar"

var sidecarTags = map[string]string{
	// In v6.0.0 and v6.1.0, a creation that is tried again may make the volume in another zone than its pod's.
	provisioner: "v6.3.0", attacher: "v4.10.0", resizer: "v2.0.0", registrar: "v2.15.0",
}

func sidecarImage(name string) sdk.Image {
	return sdk.Image{Repository: "registry.k8s.io/sig-storage/" + name, Tags: []string{sidecarTags[name]}}
}

// Pin is for a model: the cluster keeps its sidecars' images until its minor version changes.
func Pin(cluster abi.Cluster, pins sdk.Pins) {
	for name := range sidecarTags {
		sidecarImage(name).Pin(cluster, pins)
	}
}

func (d Driver) sidecar(name string, args ...string) Object {
	return Object{
		"name": name, "image": sidecarImage(name).For(d.Cluster),
		"args": append([]string{"--csi-address=" + socketPath}, args...), "volumeMounts": []Object{mount("socket", socketDir)},
	}
}

func mount(volume, path string) Object { return Object{"name": volume, "mountPath": path} }

func hostPath(volume, path string) Object {
	return Object{"name": volume, "hostPath": Object{"path": path, "type": "DirectoryOrCreate"}}
}

func (d Driver) controller() Object {
	const elect, patience = "--leader-election", "--timeout=2m"
	const noSnapshots = "--snapshot-orphan-sweep-interval=0" // it has no rights on them
	sidecars := []Object{d.sidecar(provisioner, append([]string{elect, patience, noSnapshots}, d.ProvisionerArgs...)...)}
	if d.Attaches {
		// By default it would list the account's volumes every minute.
		sidecars = append(sidecars, d.sidecar(attacher, elect, patience, "--reconcile-sync=30m"))
	}
	if d.Grows {
		sidecars = append(sidecars, d.sidecar(resizer, elect, patience, "--handle-volume-inuse-error=false"))
	}
	driver := Object{"volumeMounts": []Object{mount("socket", socketDir)}}
	return d.Controller.workload("Deployment", d.controllerName(), driver, sidecars, []Object{{"name": "socket", "emptyDir": Object{}}}, Object{
		"serviceAccountName": d.controllerName(), "priorityClassName": "system-cluster-critical",
		"tolerations": []Object{{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"}},
	})
}

func (d Driver) controllerName() string { return d.Prefix + "-controller" }

func (d Driver) node() Object {
	own := kubeletDir + "/plugins/" + d.Name
	helper := d.sidecar(registrar, "--kubelet-registration-path="+own+"/csi.sock")
	helper["volumeMounts"] = []Object{mount("socket", socketDir), mount("registry", "/registration")}
	driver := Object{"securityContext": Object{"privileged": true}, "volumeMounts": []Object{
		mount("socket", socketDir), mount("devices", "/dev"), {"name": "kubelet", "mountPath": kubeletDir, "mountPropagation": "Bidirectional"},
	}}
	volumes := []Object{hostPath("socket", own), hostPath("registry", kubeletDir+"/plugins_registry"), hostPath("kubelet", kubeletDir), hostPath("devices", "/dev")}
	return d.Node.workload("DaemonSet", d.Prefix+"-node", driver, []Object{helper}, volumes, Object{
		"automountServiceAccountToken": false, "hostNetwork": true, "priorityClassName": "system-node-critical",
		"tolerations": []Object{{"operator": "Exists"}},
	})
}

// workload completes the driver's container and the pod's spec.
func (p Pod) workload(kind, name string, driver Object, sidecars, volumes []Object, spec Object) Object {
	var env, mounts []Object
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		env = append(env, Object{"name": name, "value": p.Env[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(p.SecretEnv)) {
		env = append(env, Object{"name": name, "valueFrom": Object{"secretKeyRef": p.SecretEnv[name]}})
	}
	if p.NodeNameEnv != "" {
		env = append(env, Object{"name": p.NodeNameEnv, "valueFrom": Object{"fieldRef": Object{"fieldPath": "spec.nodeName"}}})
	}
	for i, path := range p.HostPaths {
		volume := fmt.Sprint("host-", i)
		volumes, mounts = append(volumes, hostPath(volume, path)), append(mounts, mount(volume, path))
	}
	for i, path := range slices.Sorted(maps.Keys(p.Secrets)) {
		volume := fmt.Sprint("secret-", i)
		volumes, mounts = append(volumes, Object{"name": volume, "secret": Object{"secretName": p.Secrets[path]}}), append(mounts, mount(volume, path))
	}
	given, _ := driver["volumeMounts"].([]Object)
	maps.Copy(driver, Object{"name": "driver", "image": p.Image, "args": p.Args, "env": env, "volumeMounts": append(given, mounts...)})
	if p.Init != nil {
		spec["initContainers"] = []Object{{"name": "prepare", "image": p.Image, "command": p.Init, "volumeMounts": mounts}}
	}
	spec["containers"], spec["volumes"] = append([]Object{driver}, sidecars...), volumes
	maps.Copy(spec, p.Spec)
	labels := Object{"app": name}
	return object("apps/v1", kind, name, Object{"spec": Object{
		"selector": Object{"matchLabels": labels}, "template": Object{"metadata": Object{"labels": labels}, "spec": spec},
	}})
}

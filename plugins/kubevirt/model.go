package main

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
	"github.com/slipway/slipway/sdk/csi"
)

const (
	namespacesPath    = "/api/v1/namespaces/"
	instanceTypesPath = "/apis/instancetype.kubevirt.io/v1beta1/virtualmachineclusterinstancetypes/"

	defaultImage = "docker://quay.io/containerdisks/ubuntu:24.04"
)

// model lists the API servers' Service, a network policy for each role, and what a machine needs.
func model(req abi.ModelRequest) (abi.ModelResponse, error) {
	cluster, cloud, pins := req.Cluster, configOf(req.Cluster), sdk.PinsOf(req.Cluster)
	// Its UID tells this namespace from one of the same name in another cluster.
	namespace, err := lookUp(namespacesPath, cloud.Namespace, "namespace", "create it, or check cloud.namespace and the kubeconfig's context")
	if err != nil {
		return abi.ModelResponse{}, err
	}
	m := abi.ModelResponse{Pins: pins.New, Account: namespace.UID}
	front := serviceFor(cluster, abi.RoleControlPlane, sdk.APIPort, cluster.API.From, cluster.API.LoadBalancer != abi.LoadBalancerInternal)
	m.Tasks = append(m.Tasks, apiService.Task(apiTask(cluster), front))

	bastion := sdk.HasBastion(req.Pools)
	workers := slices.ContainsFunc(req.Pools, func(pool abi.Pool) bool { return pool.Role == abi.RoleWorker && pool.Count > 0 })
	for i, pool := range req.Pools {
		settings, err := settle(pool, pins)
		if err != nil {
			return abi.ModelResponse{}, err
		}
		guard := cluster.Name + "-" + string(pool.Role)
		if !slices.ContainsFunc(m.Tasks, func(t abi.Task) bool { return t.Name == guard }) {
			m.Tasks = append(m.Tasks, networkPolicy.Task(guard, policyFor(cluster, pool.Role, bastion)))
		}
		zones := pool.Zones
		if len(zones) == 0 {
			zones = []string{""}
		}
		for _, zone := range zones {
			own := poolConfigOf(settings)
			vm := virtualMachine.Task("", machineSpec{
				RunStrategy: runAlways, Labels: cluster.Tags, Role: pool.Role, Type: settings.Type, Image: settings.Image, DiskGB: settings.DiskGB,
				Zone: zone, StorageClass: cmp.Or(own.StorageClass, cloud.StorageClass), NodeSelector: own.NodeSelector,
				EvictionStrategy: own.EvictionStrategy, CloudConfig: own.CloudConfig,
				Backend: pool.Role == abi.RoleWorker || pool.Role == abi.RoleControlPlane && !workers,
			})
			// So a VM is never unguarded, and none is made where no Service gets an address.
			vm.After = []abi.Ref{networkPolicy.Ref(guard), apiService.Ref(apiTask(cluster))}
			tasks := []abi.Task{vm}
			if sdk.IsPublic(cluster, pool.Role) {
				door := sshService.Task(sshSuffix, serviceFor(cluster, pool.Role, sdk.SSHPort, cluster.Network.SSHFrom, true))
				door.After = []abi.Ref{apiService.Ref(apiTask(cluster))}
				tasks = append(tasks, door)
			}
			m.Templates = append(m.Templates, abi.Template{Pool: i, Zone: zone, Settings: settings, Tasks: tasks})
		}
	}
	if cluster.CCM != "" {
		ccmImage.Pin(cluster, pins)
	}
	if cluster.CSI {
		csiImage.Pin(cluster, pins)
		csi.Pin(cluster, pins)
	}
	return m, nil
}

// settle fills in a pool's defaults, and checks once that its instance type exists.
func settle(pool abi.Pool, pins sdk.Pins) (abi.Settings, error) {
	s, sort, size, disk := pool.Settings, "node", "2cpu-4gb", "20"
	if pool.Role == abi.RoleBastion {
		sort, size, disk = "bastion", "1cpu-1gb", "10"
	}
	if s.Type == "" {
		s.Type = pins.Keep("default-type/"+sort, size)
	}
	if s.Image == "" {
		s.Image = pins.Keep(abi.ImagePinPrefix+"default", defaultImage)
	}
	if s.DiskGB == 0 {
		s.DiskGB, _ = strconv.Atoi(pins.Keep("default-disk/"+sort, disk)) // it is our own text
	}
	if _, _, plain := sizeOf(s.Type); plain {
		return s, nil
	}
	_, err := pins.Choose("type/"+s.Type, func() (string, error) {
		_, err := lookUp(instanceTypesPath, s.Type, "instance type", "set "+pool.Table()+`.type to one that "kubectl get vmclusterinstancetypes" lists, or to a size such as "4cpu-8gb"`)
		return "exists", err
	})
	return s, err
}

// lookUp reads an object that is in no namespace.
func lookUp(path, name, what, mend string) (meta, error) {
	var found head
	err := api.Select(sdk.Request{Method: "GET", URL: path + url.PathEscape(name)}, abi.FormatJSON, &found)
	if sdk.IsNotFound(err) {
		err = sdk.Fatal(mend, "the infrastructure cluster has no %s %q", what, name)
	}
	return found.Meta, err
}

package main

import (
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// model lists a network, a load balancer for the API servers, and the machines.
func model(req abi.ModelRequest) (abi.ModelResponse, error) {
	cluster := req.Cluster
	cloud, err := sdk.Decode[config](cluster.Cloud)
	if err != nil {
		return abi.ModelResponse{}, err
	}
	nodes, problem := nodeRange(cluster)
	if problem != nil {
		return abi.ModelResponse{}, &abi.Error{Class: abi.ErrorFatal, Message: problem.Message, Mend: problem.Mend}
	}
	wanted := common{Running: true, Tags: cluster.Tags}
	onNetwork := sdk.Output[string](network.Ref(cluster.Name), "id")

	response := abi.ModelResponse{Tasks: []abi.Task{
		network.Task(cluster.Name, networkSpec{
			common:   wanted,
			Range:    nodes.String(),
			Internet: cloud.Internet,
			Blocked:  slices.Concat(cluster.Network.Pods, cluster.Network.Services),
		}),
		loadBalancer.Task(loadBalancerName(cluster), loadBalancerSpec{common: wanted, Network: onNetwork}),
	}}
	for i, pool := range req.Pools {
		memory, _ := memoryOf(pool.Settings.Type) // validate has checked it
		zones := pool.Zones
		if len(zones) == 0 {
			zones = defaultZones
		}
		tasks := []abi.Task{machine.Task("", machineSpec{common: wanted, Network: onNetwork, Role: pool.Role, MemoryGB: memory})}
		for _, zone := range zones {
			response.Templates = append(response.Templates, abi.Template{Pool: i, Zone: zone, Settings: pool.Settings, Tasks: tasks})
		}
	}
	return response, nil
}

func loadBalancerName(cluster abi.Cluster) string { return cluster.Name + "-api" }

// withID makes a name that a namesake's resource does not have.
func withID(cluster abi.Cluster, name string) string { return name + "-" + cluster.ID }

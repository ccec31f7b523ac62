package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
	"github.com/slipway/slipway/sdk/csi"
)

const (
	// tcpCheck is the health check that Anexia's CCM sets too.
	tcpCheck = `"adv_check": "tcp-check"`
)

// model lists the VMs, and the parts of the user's load balancer that lead to the API servers.
func model(req abi.ModelRequest) (abi.ModelResponse, error) {
	cluster, cloud, tags := req.Cluster, configOf(req.Cluster), tagsFor(req.Cluster)
	c := catalog{cluster, sdk.PinsOf(cluster)}
	resp := abi.ModelResponse{Pins: c.New}
	place, err := c.place()
	if err != nil {
		return resp, err
	}
	name, balanced := cluster.Name+apiSuffix, cluster.API.LoadBalancer != abi.LoadBalancerNone
	spec := func(s settings) partSpec { return partSpec{Tags: tags, Deployed: true, settings: s} }
	pool := sdk.Output[string](backend.Ref(name), "id")
	if balanced {
		address, err := c.apiAddress()
		if err != nil {
			return resp, err
		}
		resp.Tasks = []abi.Task{
			backend.Task(name, spec(settings{LoadBalancer: cloud.LoadBalancer, Mode: "tcp", HealthCheck: tcpCheck})),
			frontend.Task(name, spec(settings{LoadBalancer: cloud.LoadBalancer, Mode: "tcp", DefaultBackend: pool})),
			bind.Task(name, spec(settings{Frontend: sdk.Output[string](frontend.Ref(name), "id"), Address: address, Port: cloud.apiPort(), SSL: new(false)})),
		}
	}
	for i, p := range req.Pools {
		chosen, err := c.settings(p, place.Location)
		if err != nil {
			return resp, err
		}
		classes := kit.Config[poolConfig](chosen.Cloud)
		tasks := []abi.Task{vm.Task("", vmSpec{
			Tags: tags, place: place, poolConfig: classes, Type: chosen.Type, Image: chosen.Image, DiskGB: chosen.DiskGB,
		})}
		if balanced && p.Role == abi.RoleControlPlane {
			tasks = append(tasks, backendServer.Task(apiSuffix, spec(settings{
				Backend: pool, IP: sdk.Output[string](vm.Own(""), "address"), Port: sdk.APIPort, Check: "enabled",
			})))
		}
		resp.Templates = append(resp.Templates, abi.Template{Pool: i, Settings: chosen, Tasks: tasks})
	}
	if cluster.CCM != "" {
		ccmImage.Pin(cluster, c.Pins)
	}
	if cluster.CSI {
		csiImage.Pin(cluster, c.Pins)
		csi.Pin(cluster, c.Pins)
	}
	return resp, nil
}

func (c config) apiPort() int {
	if c.APIPort != nil {
		return *c.APIPort
	}
	return sdk.APIPort
}

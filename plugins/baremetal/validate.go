package main

import (
	"fmt"
	"strconv"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

func validate(req abi.ValidateRequest) (problems []abi.Problem) {
	for _, pool := range req.Pools {
		if api := req.Cluster.API; pool.Role == abi.RoleControlPlane && len(pool.Hosts) > 1 && api.Address == "" && api.Name == "" {
			problems = append(problems, abi.Problem{
				Key:     "api.address",
				Message: fmt.Sprintf("%d control planes need one address for the API server, and Slipway makes no load balancer here", len(pool.Hosts)),
				Mend:    "give that of your own load balancer or virtual IP address, which leads to port " + strconv.Itoa(sdk.APIPort) + " of each; or give a free one, and set api.kube_vip = true",
			})
		}
	}
	return problems
}

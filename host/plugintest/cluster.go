package plugintest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
)

func defaultCluster(m abi.Manifest) abi.Cluster {
	cluster := abi.Cluster{
		Name: "demo", ID: "plugintest01", Kubernetes: "1.34.3",
		Cloud: withDefaults(nil, m.Config),
		API:   abi.API{LoadBalancer: abi.LoadBalancerPublic},
		Network: abi.Network{
			Pods:     []string{cmp.Or(m.Defaults.Pods, "10.244.0.0/16")},
			Services: []string{cmp.Or(m.Defaults.Services, "10.96.0.0/16")},
			Domain:   "cluster.local", CNI: cmp.Or(m.Defaults.CNI, "routes"),
		},
	}
	if m.Defaults.Nodes != "" {
		cluster.Network.Nodes = []string{m.Defaults.Nodes}
	}
	return cluster
}

func withDefaults(values abi.Values, keys []abi.ConfigKey) abi.Values {
	all := abi.Values{}
	for _, key := range keys {
		if key.Default != nil {
			all[key.Name] = key.Default
		}
	}
	maps.Copy(all, values)
	return all
}

// validate fills in the defaults of the plugin's keys, and returns the pools if nothing is wrong.
func (h *Host) validate() ([]abi.Pool, error) {
	var problems []error
	require := func(table string, values abi.Values, keys []abi.ConfigKey) {
		for _, key := range keys {
			if key.Required && values[key.Name] == nil {
				problems = append(problems, fmt.Errorf("%s.%s: it is required", table, key.Name))
			}
		}
	}
	h.Cluster.Cloud = withDefaults(h.Cluster.Cloud, h.manifest.Config)
	require("cloud", h.Cluster.Cloud, h.manifest.Config)
	req := abi.ValidateRequest{Cluster: h.Cluster, Pools: slices.Clone(h.Pools)}
	req.Cluster.ID = ""
	for i, pool := range req.Pools {
		req.Pools[i].Settings.Cloud = withDefaults(pool.Settings.Cloud, h.manifest.PoolConfig)
		require(pool.Table()+".cloud", req.Pools[i].Settings.Cloud, h.manifest.PoolConfig)
	}
	var found abi.ValidateResponse
	if len(problems) == 0 {
		problems = append(problems, h.Call(abi.ExportValidate, req, &found))
	}
	for _, p := range found.Problems {
		problems = append(problems, fmt.Errorf("%s: %w", p.Key, &abi.Error{Class: abi.ErrorFatal, Message: p.Message, Mend: p.Mend}))
	}
	return req.Pools, errors.Join(problems...)
}

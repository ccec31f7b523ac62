package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	pathVLANs     = "/vlan/v1/vlan.json"
	pathPrefixes  = "/ipam/v1/prefix.json"
	pathReserve   = "/ipam/v1/address/reserve/ip/count.json"
	pathResources = "/core/v1/resource.json"
	pathBalancers = "/LBaaS/v1/loadbalancer.json"
	pathVolumes   = "/dynamic_volume/v1/volumes.json"
	pathSearch    = "/vsphere/v1/search/by_name.json"
	pathInfo      = "/vsphere/v1/info.json"
	pathVMs       = "/vsphere/v1/provisioning/vm.json"
	pathProgress  = "/vsphere/v1/provisioning/progress.json"
	pathTemplates = "/vsphere/v1/provisioning/templates.json"
	pathDiskTypes = "/vsphere/v1/provisioning/disk_type.json"
	pathCPUTypes  = "/vsphere/v1/provisioning/cpu_performance_type.json"
)

var api = sdk.API{Endpoint: "engine", Explain: explain}

// object is JSON that is only ever sent.
type object = map[string]any

// entry is how lists show a resource, and how one resource refers to another.
type entry struct {
	ID   string `json:"identifier"`
	Name string `json:"name"`
}

func (e entry) key() string { return e.ID }

// outputs are those of every kind.
type outputs struct {
	ID string `json:"id,omitempty"`
	// Address is there also when it is empty, so that a reference to it holds.
	Address string `json:"address"`
}

// below appends segments to a path.
func below(path string, segments ...string) string {
	for _, segment := range segments {
		path += "/" + url.PathEscape(segment)
	}
	return path
}

// get returns nil for what is not there.
func get[T any](path string) (*T, error) {
	var out T
	if err := api.JSON("GET", path, nil, &out); err != nil {
		return nil, sdk.IgnoreNotFound(err)
	}
	return &out, nil
}

func explain(reply sdk.Response, err *abi.Error) {
	var body struct {
		Error struct {
			Message string `json:"message"`
			// Validation is an object, but may be an empty list.
			Validation json.RawMessage `json:"validation"`
		} `json:"error"`
	}
	if json.Unmarshal(reply.Body, &body) == nil && body.Error.Message != "" {
		request, _, _ := strings.Cut(err.Message, ": status ")
		request, _, _ = strings.Cut(request, "?")
		err.Message = fmt.Sprintf("%s (%s: status %d)", body.Error.Message, request, reply.Status)
		var faults map[string]json.RawMessage
		_ = json.Unmarshal(body.Error.Validation, &faults) // the message stands without them
		for _, field := range slices.Sorted(maps.Keys(faults)) {
			err.Message += fmt.Sprintf(", %s: %s", field, faults[field])
		}
	}
	switch reply.Status {
	case 401:
		err.Mend = tokenHelp
	case 403:
		err.Mend = "check the token, and give its account the permission for that in the Anexia Engine"
	case 409:
		// A VLAN that is not quite ready answers so, and so does a tag that another is setting.
		err.Class = abi.ErrorRetry
	case 400, 422:
		err.Mend = "correct that in the cluster file or in the Anexia Engine, and try again"
	}
}

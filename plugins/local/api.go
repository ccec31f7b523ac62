package main

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// The API's paths.
const (
	networks      = "/v1/networks"
	loadBalancers = "/v1/load_balancers"
	machines      = "/v1/machines"
	image         = "/v1/image"
)

const (
	statusImagePending = 202
	statusRangeFull    = 507
)

var api = sdk.API{
	Endpoint: "api",
	Explain: func(reply sdk.Response, err *abi.Error) {
		var failure struct{ Message string }
		if json.Unmarshal(reply.Body, &failure) == nil && failure.Message != "" {
			err.Message = failure.Message
		}
		if reply.Status == statusRangeFull {
			err.Class = abi.ErrorCapacity
		}
	},
}

// resource is the API's one shape for all three kinds.
type resource struct {
	Name     string            `json:"name"`
	Labels   map[string]string `json:"labels"`
	Range    string            `json:"range,omitempty"`
	Internet bool              `json:"internet,omitempty"`
	Blocked  []string          `json:"blocked,omitempty"`
	Network  string            `json:"network,omitempty"`
	Selector map[string]string `json:"selector,omitempty"`
	MemoryGB int               `json:"memory_gb,omitempty"`

	// Only sent.
	Background     bool     `json:"background,omitempty"`
	AuthorizedKeys []string `json:"authorized_keys,omitempty"`
	HostKey        string   `json:"host_key,omitempty"`

	// Only received.
	Running   bool   `json:"running,omitempty"`
	Address   string `json:"address,omitempty"`
	Published string `json:"published,omitempty"`
}

type patch struct {
	SetLabels    map[string]string `json:"set_labels"`
	RemoveLabels []string          `json:"remove_labels,omitempty"`
	Running      bool              `json:"running"`
	Internet     *bool             `json:"internet,omitempty"`
	Blocked      []string          `json:"blocked,omitzero"`
}

// common is the part of a spec that every kind has.
type common struct {
	// Running is false once the resource's process has died.
	Running bool              `json:"running"`
	Tags    map[string]string `json:"tags,omitempty"`
}

func withCommon(fields ...abi.Field) []abi.Field {
	return append(fields,
		abi.Field{Name: "running", Change: abi.ChangeUpdate},
		sdk.SharedSetField("tags"),
	)
}

type outputs struct {
	ID string `json:"id"`
	// Address is on the network, and Published on the host's loopback.
	Address   string `json:"address"`
	Published string `json:"published,omitempty"`
}

type result = sdk.Result[outputs]

func (r resource) outputs() outputs {
	return outputs{ID: r.Name, Address: r.Address, Published: r.Published}
}

func (r resource) common() common {
	tags := maps.Clone(r.Labels)
	maps.DeleteFunc(tags, func(key, _ string) bool { return slices.Contains(ownLabels, key) })
	return common{Running: r.Running, Tags: tags}
}

// observer lists the resources at path that carry the cluster's name.
func observer[S any](path string, spec func(resource) S) func(abi.Cluster, string) (sdk.Page[S, outputs], error) {
	return func(cluster abi.Cluster, cursor string) (page sdk.Page[S, outputs], err error) {
		var reply struct {
			Items []resource
			Next  string
		}
		query := url.Values{"label": {sdk.LabelCluster + "=" + cluster.Name}, "cursor": {cursor}}
		if err := api.JSON("GET", path+"?"+query.Encode(), nil, &reply); err != nil {
			return page, err
		}
		for _, r := range reply.Items {
			if owner, ok := sdk.Classify(cluster, r.Labels); ok {
				page.Items = append(page.Items, sdk.Item[S, outputs]{Owner: owner, ID: r.Name, Spec: spec(r), Outputs: r.outputs()})
			}
		}
		page.Next = reply.Next
		return page, nil
	}
}

func create(path string, r resource) (result, error) { return write("POST", path, r) }

// update brings the tags in line, along with p, and starts what has stopped.
func update[S any](path string, w sdk.Write[S, outputs], p patch) (result, error) {
	labels := sdk.Labels(w.Cluster, w.Name)
	maps.Copy(labels, p.SetLabels)
	p.SetLabels, p.Running = labels, true
	for _, change := range w.Changes {
		for _, entry := range change.Remove {
			var key string
			if err := json.Unmarshal(entry, &key); err != nil {
				return result{}, err
			}
			p.RemoveLabels = append(p.RemoveLabels, key)
		}
	}
	return write("PATCH", path+"/"+url.PathEscape(w.Actual.ID), p)
}

func deleter[S any](path string) func(sdk.Write[S, outputs]) (string, error) {
	return func(w sdk.Write[S, outputs]) (string, error) {
		return "", api.JSON("DELETE", path+"/"+url.PathEscape(w.Actual.ID), nil, nil)
	}
}

func write[T resource | patch](method, path string, body T) (result, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return result{}, err
	}
	reply, err := api.Do(sdk.Request{Method: method, URL: path, Header: map[string]string{"content-type": "application/json"}, Body: encoded})
	if err != nil {
		return result{}, err
	}
	if reply.Status == statusImagePending {
		return result{Pending: "image"}, nil
	}
	var written resource
	err = json.Unmarshal(reply.Body, &written)
	return result{Outputs: written.outputs()}, err
}

package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type serverSpec struct {
	Type  string `json:"type"`
	Image string `json:"image"`
	// In the model, a Value can stand for the output of a task that is not done yet.
	Network sdk.Value[string] `json:"network"`
	Tags    map[string]string `json:"tags,omitempty"`
}

type serverOutputs struct {
	ID        string `json:"id"`
	PublicIP  string `json:"public_ip,omitempty"`
	PrivateIP string `json:"private_ip,omitempty"`
}

// cloudServer is a server as the API has it.
type cloudServer struct {
	ID        string            `json:"id,omitempty"`
	Name      string            `json:"name"`
	Type      string            `json:"type"`
	Image     string            `json:"image"`
	NetworkID string            `json:"network_id"`
	Labels    map[string]string `json:"labels"`
	UserData  string            `json:"user_data,omitempty"`
	Status    string            `json:"status,omitempty"`
	PublicIP  string            `json:"public_ip,omitempty"`
	PrivateIP string            `json:"private_ip,omitempty"`
}

func (s cloudServer) outputs() serverOutputs {
	return serverOutputs{ID: s.ID, PublicIP: s.PublicIP, PrivateIP: s.PrivateIP}
}

type serverWrite = sdk.Write[serverSpec, serverOutputs]

var server = sdk.Kind[serverSpec, serverOutputs]{
	Name:    "server",
	Machine: true,
	Uses:    []string{network.Name}, // so servers are deleted first
	// When a pool's type or image changes, Slipway makes new machines from the new template.
	Fields:  append(sdk.Fields(abi.ChangeCreateOnly, "type", "image", "network"), tags),
	Observe: observeServers,
	Create:  createServer,
	Poll:    pollServers,
	Update:  func(w serverWrite) (sdk.Result[serverOutputs], error) { return relabel("/servers", w) },
	Delete:  func(w serverWrite) (string, error) { return "", remove("/servers", w.Actual.ID) },
}

func observeServers(cluster abi.Cluster, cursor string) (page sdk.Page[serverSpec, serverOutputs], err error) {
	found, next, err := list[cloudServer]("/servers", labelled(cluster), cursor)
	for _, s := range found {
		owner, ok := sdk.Classify(cluster, s.Labels)
		if !ok {
			continue
		}
		item := sdk.Item[serverSpec, serverOutputs]{
			Owner: owner, ID: s.ID, Outputs: s.outputs(),
			Spec: serverSpec{Type: s.Type, Image: s.Image, Network: sdk.Known(s.NetworkID), Tags: s.Labels},
		}
		if s.Status == "creating" {
			item.Pending = s.ID // so that an apply waits for a server that a killed one began
		}
		page.Items = append(page.Items, item)
	}
	page.Next = next
	return page, err
}

// createServer does not wait. It returns a token, with which Slipway calls pollServers.
func createServer(w serverWrite) (sdk.Result[serverOutputs], error) {
	var made cloudServer
	err := api.JSON("POST", "/servers", cloudServer{
		Name: w.Name, Type: w.Spec.Type, Image: w.Spec.Image, NetworkID: w.Spec.Network.Get(),
		Labels:   sdk.Labels(w.Cluster, w.Name),
		UserData: w.Access.UserData, // the SSH keys, for cloud-init
	}, &made)
	return sdk.Result[serverOutputs]{Pending: made.ID}, err
}

// pollServers gets all pending tokens at once. If your cloud can, ask after them in one request.
func pollServers(_ abi.Cluster, ids []string) ([]sdk.Progress[serverOutputs], error) {
	progress := make([]sdk.Progress[serverOutputs], len(ids))
	for i, id := range ids {
		var s cloudServer
		switch err := api.JSON("GET", pathOf("/servers", id), nil, &s); {
		case sdk.IsNotFound(err):
			progress[i].Err = sdk.Fatal("apply again", "the server %s was deleted while it was being made", id)
		case err != nil:
			return nil, err
		case s.Status == "running":
			progress[i].State, progress[i].Outputs = abi.PollDone, s.outputs()
		case s.Status != "creating":
			progress[i].Err = sdk.Fatal("delete it in the Acme console, and apply again", "the server %s has the status %q", s.Name, s.Status)
		}
	}
	return progress, nil
}

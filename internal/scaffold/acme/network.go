package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// networkSpec is what Slipway compares: what the model wants with what Observe finds.
type networkSpec struct {
	CIDR string            `json:"cidr"`
	Tags map[string]string `json:"tags,omitempty"`
}

// networkOutputs are what other tasks can refer to.
type networkOutputs struct {
	ID string `json:"id"`
}

// cloudNetwork is a network as the API has it.
type cloudNetwork struct {
	ID     string            `json:"id,omitempty"`
	Name   string            `json:"name"`
	CIDR   string            `json:"cidr"`
	Labels map[string]string `json:"labels"`
}

type networkWrite = sdk.Write[networkSpec, networkOutputs]

var network = sdk.Kind[networkSpec, networkOutputs]{
	Name:    "network",
	Fields:  []abi.Field{{Name: "cidr", Change: abi.ChangeReplace}, tags},
	Observe: observeNetworks,
	Create:  createNetwork,
	Update:  func(w networkWrite) (sdk.Result[networkOutputs], error) { return relabel("/networks", w) },
	Delete:  func(w networkWrite) (string, error) { return "", remove("/networks", w.Actual.ID) },
}

// observeNetworks returns one page. Slipway asks again for as long as Next is set.
func observeNetworks(cluster abi.Cluster, cursor string) (page sdk.Page[networkSpec, networkOutputs], err error) {
	found, next, err := list[cloudNetwork]("/networks", labelled(cluster), cursor)
	for _, n := range found {
		if owner, ok := sdk.Classify(cluster, n.Labels); ok {
			page.Items = append(page.Items, sdk.Item[networkSpec, networkOutputs]{
				Owner: owner, ID: n.ID, Spec: networkSpec{CIDR: n.CIDR, Tags: n.Labels}, Outputs: networkOutputs{ID: n.ID},
			})
		}
	}
	page.Next = next
	return page, err
}

// createNetwork sends the labels in the request that makes the network. Were they to
// follow in a second one, a kill in between would leave a network that nobody owns.
func createNetwork(w networkWrite) (sdk.Result[networkOutputs], error) {
	var made cloudNetwork
	err := api.JSON("POST", "/networks", cloudNetwork{Name: w.Name, CIDR: w.Spec.CIDR, Labels: sdk.Labels(w.Cluster, w.Name)}, &made)
	return sdk.Result[networkOutputs]{Outputs: networkOutputs{ID: made.ID}}, err
}

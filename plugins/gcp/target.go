package main

import (
	"path"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// targetSuffix follows the machine's name in that of its target.
const targetSuffix = "-target"

type targetSpec struct {
	Group    link `json:"group"`
	Instance link `json:"instance"`
}

type networkEndpoint struct {
	// Instance is a name or a link.
	Instance string `json:"instance"`
	IP       string `json:"ipAddress,omitempty"`
}

// target is an instance's entry in one of the cluster's endpoint groups. Any entry there is
// Slipway's to remove, since it would get a share of the API's clients.
var target = sdk.Kind[targetSpec, outputs]{
	Name: "target", Uses: []string{endpointGroup.Name, instance.Name}, Fields: createOnly("group", "instance"),
	Observe: observeTargets,
	Create: func(w sdk.Write[targetSpec, outputs]) (result, error) {
		group, name := pathOf(w.Spec.Group.Get()), path.Base(w.Spec.Instance.Get())
		entries, err := entriesOf(group, name)
		if err != nil || len(entries) > 0 {
			return result{}, err
		}
		pending, err := try(w, request{"POST", group + "/attachNetworkEndpoints", object{"networkEndpoints": []networkEndpoint{{Instance: name}}}}, "")
		return result{Pending: pending}, err
	},
	Delete: func(w sdk.Write[targetSpec, outputs]) (string, error) {
		group := pathOf(w.Actual.Spec.Group.Get())
		entries, err := entriesOf(group, path.Base(w.Actual.Spec.Instance.Get()))
		if len(entries) == 0 {
			return "", err
		}
		return try(w, request{"POST", group + "/detachNetworkEndpoints", object{"networkEndpoints": entries}}, "")
	},
	Poll: poll,
}

// entriesOf lists a group's entries for one instance or, with no name, for all.
func entriesOf(group, name string) ([]networkEndpoint, error) {
	entries, err := sdk.AllPages(func(cursor string) ([]networkEndpoint, string, error) {
		var reply struct {
			Items []networkEndpoint `json:"items" select:"items/networkEndpoint"`
			Next  string            `json:"nextPageToken"`
		}
		err := compute.Select(sdk.Request{
			Method: "POST", URL: withQuery(group+"/listNetworkEndpoints", map[string]string{"pageToken": cursor}),
			Header: map[string]string{"content-type": "application/json"}, Body: []byte("{}"),
		}, abi.FormatJSON, &reply)
		return reply.Items, reply.Next, err
	})
	if sdk.IsNotFound(err) {
		return nil, nil
	}
	return slices.DeleteFunc(entries, func(e networkEndpoint) bool { return name != "" && path.Base(e.Instance) != name }), err
}

func observeTargets(cluster abi.Cluster, cursor string) (p sdk.Page[targetSpec, outputs], err error) {
	var groups []head
	groups, p.Next, err = page[head](cluster, endpointGroups, namedLike(cluster), cursor)
	for _, group := range groups {
		if !endpointGroups.owns(cluster, group) {
			continue
		}
		entries, err := entriesOf(pathOf(group.Link), "")
		if err != nil {
			return p, err
		}
		for _, entry := range entries {
			name := path.Base(entry.Instance)
			p.Items = append(p.Items, sdk.Item[targetSpec, outputs]{
				Owner: sdk.Owner{Name: name + targetSuffix, Class: abi.ClassManaged, ClusterID: cluster.ID},
				ID:    group.ID + "/" + name, Spec: targetSpec{sdk.Known(group.Link), sdk.Known(entry.Instance)},
			})
		}
	}
	return p, err
}

package main

import (
	"strconv"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// Key pairs and server groups have neither a description nor tags. A cluster has one
// of each, known by a name with the cluster's ID in it.

var (
	keyPairs     = collection[head]{api: nova, path: "/os-keypairs", one: "keypair"}
	serverGroups = collection[head]{api: nova, path: "/os-server-groups", one: "server_group"}
)

type (
	nothing   = struct{}
	plainItem = sdk.Item[nothing, outputs]
	plainPage = sdk.Page[nothing, outputs]
)

func managedItem(cluster abi.Cluster, task, id string) plainItem {
	return plainItem{Owner: sdk.Owner{Name: task, Class: abi.ClassManaged, ClusterID: cluster.ID}, ID: id, Outputs: outputs{ID: id}}
}

// A key pair's name is its ID, and the only name in OpenStack that cannot repeat.
var keyPair = sdk.Kind[nothing, outputs]{
	Name: "key_pair",
	Observe: func(cluster abi.Cluster, _ string) (plainPage, error) {
		found, _, err := sdk.List[struct {
			Name string `json:"name"`
		}](nova, keyPairs.at(fullName(cluster)), keyPairs.one, "-")
		if sdk.IsNotFound(err) {
			return plainPage{}, nil
		} else if len(found) == 0 {
			return plainPage{}, err
		}
		return plainPage{Items: []plainItem{managedItem(cluster, cluster.Name, found[0].Name)}}, nil
	},
	Create: func(w sdk.Write[nothing, outputs]) (result, error) {
		if w.Access == nil || len(w.Access.AuthorizedKeys) == 0 {
			return result{}, errNoAccess
		}
		name := fullName(w.Cluster)
		err := nova.JSON("POST", keyPairs.path, object{keyPairs.one: object{"name": name, "public_key": w.Access.AuthorizedKeys[0]}}, nil)
		if sdk.Status(err) == statusConflict {
			err = nil // an earlier attempt has made it
		}
		return result{Outputs: outputs{ID: name}}, err
	},
	Delete: func(w sdk.Write[nothing, outputs]) (string, error) { return "", keyPairs.remove(w.Actual.ID) },
}

func groupName(cluster abi.Cluster) string { return cluster.Name + "-cp" }

// The server group keeps control planes on different hosts where the cloud can.
// Workers have none, since by default a project gets ten groups of ten servers.
var serverGroup = sdk.Kind[nothing, outputs]{
	Name: "server_group",
	// This list has no links and no marker, and ends with an empty page.
	Observe: func(cluster abi.Cluster, cursor string) (page plainPage, err error) {
		offset, _ := strconv.Atoi(cursor) // the first is empty
		all, _, err := sdk.List[head](nova, serverGroups.path+"?offset="+strconv.Itoa(offset), "server_groups", "-")
		for _, g := range all {
			if g.Name == groupName(cluster)+"-"+cluster.ID {
				page.Items = append(page.Items, managedItem(cluster, groupName(cluster), g.ID))
			}
			page.Next = strconv.Itoa(offset + len(all))
		}
		return page, err
	},
	Create: func(w sdk.Write[nothing, outputs]) (result, error) {
		made, err := serverGroups.create(object{"name": w.Name + "-" + w.Cluster.ID, "policy": "soft-anti-affinity"})
		return result{Outputs: outputs{ID: made.ID}}, err
	},
	Delete: func(w sdk.Write[nothing, outputs]) (string, error) { return "", serverGroups.remove(w.Actual.ID) },
}

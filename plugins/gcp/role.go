package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// attachDisks is what the CSI driver needs of instances. Each of Google's own roles that
// has these would also let it log in to any instance of the project.
var attachDisks = roleSpec{[]string{"compute.instances.attachDisk", "compute.instances.detachDisk", "compute.instances.get"}}

func roleID(cluster abi.Cluster) string { return "slipway_" + cluster.ID + "_disks" }

func roleName(cluster abi.Cluster) string {
	return "projects/" + configOf(cluster).Project + "/roles/" + roleID(cluster)
}

type roleSpec struct {
	Permissions []string `json:"includedPermissions"`
}

type apiRole struct {
	roleSpec
	Etag    string `json:"etag"`
	Deleted bool   `json:"deleted"`
}

func findRole(cluster abi.Cluster) (*apiRole, error) {
	return find[apiRole](iam, "/v1/"+roleName(cluster))
}

// customRole is known by the cluster's ID in its own.
var customRole = sdk.Kind[roleSpec, outputs]{
	Name: "role", Fields: []abi.Field{sdk.SharedSetField("includedPermissions")},
	Observe: func(cluster abi.Cluster, _ string) (p sdk.Page[roleSpec, outputs], err error) {
		role, err := findRole(cluster)
		if role != nil && !role.Deleted {
			owner := sdk.Owner{Name: cluster.Name, Class: abi.ClassManaged, ClusterID: cluster.ID}
			p.Items = append(p.Items, sdk.Item[roleSpec, outputs]{Owner: owner, ID: roleID(cluster), Spec: role.roleSpec})
		}
		return p, err
	},
	Create: writeRole,
	Update: writeRole,
	Delete: func(w sdk.Write[roleSpec, outputs]) (string, error) {
		if role, err := findRole(w.Cluster); role == nil || role.Deleted {
			return "", err
		}
		return "", iam.JSON("DELETE", "/v1/"+roleName(w.Cluster), nil, nil)
	},
}

func writeRole(w sdk.Write[roleSpec, outputs]) (result, error) {
	at := "/v1/" + roleName(w.Cluster)
	role, err := findRole(w.Cluster)
	switch {
	case err != nil:
	case role == nil:
		err = iam.JSON("POST", projectOf(w.Cluster).path+"/roles", object{"roleId": roleID(w.Cluster), "role": object{
			"title": "Disks of the cluster " + w.Cluster.Name, "description": sdk.Mark(w.Cluster, w.Name),
			"stage": "GA", "includedPermissions": w.Spec.Permissions,
		}}, nil)
		if sdk.Status(err) == statusConflict {
			err = sdk.Retry("%v", err)
		}
	case role.Deleted: // its ID stays taken for weeks
		err = iam.JSON("POST", at+":undelete", object{"etag": role.Etag}, nil)
	default:
		if merged, changed := sdk.MergeSet(w.Changes, "includedPermissions", role.Permissions, w.Spec.Permissions); changed {
			err = iam.JSON("PATCH", at+"?updateMask=includedPermissions", object{"includedPermissions": merged, "etag": role.Etag}, nil)
		}
	}
	return result{}, err
}

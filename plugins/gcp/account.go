package main

import (
	"cmp"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// The roles of the control plane's service account.
var (
	ccmRoles = []string{"roles/compute.viewer", "roles/compute.loadBalancerAdmin", "roles/compute.securityAdmin"}
	// actAs is needed to attach a disk to an instance that has the account. It is granted
	// on the account alone: on the project it would stand for every account there.
	actAs = []string{"roles/iam.serviceAccountUser"}
)

func csiRoles(cluster abi.Cluster) []string {
	return []string{"roles/compute.storageAdmin", roleName(cluster)}
}

// accountID has no room for the cluster's name, in its 30 characters.
func accountID(cluster abi.Cluster) string { return "slipway-" + cluster.ID }

func accountEmail(cluster abi.Cluster) string {
	return accountID(cluster) + "@" + configOf(cluster).Project + ".iam.gserviceaccount.com"
}

func asMember(cluster abi.Cluster) string { return "serviceAccount:" + accountEmail(cluster) }

func projectOf(cluster abi.Cluster) guarded {
	return guarded{projects, "/v1/projects/" + configOf(cluster).Project}
}

func accountsOf(cluster abi.Cluster) string { return projectOf(cluster).path + "/serviceAccounts" }

func accountOf(cluster abi.Cluster) guarded {
	return guarded{iam, accountsOf(cluster) + "/" + accountEmail(cluster)}
}

type accountSpec struct {
	Disabled bool `json:"disabled"`
	// Roles are those that it has on the project, and OwnRoles those on itself.
	Roles    []string `json:"roles,omitempty"`
	OwnRoles []string `json:"ownRoles,omitempty"`
}

type apiAccount struct {
	ID          string `json:"uniqueId"`
	Email       string `json:"email"`
	Description string `json:"description"`
	Disabled    bool   `json:"disabled"`
}

type accountWrite = sdk.Write[accountSpec, outputs]

var serviceAccount = sdk.Kind[accountSpec, outputs]{
	Name: "service_account", Uses: []string{customRole.Name},
	Fields:  append(sdk.Fields(abi.ChangeUpdate, "disabled"), sdk.SharedSetField("roles"), sdk.SharedSetField("ownRoles")),
	Observe: observeAccounts,
	Create:  createAccount,
	Update:  updateAccount,
	Delete: func(w accountWrite) (string, error) {
		// The roles go first, or they would stay in the policy as those of a deleted account.
		if err := projectOf(w.Cluster).edit(asMember(w.Cluster), nil, slices.Concat(ccmRoles, csiRoles(w.Cluster))); err != nil {
			return "", err
		}
		if err := iam.JSON("DELETE", accountOf(w.Cluster).path, nil, nil); !sdk.IsNotFound(err) {
			return "", err
		}
		return "", nil
	},
}

func observeAccounts(cluster abi.Cluster, cursor string) (p sdk.Page[accountSpec, outputs], err error) {
	var found []apiAccount
	url := withQuery(accountsOf(cluster), map[string]string{"pageSize": "100", "pageToken": cursor})
	found, p.Next, err = sdk.List[apiAccount](iam, url, "accounts", "nextPageToken")
	for _, account := range found {
		owner, ok := sdk.ClassifyMark(cluster, account.Description)
		if !ok || account.Email != accountEmail(abi.Cluster{ID: owner.ClusterID, Cloud: cluster.Cloud}) {
			continue
		}
		spec := accountSpec{Disabled: account.Disabled}
		if owner.Class == abi.ClassManaged {
			onItself, err := accountOf(cluster).policy()
			if sdk.IsNotFound(err) {
				continue // the list lags behind its deletion
			} else if err != nil {
				return p, err
			}
			onProject, err := projectOf(cluster).policy()
			if err != nil {
				return p, err
			}
			spec.Roles, spec.OwnRoles = onProject.rolesOf(asMember(cluster)), onItself.rolesOf(asMember(cluster))
		}
		p.Items = append(p.Items, sdk.Item[accountSpec, outputs]{Owner: owner, ID: account.ID, Spec: spec})
	}
	return p, err
}

func createAccount(w accountWrite) (result, error) {
	about := object{"displayName": "Control plane of the cluster " + w.Cluster.Name, "description": sdk.Mark(w.Cluster, w.Name)}
	err := iam.JSON("POST", accountsOf(w.Cluster), object{"accountId": accountID(w.Cluster), "serviceAccount": about}, nil)
	if sdk.Status(err) == statusConflict {
		found, unread := find[apiAccount](iam, accountOf(w.Cluster).path)
		if found == nil {
			return result{}, cmp.Or(unread, sdk.Retry("%v", err))
		} else if owner, _ := sdk.ClassifyMark(w.Cluster, found.Description); owner.Class != abi.ClassManaged {
			return result{}, nameTaken(w.Cluster, w.Name, found.Email)
		}
	} else if err != nil {
		return result{}, err
	}
	return updateAccount(w)
}

func updateAccount(w accountWrite) (_ result, err error) {
	grant := func(on guarded, field string, wanted []string) error {
		unwanted, err := sdk.Unwanted[string](w.Changes, field)
		if err == nil {
			err = on.edit(asMember(w.Cluster), wanted, unwanted)
		}
		if sdk.IsNotFound(err) && on.api.Endpoint == iam.Endpoint {
			return sdk.Retry("%v", err)
		}
		return retryIfNew(w.Cluster, err)
	}
	if w.Actual.Spec.Disabled {
		err = iam.JSON("POST", accountOf(w.Cluster).path+":enable", object{}, nil)
	}
	if err == nil {
		err = grant(projectOf(w.Cluster), "roles", w.Spec.Roles)
	}
	if err == nil {
		err = grant(accountOf(w.Cluster), "ownRoles", w.Spec.OwnRoles)
	}
	return result{}, err
}

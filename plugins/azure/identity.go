package main

import (
	"fmt"
	"hash/fnv"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// Azure's own roles, which have the same IDs everywhere.
const (
	contributor        = "b24988ac-6180-42a0-ab88-20f7382dd24c"
	networkContributor = "4d97b98b-1d4f-4787-a291-c67834d212e7"
	reader             = "acdd72a7-3385-48ef-bd42-f606fba81ae7"
)

type identityProperties struct {
	provisioning
	Principal string `json:"principalId"`
}

// identity is the control plane's.
var identity = managed[common, identityProperties]{
	from: identities,
	view: func(_ site, r resource[identityProperties], c common) (common, outputs) {
		return c, outputs{Principal: r.Properties.Principal}
	},
}.kind(sdk.Kind[common, outputs]{Name: "identity", Uses: containers})

type assignmentSpec struct {
	Scope     string            `json:"scope,omitempty"`
	Role      string            `json:"role,omitempty"`
	Principal sdk.Value[string] `json:"principal"`
}

// roleAssignment takes no tags, and is known by its description.
var roleAssignment = sdk.Kind[assignmentSpec, outputs]{
	Name: "role_assignment", Uses: []string{identity.Name},
	Fields:  append(createOnly("scope", "role"), sdk.Fields(abi.ChangeReplace, "principal")...),
	Observe: observeAssignments, Create: assign,
	Delete: func(w sdk.Write[assignmentSpec, outputs]) (string, error) {
		return remove(roleAssignments, w.Actual.ID, "")
	},
}

// assignmentName is a GUID that is the same at every attempt.
func (s site) assignmentName(task, principal string) string {
	var sum []byte
	for _, text := range []string{s.ID + task + principal, principal + task + s.ID} {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(text)) // never fails
		sum = hash.Sum(sum)
	}
	sum[6], sum[8] = sum[6]&0x0f|0x40, sum[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:])
}

func observeAssignments(cluster abi.Cluster, _ string) (p sdk.Page[assignmentSpec, outputs], _ error) {
	s := siteOf(cluster)
	if s.Identity != "" {
		return p, nil
	}
	for _, scope := range slices.DeleteFunc([]string{s.group(), s.Subnet}, func(scope string) bool { return scope == "" }) {
		found, err := all[resource[struct {
			Principal   string `json:"principalId"`
			Description string `json:"description"`
		}]](roleAssignments.url(roleAssignments.under(scope), "$filter", "atScope()"))
		if err != nil {
			return p, err
		}
		for _, r := range found {
			// The list also has what the scope inherits.
			owner, _ := sdk.ClassifyMark(cluster, r.Properties.Description)
			if owner.Class == abi.ClassManaged && r.Name == s.assignmentName(owner.Name, r.Properties.Principal) && strings.EqualFold(path.Dir(r.ID), roleAssignments.under(scope)) {
				id := roleAssignments.under(scope) + "/" + r.Name
				p.Items = append(p.Items, sdk.Item[assignmentSpec, outputs]{
					Owner: owner, ID: id,
					Spec: assignmentSpec{Principal: sdk.Known(r.Properties.Principal)}, Outputs: outputs{ID: id},
				})
			}
		}
	}
	return p, nil
}

func assign(w sdk.Write[assignmentSpec, outputs]) (result, error) {
	s, principal := siteOf(w.Cluster), w.Spec.Principal.Get()
	id := roleAssignments.under(w.Spec.Scope) + "/" + s.assignmentName(w.Name, principal)
	return result{Outputs: outputs{ID: id}}, arm.JSON("PUT", roleAssignments.url(id), object{"properties": object{
		"roleDefinitionId": s.subscription() + "/providers/Microsoft.Authorization/roleDefinitions/" + w.Spec.Role,
		// With the type, Azure does not look for a principal that is too new to be found.
		"principalId": principal, "principalType": "ServicePrincipal", "description": sdk.Mark(w.Cluster, w.Name),
	}}, nil)
}

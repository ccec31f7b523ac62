package main

import (
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// inlinePolicy names the policy that holds the rights of the CCM and the CSI driver.
const inlinePolicy = "slipway"

// roleSpec has its documents as canonical text, so that an added member shows too.
type roleSpec struct {
	tagged
	Trust string `json:"trust"`
	// Policy is empty for none, and absent from the workers' role.
	Policy *string `json:"policy,omitempty"`
	// Policies are the ARNs of attached ones.
	Policies []string `json:"policies,omitempty"`
}

var (
	attachedPolicies = listing[string]{iam, "ListAttachedRolePolicies", "AttachedPolicies/member/PolicyArn", 1000}
	inlinePolicies   = listing[string]{iam, "ListRolePolicies", "PolicyNames/member", 1000}
)

func controlPlaneName(cluster abi.Cluster) string { return cluster.Name + "-cp" }
func workerName(cluster abi.Cluster) string       { return cluster.Name + "-worker" }
func iamPath(cluster abi.Cluster) string          { return "/slipway/" + cluster.Name + "/" + cluster.ID + "/" }

var roleFields = fields[roleSpec]{
	{name: "trust", repair: func(w write[roleSpec]) error {
		return iam.do("UpdateAssumeRolePolicy", form{"RoleName": w.Actual.ID, "PolicyDocument": w.Spec.Trust})
	}},
	{name: "policy", repair: func(w write[roleSpec]) error {
		switch policy := w.Spec.Policy; {
		case policy != nil && *policy != "":
			return iam.do("PutRolePolicy", form{"RoleName": w.Actual.ID, "PolicyName": inlinePolicy, "PolicyDocument": *policy})
		case w.Actual.Spec.Policy != nil:
			return dropPolicies("DeleteRolePolicy", w.Actual.ID, "PolicyName", []string{inlinePolicy})
		}
		return nil
	}},
	{name: "policies", compare: abi.CompareSharedSet, repair: repairPolicies},
	tagsField[roleSpec](retagMember(iam, "TagRole", "UntagRole", "RoleName")),
}

var role = sdk.Kind[roleSpec, outputs]{
	Name:    "role",
	Fields:  roleFields.describe(),
	Observe: observeByName(readRole),
	Create: func(w write[roleSpec]) (result, error) {
		name := awsName(w.Cluster, w.Name)
		params := form{"RoleName": name, "Path": iamPath(w.Cluster), "AssumeRolePolicyDocument": w.Spec.Trust}
		if err := iam.do("CreateRole", params.pairs("Tags.member", allTags(w))); err != nil {
			return result{}, err
		}
		return roleFields.finish(w, outputs{ID: name}, "policy", "policies")
	},
	Update: roleFields.update,
	Delete: func(w write[roleSpec]) (string, error) { return "", unlessGone(deleteRole(w.Actual.ID)) },
}

// observeByName asks for the control plane's resource and the workers'. IAM's
// lists leave tags out, so a list would only add a request.
func observeByName[S any](read func(cluster abi.Cluster, task string) (S, error)) func(abi.Cluster, string) (page[S], error) {
	return func(cluster abi.Cluster, _ string) (p page[S], _ error) {
		for _, task := range []string{controlPlaneName(cluster), workerName(cluster)} {
			spec, err := read(cluster, task)
			if err == nil {
				p.Items = append(p.Items, named(cluster, task, awsName(cluster, task), spec))
			} else if unlessGone(err) != nil {
				return p, err
			}
		}
		return p, nil
	}
}

func readRole(cluster abi.Cluster, task string) (spec roleSpec, err error) {
	name := awsName(cluster, task)
	var reply struct {
		Role struct {
			memberTags
			AssumeRolePolicyDocument string
		} `select:"GetRoleResult/Role"`
	}
	if err := iam.call("GetRole", form{"RoleName": name}, &reply); err != nil {
		return spec, err
	}
	spec.tagged, spec.Trust = tagsFound(reply.Role.Tags), canonical(reply.Role.AssumeRolePolicyDocument)
	if task == controlPlaneName(cluster) {
		document, err := iam.text("GetRolePolicy", form{"RoleName": name, "PolicyName": inlinePolicy}, "GetRolePolicyResult/PolicyDocument")
		if err == nil {
			spec.Policy = new(canonical(document))
		} else if unlessGone(err) != nil {
			return spec, err
		}
	}
	spec.Policies, err = attachedPolicies.all(form{"RoleName": name})
	return spec, err
}

func repairPolicies(w write[roleSpec]) error {
	unwanted, err := sdk.Unwanted[string](w.Changes, "policies")
	if err != nil {
		return err
	}
	for _, arn := range w.Spec.Policies {
		if !slices.Contains(w.Actual.Spec.Policies, arn) {
			if err := iam.do("AttachRolePolicy", form{"RoleName": w.Actual.ID, "PolicyArn": arn}); err != nil {
				return err
			}
		}
	}
	return dropPolicies("DetachRolePolicy", w.Actual.ID, "PolicyArn", unwanted)
}

func dropPolicies(action, role, param string, policies []string) error {
	for _, policy := range policies {
		if err := unlessGone(iam.do(action, form{"RoleName": role, param: policy})); err != nil {
			return err
		}
	}
	return nil
}

// deleteRole takes every policy off first, others' too, as IAM requires.
func deleteRole(name string) error {
	attached, err := attachedPolicies.all(form{"RoleName": name})
	if err != nil {
		return err
	}
	inline, err := inlinePolicies.all(form{"RoleName": name})
	if err != nil {
		return err
	}
	if err := dropPolicies("DetachRolePolicy", name, "PolicyArn", attached); err != nil {
		return err
	}
	if err := dropPolicies("DeleteRolePolicy", name, "PolicyName", inline); err != nil {
		return err
	}
	return iam.do("DeleteRole", form{"RoleName": name})
}

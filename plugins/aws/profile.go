package main

import (
	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type profileSpec struct {
	tagged
	Role ref `json:"role"`
}

var profileFields = fields[profileSpec]{
	{name: "role", repair: func(w write[profileSpec]) error { return setRole(w, w.Spec.Role.Get()) }},
	tagsField[profileSpec](retagMember(iam, "TagInstanceProfile", "UntagInstanceProfile", "InstanceProfileName")),
}

var profile = sdk.Kind[profileSpec, outputs]{
	Name:    "instance_profile",
	Uses:    []string{role.Name},
	Fields:  profileFields.describe(),
	Observe: observeByName(readProfile),
	Create: func(w write[profileSpec]) (result, error) {
		name := awsName(w.Cluster, w.Name)
		params := form{"InstanceProfileName": name, "Path": iamPath(w.Cluster)}
		if err := iam.do("CreateInstanceProfile", params.pairs("Tags.member", allTags(w))); err != nil {
			return result{}, err
		}
		return profileFields.finish(w, outputs{ID: name}, "role")
	},
	Update: profileFields.update,
	Delete: func(w write[profileSpec]) (string, error) {
		if err := unlessGone(setRole(w, "")); err != nil {
			return "", err
		}
		return "", unlessGone(iam.do("DeleteInstanceProfile", form{"InstanceProfileName": w.Actual.ID}))
	},
}

func readProfile(cluster abi.Cluster, task string) (profileSpec, error) {
	var reply struct {
		Profile struct {
			memberTags
			Role string `select:"Roles/member/RoleName"`
		} `select:"GetInstanceProfileResult/InstanceProfile"`
	}
	err := iam.call("GetInstanceProfile", form{"InstanceProfileName": awsName(cluster, task)}, &reply)
	return profileSpec{tagsFound(reply.Profile.Tags), sdk.Known(reply.Profile.Role)}, err
}

// setRole fills or empties a profile, which holds one role at most.
func setRole(w write[profileSpec], wanted string) error {
	current, err := readProfile(w.Cluster, w.Name)
	held := current.Role.Get()
	if err != nil || held == wanted {
		return err
	}
	if held != "" {
		err = iam.do("RemoveRoleFromInstanceProfile", form{"InstanceProfileName": w.Actual.ID, "RoleName": held})
	}
	if err != nil || wanted == "" {
		return err
	}
	err = iam.do("AddRoleToInstanceProfile", form{"InstanceProfileName": w.Actual.ID, "RoleName": wanted})
	if codeOf(err) == "LimitExceeded" {
		return sdk.Retry("the instance profile %s holds a role that IAM does not show yet", w.Actual.ID)
	}
	return err
}

package main

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/slipway/slipway/sdk"
)

// policyVersion is the one that has conditions. Under any other Google would hide them
// from a read, and a write would lose them.
const policyVersion = 3

// policy is a resource's IAM policy, which can only be replaced as a whole.
type policy struct {
	Version  int       `json:"version"`
	Etag     string    `json:"etag"`
	Bindings []binding `json:"bindings"`
}

// binding keeps whatever it has, so that it can be written back.
type binding map[string]json.RawMessage

// grant gives the binding's role and members. The role is empty for a binding with a
// condition, which is never Slipway's.
func (b binding) grant() (role string, members []string) {
	if b["condition"] != nil || json.Unmarshal(b["role"], &role) != nil || json.Unmarshal(b["members"], &members) != nil {
		return "", nil
	}
	return role, members
}

func (p policy) rolesOf(member string) (roles []string) {
	for _, b := range p.Bindings {
		if role, members := b.grant(); slices.Contains(members, member) {
			roles = append(roles, role)
		}
	}
	return roles
}

// edited gives member the roles of add and takes those of drop away. Nothing else changes.
func (p policy) edited(member string, add, drop []string) (_ policy, changed bool) {
	held := p.rolesOf(member)
	add = slices.DeleteFunc(slices.Clone(add), func(role string) bool { return slices.Contains(held, role) })
	next := policy{Version: policyVersion, Etag: p.Etag, Bindings: []binding{}}
	for _, b := range p.Bindings {
		role, members := b.grant()
		if i := slices.Index(add, role); i >= 0 {
			members, add = append(members, member), slices.Delete(add, i, i+1)
		} else if slices.Contains(drop, role) && slices.Contains(members, member) {
			members = slices.DeleteFunc(members, func(other string) bool { return other == member })
		} else {
			next.Bindings = append(next.Bindings, b)
			continue
		}
		if changed = true; len(members) > 0 {
			edited := binding(sdk.Encode(b))
			edited["members"], _ = json.Marshal(members) // they are strings
			next.Bindings = append(next.Bindings, edited)
		}
	}
	for _, role := range add {
		next.Bindings = append(next.Bindings, binding(sdk.Encode(object{"role": role, "members": []string{member}})))
	}
	return next, changed || len(add) > 0
}

// guarded is a resource that has a policy.
type guarded struct {
	api  sdk.API
	path string
}

func (g guarded) policy() (p policy, err error) {
	if g.api.Endpoint == iam.Endpoint {
		err = g.api.JSON("POST", fmt.Sprintf("%s:getIamPolicy?options.requestedPolicyVersion=%d", g.path, policyVersion), nil, &p)
	} else {
		err = g.api.JSON("POST", g.path+":getIamPolicy", object{"options": object{"requestedPolicyVersion": policyVersion}}, &p)
	}
	return p, err
}

// edit sends the etag that it has just read, so that Google refuses the write if anyone
// else's came between. The host then calls again.
func (g guarded) edit(member string, add, drop []string) error {
	if len(add)+len(drop) == 0 {
		return nil
	}
	current, err := g.policy()
	if err != nil {
		return err
	}
	next, changed := current.edited(member, add, drop)
	if !changed {
		return nil
	} else if next.Etag == "" {
		return sdk.Fatal("check the endpoint "+g.api.Endpoint, "the IAM policy of %s came without an etag, and so cannot be changed safely", g.path)
	}
	// With no updateMask, the audit settings stay as they are.
	return g.api.JSON("POST", g.path+":setIamPolicy", object{"policy": next}, nil)
}

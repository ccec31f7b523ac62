package azuresim

import (
	"net/http"
	"path"
	"regexp"
)

var guid = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

func admitIdentity(c *Cloud, r, was *resource) *refusal {
	if r.body["properties"] = (Object{"principalId": c.guid(), "clientId": c.guid()}); was != nil {
		r.body["properties"] = was.properties()
	}
	return nil
}

func admitAssignment(c *Cloud, r, was *resource) *refusal {
	grant := func(of *resource) string {
		return text(of.body, "properties/principalId") + " " + text(of.body, "properties/roleDefinitionId")
	}
	switch {
	case !guid.MatchString(r.name()) || !guid.MatchString(text(r.body, "properties/principalId")) || !guid.MatchString(path.Base(grant(r))):
		return invalid("InvalidRoleAssignmentId", "The assignment, its principal and its role must each be a GUID.")
	case was != nil && grant(was) != grant(r):
		return invalid("RoleAssignmentUpdateNotPermitted", "Tenant ID, application ID, principal ID, and scope are not allowed to be updated.")
	}
	for _, other := range c.resources {
		if other != was && path.Dir(other.id) == path.Dir(r.id) && grant(other) == grant(r) {
			return refuse(http.StatusConflict, "RoleAssignmentExists", "The role assignment already exists.")
		}
	}
	return nil
}

func (c *Cloud) checkIdentities(machine Object) *refusal {
	for id := range member(machine, "identity/userAssignedIdentities") {
		if c.find(id) == nil {
			return invalid("FailedIdentityOperation", "The identity %s was not found.", id)
		}
	}
	return nil
}

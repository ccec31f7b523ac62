package gcpsim

import (
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"
)

const accountsDir, rolesDir = inProject + "serviceAccounts", inProject + "roles"

var (
	validAccountID = regexp.MustCompile(`^[a-z][-a-z0-9]{4,28}[a-z0-9]$`)
	validRoleID    = regexp.MustCompile(`^[A-Za-z0-9_.]{3,64}$`)
)

func badArgument(format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, "INVALID_ARGUMENT", format, args...)
}

func (c *Cloud) iam(r request) (any, *refusal) {
	at, verb, _ := strings.Cut(r.path, ":")
	switch it := c.items[at]; {
	case r.method == http.MethodGet && r.path == accountsDir:
		return c.paged(r, "accounts", c.listed(at), nameOf), nil
	case r.method == http.MethodPost && r.path == accountsDir:
		id := text(r.body, "accountId")
		email := id + "@" + Project + ".iam.gserviceaccount.com"
		made := Object{"email": email, "projectId": Project, "uniqueId": fmt.Sprintf("1%020d", c.next())}
		return c.register(at+"/"+email, validAccountID.MatchString(id), made, child(r.body, "serviceAccount"))
	case r.method == http.MethodPost && r.path == rolesDir:
		id := text(r.body, "roleId")
		return c.register(at+"/"+id, validRoleID.MatchString(id), Object{"etag": c.fingerprint()}, child(r.body, "role"))
	case it == nil:
	case r.method == http.MethodGet && verb == "":
		return it.Object, nil
	case path.Dir(at) == accountsDir:
		return c.changeAccount(r, at, verb)
	case path.Dir(at) == rolesDir:
		return c.changeRole(r, it.Object, verb)
	}
	return nil, refuse(http.StatusNotFound, "NOT_FOUND", "%s was not found.", r.path)
}

func (c *Cloud) register(at string, validID bool, made, given Object) (any, *refusal) {
	if !validID || len(text(given, "description")) > 256 {
		return nil, badArgument("The ID or the description of %s is not valid.", at)
	} else if c.items[at] != nil {
		return nil, refuse(http.StatusConflict, "ALREADY_EXISTS", "%s already exists.", at)
	}
	made["name"] = at
	fill(made, given)
	return c.add(at, made).Object, nil
}

func (c *Cloud) changeAccount(r request, at, verb string) (any, *refusal) {
	it := c.items[at]
	switch r.method + " " + verb {
	case "POST getIamPolicy":
		return it.policy.show(r.query.Get("options.requestedPolicyVersion") == "3"), nil
	case "POST setIamPolicy":
		return c.setPolicy(&it.policy, r.body)
	case "POST enable":
		delete(it.Object, "disabled")
	case "POST disable":
		it.Object["disabled"] = true
	case "DELETE ":
		delete(c.items, at)
		c.policy.bury("serviceAccount:"+text(it.Object, "email"), text(it.Object, "uniqueId"))
	default:
		return nil, notFound(r.path)
	}
	return Object{}, nil
}

// changeRole keeps a deleted role, whose ID stays taken.
func (c *Cloud) changeRole(r request, role Object, verb string) (any, *refusal) {
	if etag := r.body["etag"]; etag != nil && etag != role["etag"] {
		return nil, concurrent()
	} else if (role["deleted"] == true) != (verb == "undelete") {
		return nil, refuse(http.StatusBadRequest, "FAILED_PRECONDITION", "The role is deleted, or is not.")
	}
	switch r.method + " " + verb + r.query.Get("updateMask") {
	case "POST undelete":
		delete(role, "deleted")
	case "DELETE ":
		role["deleted"] = true
	case "PATCH includedPermissions":
		role["includedPermissions"] = r.body["includedPermissions"]
	default:
		return nil, notFound(r.path)
	}
	role["etag"] = c.fingerprint()
	return role, nil
}

func (c *Cloud) resourceManager(r request) (any, *refusal) {
	switch r.method + " " + r.path {
	case "POST projects/" + Project + ":getIamPolicy":
		return c.policy.show(child(r.body, "options")["requestedPolicyVersion"] == 3.0), nil
	case "POST projects/" + Project + ":setIamPolicy":
		return c.setPolicy(&c.policy, r.body)
	}
	return nil, refuse(http.StatusForbidden, "PERMISSION_DENIED", "The caller does not have permission")
}

package gcpsim

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// policy is lost to a careless writer in the ways that Google's is: by a missing etag,
// by version 1, and by a mask that names the audit settings.
type policy struct {
	Bindings []binding
	Audited  bool
	writes   int
}

type binding struct {
	Role      string     `json:"role"`
	Members   []string   `json:"members"`
	Condition *condition `json:"condition,omitempty"`
}

type condition struct {
	Title      string `json:"title"`
	Expression string `json:"expression"`
}

func (p policy) etag() string { return base64.StdEncoding.EncodeToString(fmt.Append(nil, p.writes)) }

func (p policy) show(withConditions bool) Object {
	shown, bindings := Object{"etag": p.etag(), "version": 1}, slices.Clone(p.Bindings)
	for i, b := range bindings {
		if b.Condition != nil && withConditions {
			shown["version"] = 3
		} else if b.Condition != nil {
			bindings[i] = binding{Role: b.Role + "_withcond_2b17cc25d2cd9e2c54d8", Members: b.Members}
		}
	}
	if len(bindings) > 0 {
		shown["bindings"] = bindings
	}
	if p.Audited {
		shown["auditConfigs"] = []Object{{"service": "allServices", "auditLogConfigs": []Object{{"logType": "DATA_READ"}}}}
	}
	return shown
}

func concurrent() *refusal {
	return refuse(http.StatusConflict, "ABORTED", "There were concurrent policy changes. Please retry the whole read-modify-write with exponential backoff.")
}

func (c *Cloud) setPolicy(p *policy, body Object) (any, *refusal) {
	var given struct {
		Version  int
		Etag     string
		Bindings []binding
	}
	if err := json.Unmarshal(encode(body["policy"]), &given); err != nil || body["policy"] == nil {
		return nil, badArgument("The policy is missing or malformed.")
	} else if given.Etag != "" && given.Etag != p.etag() {
		return nil, concurrent()
	}
	for _, b := range given.Bindings {
		if b.Condition != nil && given.Version != 3 || len(b.Members) == 0 {
			return nil, badArgument("A binding needs members, and one with a condition needs version 3.")
		} else if strings.HasPrefix(b.Role, rolesDir) && c.items[b.Role] == nil || strings.Contains(b.Role, "_withcond_") {
			return nil, badArgument("Role (%s) does not exist in the resource's hierarchy.", b.Role)
		}
		for _, member := range b.Members {
			email, isAccount := strings.CutPrefix(member, "serviceAccount:")
			held := slices.ContainsFunc(p.Bindings, func(b binding) bool { return slices.Contains(b.Members, member) })
			if account := c.items[accountsDir+"/"+email]; isAccount && !held && (account == nil || time.Now().Before(account.listedFrom)) {
				return nil, badArgument("Service account %s does not exist.", email)
			}
		}
	}
	if strings.Contains(text(body, "updateMask"), "auditConfigs") {
		p.Audited = child(body, "policy")["auditConfigs"] != nil
	}
	p.Bindings = given.Bindings
	p.writes++
	return p.show(true), nil
}

// bury keeps the roles of a deleted account in the policy.
func (p *policy) bury(member, id string) {
	for _, b := range p.Bindings {
		if i := slices.Index(b.Members, member); i >= 0 {
			b.Members[i] = "deleted:" + member + "?uid=" + id
			p.writes++
		}
	}
}

func (p policy) resources(on string) (all []Resource) {
	if p.Audited {
		all = append(all, Resource{Kind: "auditConfigs", Path: on})
	}
	for _, b := range p.Bindings {
		for _, member := range b.Members {
			grant := Resource{Kind: "bindings", Path: on + " " + b.Role + " " + member, Name: member}
			if b.Condition != nil {
				grant.Path, grant.JSON = grant.Path+" if "+b.Condition.Title, string(encode(b.Condition))
			}
			all = append(all, grant)
		}
	}
	return all
}

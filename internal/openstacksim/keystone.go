package openstacksim

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"
)

// Who may log in. The user's domain is not the project's.
const (
	ApplicationCredential = "21dced0fd20347869b93710d2b98aae0"
	User                  = "alice"
	UserID                = "ee4dfb6e5540447cb3741905149d9b6e"
	UserDomain            = "people"
	ProjectName           = "shop"
	ProjectDomain         = "Default"
)

const unauthorized = "The request you have made requires authentication."

func (c *Cloud) login(w http.ResponseWriter, r *http.Request) {
	var body doc
	_ = json.NewDecoder(r.Body).Decode(&body) // what is malformed proves nothing
	identity, scope := body.object("auth").object("identity"), body.object("auth").object("scope")
	application, user, project := identity.object("application_credential"), identity.object("password").object("user"), scope.object("project")
	token := doc{
		"methods": identity["methods"], "expires_at": time.Now().Add(time.Hour).UTC().Format("2006-01-02T15:04:05.000000Z"),
		"user": doc{"id": UserID, "name": User},
	}
	_, issued := c.tokens[identity.object("token").id()]
	known := issued || user.text("password") == c.secret && (user.id() == UserID || user.text("name") == User && user.object("domain").text("name") == UserDomain)
	domain := project.object("domain")
	switch {
	case application.id() == ApplicationCredential && application.text("secret") == c.secret && scope == nil:
		token["application_credential"] = doc{"id": ApplicationCredential, "name": "slipway", "restricted": true}
		fallthrough
	case known && (project.id() == Project || project.text("name") == ProjectName && (domain.text("name") == ProjectDomain || domain.id() == "default")):
		token["project"], token["catalog"] = doc{"id": Project, "name": ProjectName}, c.catalog(origin(r))
	case !known || scope != nil:
		Refuse(w, Keystone, http.StatusUnauthorized, unauthorized)
		return
	}
	id := "gAAAAA" + rand.Text() + rand.Text()
	c.tokens[id] = 0
	w.Header().Set("X-Subject-Token", id)
	send(w, http.StatusCreated, doc{"token": token})
}

// catalog has URLs with a version and without, as real ones do. Those of the other
// region and interface lead nowhere.
func (c *Cloud) catalog(base string) (services []any) {
	paths := map[string]string{
		"identity": "/identity", "compute": Nova, "network": "/network/", "image": "/image", "load-balancer": "/load-balancer", "volumev3": Cinder,
	}
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		endpoint := func(region, visibility, path string) doc {
			return doc{"id": newID(), "interface": visibility, "region": region, "region_id": region, "url": base + path}
		}
		if !slices.Contains(c.conditions.Without, name) {
			services = append(services, doc{"id": newID(), "type": name, "name": name, "endpoints": []any{
				endpoint("RegionTwo", "public", "/two"+paths[name]), endpoint(Region, "internal", "/internal"+paths[name]), endpoint(Region, "public", paths[name]),
			}})
		}
	}
	return services
}

func (c *Cloud) admits(r *http.Request) bool {
	token := r.Header.Get("X-Auth-Token")
	uses, issued := c.tokens[token]
	if issued {
		c.tokens[token]++
	}
	return issued && (c.conditions.TokenUses == 0 || uses < c.conditions.TokenUses)
}

// Issued returns every token that a login has been given.
func (c *Cloud) Issued() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.tokens))
}

package digitaloceansim

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

type tag struct {
	Name string `json:"name"`
}

func (t *tag) identity() (id, name string) { return t.Name, t.Name }

var tagSyntax = regexp.MustCompile(`^[\w:-]{1,255}$`)

type tagging struct {
	Resources []struct {
		ID   string `json:"resource_id"`
		Type string `json:"resource_type"`
	} `json:"resources"`
}

func (c *Cloud) routeTags() {
	c.tags.serve(c, "/v2/tags", "tag", nil)
	c.tags.view = func(t *tag) any {
		count := 0
		for _, list := range c.bearers() {
			if slices.Contains(*list, t.Name) {
				count++
			}
		}
		return members{"name": t.Name, "resources": members{"count": count}}
	}
	c.route("POST /v2/tags", with(func(_ *http.Request, in tag) (reply, error) {
		names, err := c.ensureTags([]string{in.Name})
		if err != nil {
			return reply{}, err
		}
		return c.tags.reply(http.StatusCreated, &tag{names[0]}), nil
	}))
	c.route("DELETE /v2/tags/{id}", c.tags.at(func(_ *http.Request, t *tag) (reply, error) {
		for _, list := range c.bearers() {
			*list = without(*list, t.Name)
		}
		for _, f := range c.firewalls.items {
			f.Tags = without(f.Tags, t.Name)
		}
		c.tags.remove(t)
		return noContent, nil
	}))
	for _, method := range []string{http.MethodPost, http.MethodDelete} {
		c.route(method+" /v2/tags/{id}/resources", change(&c.tags, func(t *tag, in tagging) (reply, error) {
			for _, r := range in.Resources {
				list := c.bearers()[r.Type+"/"+r.ID]
				if list == nil {
					return reply{}, errNotFound
				}
				if *list = without(*list, t.Name); method == http.MethodPost {
					*list = append(*list, t.Name)
				}
			}
			return noContent, nil
		}))
	}
}

// bearers maps "kind/ID" to the tags of each resource that takes any.
func (c *Cloud) bearers() map[string]*[]string {
	all := map[string]*[]string{}
	for _, d := range c.droplets.items {
		all["droplet/"+text(d.ID)] = &d.Tags
	}
	for _, v := range c.volumes.items {
		all["volume/"+v.ID] = &v.Tags
	}
	return all
}

// ensureTags makes those that are new, and returns each as it was first spelt.
func (c *Cloud) ensureTags(names []string) ([]string, error) {
	spelt := []string{}
	for _, name := range names {
		if !tagSyntax.MatchString(name) {
			return nil, invalid("tag %q is invalid", name)
		}
		t, exists := c.tags.first(func(t *tag) bool { return strings.EqualFold(t.Name, name) })
		if !exists {
			t = &tag{name}
			c.tags.add(http.StatusCreated, t)
		}
		spelt = append(spelt, t.Name)
	}
	return spelt, nil
}

func (c *Cloud) requireTags(names []string) error {
	for _, name := range names {
		if _, ok := c.tags.find(name); !ok {
			return invalid("tag %s does not exist", name)
		}
	}
	return nil
}

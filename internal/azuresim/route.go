package azuresim

import (
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	inGroup   = regexp.MustCompile(`^/resourcegroups/[^/]+`)
	tagFilter = regexp.MustCompile(`^tagName eq '([^']*)' and tagValue eq '([^']*)'$`)
)

func groupOf(id string) string { return strings.Join(strings.Split(id, "/")[:5], "/") }

func (c *Cloud) find(id string) *resource { return c.resources[strings.ToLower(id)] }

// route ignores the case of a path, as Azure does.
func (c *Cloud) route(r call) (status int, reply any, err *refusal) {
	at, ok := strings.CutPrefix(strings.ToLower(r.URL.Path), Subscription+"/")
	at = "/" + at
	switch reading := r.Method == http.MethodGet; {
	case !ok:
		return 0, nil, refuse(http.StatusNotFound, "SubscriptionNotFound", "The subscription could not be found.")
	case reading && strings.Contains(at, "/operation"):
		return c.report(r, path.Base(at))
	case reading && at == "/providers/microsoft.compute/skus":
		return http.StatusOK, Object{"value": c.sizesIn(r.URL.Query().Get("$filter"))}, nil
	case reading && strings.Contains(at, "/artifacttypes/vmimage/"):
		reply, err = c.imageVersions(at)
		return http.StatusOK, reply, err
	case reading && at == "/providers/microsoft.compute/virtualmachines":
		return c.list(r, func(found *resource) bool { return found.kind == virtualMachines })
	case reading && at == "/resourcegroups":
		tag := tagFilter.FindStringSubmatch(r.URL.Query().Get("$filter"))
		return c.list(r, func(found *resource) bool {
			return found.kind == resourceGroups && (tag == nil || member(found.body, "tags")[tag[1]] == tag[2])
		})
	case at == inGroup.FindString(at):
		return c.item(r, resourceGroups, Subscription+"/resourceGroups/"+path.Base(r.URL.Path))
	}
	group := c.find(Subscription + inGroup.FindString(at))
	if group == nil {
		return 0, nil, refuse(http.StatusNotFound, "ResourceGroupNotFound", "Resource group '%s' could not be found.", path.Base(inGroup.FindString(at)))
	}
	return c.routeInGroup(r, group, r.URL.Path[len(group.id):])
}

func (c *Cloud) routeInGroup(r call, group *resource, at string) (int, any, *refusal) {
	reading := r.Method == http.MethodGet
	if reading && at == "/resources" {
		return c.list(r, func(found *resource) bool {
			return found != group && found.kind != roleAssignments && groupOf(found.id) == group.id
		})
	}
	for _, k := range kinds {
		i := strings.LastIndex(strings.ToLower(at), strings.ToLower(k.dir("")))
		if i < 0 || i > 0 && k != roleAssignments {
			continue
		}
		scope, rest := group.id+at[:i], strings.Split(at[i+len(k.dir("")):], "/")[1:]
		if i > 0 && c.resolve(scope) == "" {
			return 0, nil, refuse(http.StatusNotFound, "ResourceNotFound", "The scope %s was not found.", scope)
		}
		switch {
		case len(rest) == 0 && reading:
			return c.list(r, func(found *resource) bool {
				// A scope inherits assignments.
				above, _, _ := strings.Cut(strings.ToLower(found.id), strings.ToLower(k.dir("")))
				return found.kind == k && strings.HasPrefix(strings.ToLower(scope)+"/", above+"/")
			})
		case len(rest) == 1:
			return c.item(r, k, k.dir(scope)+"/"+rest[0])
		case len(rest) == 2 && r.Method == http.MethodPost && k == virtualMachines:
			return c.act(r, k.dir(scope)+"/"+rest[0], rest[1])
		}
	}
	return 0, nil, refuse(http.StatusBadRequest, "NoRegisteredProviderFound", "No provider takes %s %s.", r.Method, r.URL.Path)
}

// list pages by a key, so that each item is shown once.
func (c *Cloud) list(r call, wanted func(*resource) bool) (int, any, *refusal) {
	size, query := c.conditions.PageSize, r.URL.Query()
	if size == 0 {
		size = 1000
	}
	found := map[string]*resource{}
	for key, each := range c.resources {
		if c.conditions.Shuffle {
			hash := fnv.New32a()
			_, _ = hash.Write([]byte(key)) // never fails
			key = encode(hash.Sum32()) + key
		}
		if key > query.Get("$skiptoken") && wanted(each) && time.Since(each.made) >= c.conditions.Lag {
			found[key] = each
		}
	}
	keys, reply, items := slices.Sorted(maps.Keys(found)), Object{}, []Object{}
	for _, key := range keys[:min(size, len(keys))] {
		item := c.show(found[key], query.Get("statusOnly") == "true")
		if strings.HasSuffix(r.URL.Path, "/resources") {
			item = Object{"id": item["id"], "name": item["name"], "type": item["type"], "location": item["location"], "tags": item["tags"]}
		} else if query.Get("statusOnly") == "true" {
			item = Object{"id": item["id"], "name": item["name"], "properties": Object{"instanceView": At(item, "properties/instanceView")}}
		}
		items = append(items, item)
	}
	if reply["value"] = items; len(keys) > size {
		query.Set("$skiptoken", keys[size-1])
		reply["nextLink"] = "http://" + r.Host + r.URL.EscapedPath() + "?" + query.Encode()
	}
	return http.StatusOK, reply, nil
}

// show renders a resource. An operation on it ends afterwards, since it has now been seen under way.
func (c *Cloud) show(r *resource, power bool) Object {
	shown := c.render(r, power)
	c.finish(r.busy)
	return shown
}

func (c *Cloud) render(r *resource, power bool) Object {
	shown := clone(r.body)
	if r.kind.stateful {
		member(shown, "properties")["provisioningState"] = r.state
	}
	if power {
		member(shown, "properties")["instanceView"] = Object{"statuses": []Object{{"code": "ProvisioningState/" + strings.ToLower(r.state)}, {"code": "PowerState/" + r.power}}}
	}
	if r.kind == disks {
		for _, user := range c.usersOf(r) {
			shown["managedBy"] = user.id
		}
	}
	if r.kind.namespace == "Microsoft.Compute" && c.conditions.Shuffle {
		// Compute often has the group in upper case.
		group := groupOf(r.id)
		shown["id"] = path.Dir(group) + "/" + strings.ToUpper(path.Base(group)) + r.id[len(group):]
	}
	walk(shown["properties"], func(o Object) {
		for _, value := range o {
			if list, ok := value.([]any); ok && c.conditions.Shuffle {
				rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
			}
		}
	})
	return shown
}

package gcpsim

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	// linkBase starts every link. Its host is not the API's.
	linkBase  = "https://www.googleapis.com/compute/v1/"
	inProject = "projects/" + Project + "/"
)

var (
	computePath = regexp.MustCompile(`^(` + inProject + `(global|regions/` + Region + `|zones/` + Region + `-[abc])/(\w+))(?:/([^/]+)(?:/(\w+))?)?$`)
	validName   = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
	nameFilter  = regexp.MustCompile(`^name eq "([^"]+)"$`)
)

func kindOf(at string) string { return path.Base(path.Dir(at)) }

// resolve gives the path of a link, which may be partial.
func resolve(link string) string {
	if at := strings.TrimPrefix(link, linkBase); strings.HasPrefix(at, "projects/") {
		return at
	}
	return inProject + link
}

func (c *Cloud) compute(r request) (any, *refusal) {
	if found := c.catalog(r.path); found != nil && r.method == http.MethodGet {
		return found, nil
	}
	parts := computePath.FindStringSubmatch(r.path)
	if parts == nil {
		return nil, notFound(r.path)
	}
	dir, place, collection, name, verb := parts[1], parts[2], parts[3], parts[4], parts[5]
	at := dir + "/" + name
	if op := c.byRequest[r.query.Get("requestId")]; op != nil {
		return op.Object, nil
	} else if op := c.operations[at]; op != nil && r.method == http.MethodGet {
		return c.show(op), nil
	}
	scope, _, _ := strings.Cut(place, "/")
	k, it := kinds[collection], c.items[at]
	switch {
	case collection != "operations" && !strings.Contains(k.scopes, scope), name != "" && it == nil:
		return nil, notFound(r.path)
	case name == "" && r.method == http.MethodGet:
		return c.list(r, dir)
	case name == "" && r.method == http.MethodPost && collection != "operations":
		return c.insert(r, dir, k)
	case name == "":
	case verb == "" && r.method == http.MethodGet:
		return only(it.Object, r.query.Get("fields")), nil
	case verb == "listNetworkEndpoints":
		return c.listEndpoints(r, at), nil
	case it.busy:
		return nil, notReady(at)
	case verb == "" && r.method == http.MethodDelete:
		return c.delete(r, at)
	case verb == "" && r.method == http.MethodPatch && k.patches != "":
		return c.patch(r, at, k)
	case r.method == http.MethodPost && slices.Contains(strings.Fields(k.verbs), verb):
		effect, err := c.prepare(verb, at, r.body)
		if err != nil {
			return nil, err
		}
		return c.begin(r, verb, at, func() *refusal { effect(); return nil }, nil)
	}
	return nil, notFound(r.path)
}

func (c *Cloud) list(r request, dir string) (any, *refusal) {
	pattern := ".*"
	if filter := r.query.Get("filter"); filter != "" {
		pattern = "("
		if parts := nameFilter.FindStringSubmatch(filter); parts != nil {
			pattern = parts[1]
		}
	}
	names, err := regexp.Compile("^(?:" + pattern + ")$")
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "invalid", "Invalid value for field 'filter': '%s'. Invalid list filter expression.", r.query.Get("filter"))
	}
	all := append(c.showOperations(dir, names.MatchString), c.listed(dir)...)
	all = slices.DeleteFunc(all, func(o Object) bool { return !names.MatchString(nameOf(o)) })
	_, fields, _ := strings.Cut(strings.TrimSuffix(r.query.Get("fields"), ")"), "items(")
	for i := range all {
		all[i] = only(all[i], fields)
	}
	return c.paged(r, "items", all, nameOf), nil
}

// only gives a partial reply.
func only(o Object, fields string) Object {
	part := maps.Clone(o)
	maps.DeleteFunc(part, func(key string, _ any) bool { return fields != "" && !slices.Contains(strings.Split(fields, ","), key) })
	return part
}

// links calls visit with each link to another resource, and stores what it returns.
func links(value any, key string, visit func(link string) string) any {
	switch value := value.(type) {
	case Object:
		for name, member := range value {
			if name != "labels" {
				value[name] = links(member, name, visit)
			}
		}
	case []any:
		for i, element := range value {
			value[i] = links(element, key, visit)
		}
	case string:
		if slices.Contains([]string{"network", "subnetwork", "healthChecks", "group", "backendService", "target", "source"}, key) {
			return visit(value)
		}
	}
	return value
}

// check completes the links of a resource, whose ends must be ready, and applies the rules of its kind.
func (c *Cloud) check(at string, o Object, k kind) (err *refusal) {
	links(o, "", func(link string) string {
		if other := c.items[resolve(link)]; other == nil {
			err = notFound(resolve(link))
		} else if other.unusable {
			err = notReady(resolve(link))
		}
		return linkBase + resolve(link)
	})
	for _, field := range strings.Fields(k.requires) {
		if err == nil && o[field] == nil {
			err = refuse(http.StatusBadRequest, "required", "Required field 'resource.%s' not specified", field)
		}
	}
	if fill(o, k.defaults); err == nil && k.check != nil {
		err = k.check(c, at, o)
	}
	return err
}

func (c *Cloud) fingerprint() string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%08d", c.next()))
}

func (c *Cloud) identify(at string, o Object, k kind) {
	o["id"], o["name"], o["selfLink"] = fmt.Sprint(7_000_000_000_000_000_000+int64(c.next())), path.Base(at), linkBase+at
	if k.fingerprinted {
		o["fingerprint"] = c.fingerprint()
	}
	if k.labelled() {
		o["labelFingerprint"] = c.fingerprint()
	}
}

func (c *Cloud) insert(r request, dir string, k kind) (any, *refusal) {
	o := r.body
	at := dir + "/" + nameOf(o)
	switch {
	case !validName.MatchString(nameOf(o)):
		return nil, invalid("name", "'%s'. Must be a match of regex '%s'", nameOf(o), validName)
	case c.items[at] != nil:
		return nil, refuse(http.StatusConflict, "alreadyExists", "The resource '%s' already exists", at)
	case o["labels"] != nil && !k.labelsAtOnce:
		return nil, invalid("labels", "this kind takes none as it is made")
	}
	if err := checkLabels(o); err != nil {
		return nil, err
	} else if err := c.check(at, o, k); err != nil {
		return nil, err
	}
	c.identify(at, o, k)
	c.add(at, o)
	return c.begin(r, "insert", at, func() *refusal {
		if k.ready == nil {
			return nil
		}
		return k.ready(c, at, o)
	}, func() { delete(c.items, at) })
}

func stale(what string) *refusal {
	return refuse(http.StatusPreconditionFailed, "conditionNotMet", "%s fingerprint either invalid or the resource has changed", what)
}

func (c *Cloud) patch(r request, at string, k kind) (any, *refusal) {
	it := c.items[at]
	if k.fingerprinted && r.body["fingerprint"] != it.Object["fingerprint"] {
		return nil, stale("Resource")
	}
	next := clone(it.Object).(Object)
	for key, value := range r.body {
		if !slices.Contains(strings.Fields(k.patches), key) && string(encode(value)) != string(encode(next[key])) {
			return nil, invalid(key, "it cannot be changed")
		}
		if inner := child(next, key); inner != nil && child(r.body, key) != nil {
			maps.Copy(inner, child(r.body, key))
		} else if list, isList := value.([]any); value == nil || isList && len(list) == 0 {
			delete(next, key)
		} else {
			next[key] = value
		}
	}
	if err := c.check(at, next, k); err != nil {
		return nil, err
	}
	if k.fingerprinted {
		next["fingerprint"] = c.fingerprint()
	}
	return c.begin(r, "patch", at, func() *refusal { it.Object = next; return nil }, nil)
}

// userOf finds a resource that keeps another from being deleted.
func (c *Cloud) userOf(at string) string {
	ip, subnetwork := text(c.items[at].Object, "address"), c.items[at].Object["subnetwork"]
	for _, other := range slices.Sorted(maps.Keys(c.items)) {
		o := c.items[other].Object
		uses := ip != "" && (o["IPAddress"] == ip && o["subnetwork"] == subnetwork || accessOf(o)["natIP"] == ip)
		links(o, "", func(link string) string { uses = uses || link == linkBase+at; return link })
		if uses {
			return other
		}
	}
	return ""
}

func (c *Cloud) delete(r request, at string) (any, *refusal) {
	o := c.items[at].Object
	inUse := func(reason string) *refusal {
		if user := c.userOf(at); user != "" {
			return refuse(http.StatusBadRequest, reason, "The resource '%s' is already being used by '%s'", at, user)
		}
		return nil
	}
	// For a network it is the operation that finds out.
	if err := inUse("resourceInUseByAnotherResource"); err != nil && kindOf(at) != "networks" {
		return nil, err
	} else if o["deletionProtection"] == true {
		return nil, refuse(http.StatusBadRequest, "invalid", "Invalid resource usage: 'Resource cannot be deleted if it's protected against deletion.'.")
	}
	return c.begin(r, "delete", at, func() *refusal {
		if err := inUse("RESOURCE_IN_USE_BY_ANOTHER_RESOURCE"); err != nil {
			return err
		}
		if delete(c.items, at); kindOf(at) == "instances" {
			c.release(at, o)
		}
		return nil
	}, nil)
}

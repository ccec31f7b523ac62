package hetznersim

import (
	"net/http"
	"slices"
	"strings"
)

type location struct {
	id                        int64
	name, zone, city, country string
}

var locations = []location{
	{1, "fsn1", "eu-central", "Falkenstein", "DE"}, {2, "nbg1", "eu-central", "Nuremberg", "DE"}, {3, "hel1", "eu-central", "Helsinki", "FI"},
	{4, "ash", "us-east", "Ashburn, VA", "US"}, {5, "hil", "us-west", "Hillsboro, OR", "US"}, {6, "sin", "ap-southeast", "Singapore", "SG"},
}

func (l location) key() (int64, string) { return l.id, l.name }

func (l location) view() members {
	return members{
		"id": l.id, "name": l.name, "network_zone": l.zone, "city": l.city, "country": l.country,
		"description": l.city, "latitude": 0, "longitude": 0,
	}
}

type serverType struct {
	id            int64
	name, arch    string
	cores, memory int
	// sold and retired list locations.
	sold, retired string
}

const europe = "fsn1 nbg1 hel1"

var serverTypes = []serverType{
	{22, "cpx11", "x86", 2, 2, "ash hil", europe},
	{23, "cpx21", "x86", 3, 4, "ash hil", europe},
	{45, "cax11", "arm", 2, 4, europe, ""},
	{93, "cax21", "arm", 4, 8, europe, ""},
	{96, "ccx13", "x86", 2, 8, europe + " ash hil sin", ""},
	{104, "cx22", "x86", 2, 4, "", europe},
	{109, "cpx22", "x86", 2, 4, europe + " sin", ""},
	{114, "cx23", "x86", 2, 4, europe, ""},
	{115, "cx33", "x86", 4, 8, europe, ""},
	{116, "cx43", "x86", 8, 16, europe, ""},
}

const longAgo = "2025-01-01T00:00:00Z"

func (t serverType) key() (int64, string) { return t.id, t.name }

func (t serverType) soldIn(l location) bool { return slices.Contains(strings.Fields(t.sold), l.name) }

func (t serverType) view() members {
	var where []members
	for _, l := range locations {
		m := members{"id": l.id, "name": l.name, "available": t.soldIn(l), "recommended": false, "deprecation": nil}
		if slices.Contains(strings.Fields(t.retired), l.name) {
			m["deprecation"] = members{"announced": longAgo, "unavailable_after": longAgo}
		} else if !t.soldIn(l) {
			continue
		}
		where = append(where, m)
	}
	return members{
		"id": t.id, "name": t.name, "description": strings.ToUpper(t.name), "architecture": t.arch, "cores": t.cores, "memory": t.memory,
		"disk": 40, "cpu_type": "shared", "storage_type": "local", "deprecated": t.sold == "", "prices": []members{}, "locations": where,
	}
}

// image is a snapshot if it has no name.
type image struct {
	id         int64
	name, arch string
}

// Snapshot is the ID of an x86 image of the project's own.
const Snapshot = 900001

var images = []image{
	{114690387, "debian-12", "x86"}, {114690389, "debian-12", "arm"},
	{161547269, "ubuntu-24.04", "x86"}, {161547270, "ubuntu-24.04", "arm"},
	{Snapshot, "", "x86"},
}

func (i image) key() (int64, string) { return i.id, i.name }

func (i image) view() members {
	m := members{
		"id": i.id, "name": nil, "description": i.name, "architecture": i.arch, "type": "snapshot", "status": "available",
		"os_flavor": "unknown", "os_version": nil, "disk_size": 5, "image_size": nil, "created": longAgo, "created_from": nil,
		"bound_to": nil, "deleted": nil, "deprecated": nil, "labels": members{}, "protection": members{"delete": false},
	}
	if flavor, version, ok := strings.Cut(i.name, "-"); ok {
		m["name"], m["type"], m["os_flavor"], m["os_version"] = i.name, "system", flavor, version
	}
	return m
}

type balancerType struct {
	id                int64
	name              string
	services, targets int
}

var balancerTypes = []balancerType{{1, "lb11", 5, 25}, {2, "lb21", 15, 75}, {3, "lb31", 30, 150}}

func (t balancerType) key() (int64, string) { return t.id, t.name }

func (t balancerType) view() members {
	return members{
		"id": t.id, "name": t.name, "description": strings.ToUpper(t.name), "deprecated": nil, "prices": []members{},
		"max_services": t.services, "max_targets": t.targets, "max_connections": 10000, "max_assigned_certificates": 10,
	}
}

type entry interface {
	key() (id int64, name string)
	view() members
}

func lookUp[T entry](list []T, field string, wanted idOrName) (none T, err error) {
	for _, e := range list {
		if wanted.is(e.key()) {
			return e, nil
		}
	}
	return none, invalid(field, "unknown "+field)
}

// offered returns a copy of list without what has been withdrawn.
func offered[T entry](c *Cloud, list []T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(e T) bool {
		_, name := e.key()
		return slices.Contains(c.conditions.Withdrawn, name)
	})
}

func (c *Cloud) routeCatalog() {
	serveCatalog(c, "location", locations)
	serveCatalog(c, "server_type", serverTypes)
	serveCatalog(c, "image", images)
	serveCatalog(c, "load_balancer_type", balancerTypes)
}

func serveCatalog[T entry](c *Cloud, kind string, list []T) {
	c.route("GET", "/"+kind+"s", func(r *http.Request) (reply, error) {
		return page(c, r, kind+"s", T.view, slices.DeleteFunc(offered(c, list), func(e T) bool {
			return slices.ContainsFunc([]string{"name", "type", "status", "architecture"}, func(filter string) bool {
				return r.URL.Query().Has(filter) && e.view()[filter] != r.URL.Query().Get(filter)
			})
		}))
	})
	c.route("GET", "/"+kind+"s/{id}", func(r *http.Request) (reply, error) {
		e, err := lookUp(offered(c, list), kind, idOrName(r.PathValue("id")))
		if err != nil {
			return reply{}, notFound(kind)
		}
		return reply{http.StatusOK, members{kind: e.view()}}, nil
	})
}

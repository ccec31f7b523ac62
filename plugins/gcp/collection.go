package main

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// object is a JSON object in a request or a manifest.
type object = map[string]any

type scope int

const (
	global scope = iota
	regional
	zonal
)

// collection is one of Compute's lists of resources.
type collection struct {
	scope scope
	name  string
}

var (
	networks           = collection{global, "networks"}
	firewalls          = collection{global, "firewalls"}
	globalHealthChecks = collection{global, "healthChecks"}
	httpHealthChecks   = collection{global, "httpHealthChecks"}
	subnetworks        = collection{regional, "subnetworks"}
	routers            = collection{regional, "routers"}
	addresses          = collection{regional, "addresses"}
	healthChecks       = collection{regional, "healthChecks"}
	backendServices    = collection{regional, "backendServices"}
	targetPools        = collection{regional, "targetPools"}
	forwardingRules    = collection{regional, "forwardingRules"}
	regionalDisks      = collection{regional, "disks"}
	endpointGroups     = collection{zonal, "networkEndpointGroups"}
	instanceGroups     = collection{zonal, "instanceGroups"}
	instances          = collection{zonal, "instances"}
	disks              = collection{zonal, "disks"}
)

// in returns the collection's path. Only a zonal one needs the zone. No name needs
// escaping, since validate admits only those that Google does.
func (c collection) in(cloud config, zone string) string {
	place := [...]string{global: "global", regional: "regions/" + cloud.Region, zonal: "zones/" + zone}[c.scope]
	return "/projects/" + cloud.Project + "/" + place + "/" + c.name
}

// pathOf turns a resource's link, which names another host than the API's, into its path.
func pathOf(link string) string {
	if i := strings.Index(link, "/projects/"); i >= 0 {
		return link[i:]
	}
	return ""
}

// head is what the plugin reads of a resource of any kind. Each has only some of it.
type head struct {
	ID               string            `json:"id"`
	Name             string            `json:"name"`
	Description      string            `json:"description"`
	Link             string            `json:"selfLink"`
	Status           string            `json:"status"`
	Fingerprint      string            `json:"fingerprint"`
	Labels           map[string]string `json:"labels"`
	LabelFingerprint string            `json:"labelFingerprint"`
	TagsFingerprint  string            `json:"tagsFingerprint" select:"tags/fingerprint"`
	Address          string            `json:"address"`
	NetworkIP        string            `json:"networkIP" select:"networkInterfaces/networkIP"`
	NatIP            string            `json:"natIP" select:"networkInterfaces/accessConfigs/natIP"`
}

// resource is a head, and the members that S has fields for.
type resource[S any] struct {
	head
	Spec S `json:"spec" select:"."`
}

// instanceFields leave out the metadata, which is large and holds a host key.
const instanceFields = "id,name,description,selfLink,status,labels,labelFingerprint,machineType,tags,networkInterfaces"

// find returns nil if nothing is at the path.
func find[T any](api sdk.API, at string) (*T, error) {
	if path.Base(path.Dir(at)) == instances.name {
		at += "?fields=" + url.QueryEscape(instanceFields)
	}
	found := new(T)
	if err := api.Select(sdk.Request{Method: "GET", URL: at}, abi.FormatJSON, found); sdk.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return found, nil
}

// withQuery adds the parameters that are not empty.
func withQuery(at string, parameters map[string]string) string {
	query := url.Values{}
	for name, value := range parameters {
		if value != "" {
			query.Set(name, value)
		}
	}
	return strings.TrimSuffix(at+"?"+query.Encode(), "?")
}

// list reads a page of the resources whose whole name matches a regular expression.
func list[T any](at, names, pageToken string) ([]T, string, error) {
	query := map[string]string{"pageToken": pageToken}
	if names != "" {
		query["filter"] = `name eq "` + names + `"`
	}
	if path.Base(at) == instances.name {
		query["fields"] = "nextPageToken,items(" + instanceFields + ")"
	}
	return sdk.List[T](compute, withQuery(at, query), "items", "nextPageToken")
}

// page is list over all the region's zones, if the collection is zonal. Its cursor is
// the zones that are left and a page's token.
func page[T any](cluster abi.Cluster, c collection, names, cursor string) (items []T, next string, err error) {
	cloud := configOf(cluster)
	zones, pageToken, _ := strings.Cut(cursor, " ")
	if c.scope == zonal && cursor == "" {
		all, err := zonesOf(cloud)
		if err != nil {
			return nil, "", err
		}
		zones = strings.Join(all, ",")
	}
	zone, later, _ := strings.Cut(zones, ",")
	if items, next, err = list[T](c.in(cloud, zone), names, pageToken); next == "" {
		return items, later, err
	}
	return items, zones + " " + next, err
}

func all[T any](cluster abi.Cluster, c collection, names string) ([]T, error) {
	return sdk.AllPages(func(cursor string) ([]T, string, error) { return page[T](cluster, c, names, cursor) })
}

func zonesOf(cloud config) ([]string, error) {
	region, err := find[struct {
		Zones []string `json:"zones"`
	}](compute, "/projects/"+cloud.Project+"/regions/"+cloud.Region)
	if region == nil || len(region.Zones) == 0 {
		return nil, cmp.Or(err, sdk.Fatal("check cloud.project and cloud.region", "there is no project %s, or it has no region %s", cloud.Project, cloud.Region))
	}
	for i, link := range region.Zones {
		region.Zones[i] = path.Base(link)
	}
	slices.Sort(region.Zones)
	return region.Zones, nil
}

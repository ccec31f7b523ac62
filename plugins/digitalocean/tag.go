package main

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var tags = collection[apiTag]{"/v2/tags", "tag"}

type apiTag struct {
	Name      string `json:"name"`
	Resources struct {
		Count int `json:"count"`
	} `json:"resources"`
}

// clusterTag is on all the cluster's droplets.
func clusterTag(cluster abi.Cluster) string { return tagMark + cluster.Name + ":" + cluster.ID }

// roleTag is what firewalls and the load balancer find their droplets by.
func roleTag(cluster abi.Cluster, role abi.Role) string {
	return clusterTag(cluster) + ":" + string(role)
}

// volumeTag is not clusterTag, since it must outlive the cluster if a volume does.
func volumeTag(cluster abi.Cluster) string { return clusterTag(cluster) + volumeSuffix }

const volumeSuffix = ":volume"

type tagSpec struct {
	Tag string `json:"tag,omitempty"`
}

// A tag is a resource of the team's. It must exist before a firewall names it, and
// stays when nothing bears it.
var tag = sdk.Kind[tagSpec, outputs]{
	Name:    "tag",
	Fields:  sdk.Fields(abi.ChangeCreateOnly, "tag"),
	Observe: observeTags,
	Create: func(w sdk.Write[tagSpec, outputs]) (result, error) {
		made, err := tags.create(object{"name": w.Spec.Tag})
		return result{Outputs: outputs{ID: made.Name}}, err
	},
	// DigitalOcean would not refuse, but take it off whatever bears it.
	Delete: func(w sdk.Write[tagSpec, outputs]) (string, error) {
		bearers, err := dropletsTagged(w.Actual.ID)
		if err := cmp.Or(err, sdk.BlockedBy(bearers)); err != nil {
			return "", err
		}
		return "", tags.remove(w.Actual.ID)
	},
}

func observeTags(cluster abi.Cluster, cursor string) (page sdk.Page[tagSpec, outputs], err error) {
	all, next, err := tags.page(nil, cursor)
	for _, t := range all {
		rest, ours := strings.CutPrefix(t.Name, tagMark+cluster.Name+":")
		clusterID, role, hasRole := strings.Cut(rest, ":")
		task := cluster.Name
		if hasRole {
			task, ours = roleTask(cluster, abi.Role(role)), ours && slices.Contains(roles, abi.Role(role))
		}
		if owner, ok := ownerByName(cluster, task+nameMark+clusterID, task); ok && ours {
			page.Items = append(page.Items, sdk.Item[tagSpec, outputs]{Owner: owner, ID: t.Name, Outputs: outputs{ID: t.Name}})
		}
	}
	page.Next = next
	return page, err
}

func tagged(name string) url.Values { return url.Values{"tag_name": {name}} }

// dropletsTagged names the first few droplets that bear a tag.
func dropletsTagged(name string) (names []string, err error) {
	const most = 5
	found, _, err := droplets.page(tagged(name), "")
	for _, d := range found[:min(len(found), most)] {
		names = append(names, d.named("droplet"))
	}
	return names, err
}

// usersTags are the file's, each as "key:value" or "key".
func usersTags(cluster abi.Cluster) (list []string) {
	for _, key := range slices.Sorted(maps.Keys(cluster.Tags)) {
		list = append(list, joinTag(key, cluster.Tags[key]))
	}
	return list
}

func joinTag(key, value string) string {
	if value == "" {
		return key
	}
	return key + ":" + value
}

// folded is how tags are compared. A tag keeps the case in which anyone in the
// team first wrote it.
func folded(list []string) []string {
	out := make([]string, len(list))
	for i, name := range list {
		out[i] = strings.ToLower(name)
	}
	return out
}

// addTag makes the tag unless it exists, which also tells its spelling.
func addTag(name, kind string, resource id) error {
	made, err := tags.create(object{"name": name})
	if err != nil {
		return err
	}
	return changeTag("POST", made.Name, kind, resource)
}

func changeTag(method, name, kind string, resource id) error {
	return api.JSON(method, tags.at(id(name))+"/resources", object{"resources": []object{{"resource_id": resource, "resource_type": kind}}}, nil)
}

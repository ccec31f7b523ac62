package main

import (
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// category holds the tags of one cluster, so that none is ever another's to lose.
var category = bareKind{
	Name: "category",
	Observe: func(cluster abi.Cluster, _ string) (page barePage, err error) {
		found, err := readLabel(pathCategories, categoryID(cluster))
		if found.ID != "" {
			page.Items = []bareItem{{Owner: owned(cluster, cluster.Name), ID: found.ID, Outputs: outputs{ID: found.ID}}}
		}
		return page, err
	},
	Create: func(w bareWrite) (result, error) {
		id := categoryID(w.Cluster)
		return createLabel(pathCategories, label{id, ownName(w.Cluster)}, members{"category_id": id, "cardinality": "MULTIPLE", "associable_types": []string{typeVM}})
	},
	Delete: func(w bareWrite) (string, error) {
		left, err := tagsInCategory(w.Cluster) // they would go with it
		if err != nil {
			return "", err
		}
		var users []string
		for _, t := range left {
			users = append(users, "the tag "+strconv.Quote(t.Name))
		}
		if err := sdk.BlockedBy(users); err != nil {
			return "", err
		}
		return "", deleteLabel(pathCategories, w.Actual.ID)
	},
}

type tagSpec struct {
	Name     string            `json:"name,omitempty"`
	Category sdk.Value[string] `json:"category,omitzero"`
}

var tag = sdk.Kind[tagSpec, outputs]{
	Name:   "tag",
	Uses:   []string{category.Name},
	Fields: sdk.Fields(abi.ChangeCreateOnly, "name", "category"),
	Observe: func(cluster abi.Cluster, _ string) (page sdk.Page[tagSpec, outputs], err error) {
		tags, err := ownTags(cluster)
		for _, t := range tags {
			page.Items = append(page.Items, sdk.Item[tagSpec, outputs]{Owner: owned(cluster, tagTask(t.Name)), ID: t.ID, Outputs: outputs{ID: t.ID}})
		}
		return page, err
	},
	Create: func(w sdk.Write[tagSpec, outputs]) (result, error) {
		id := tagID(w.Cluster, w.Spec.Name)
		return createLabel(pathTags, label{id, w.Spec.Name}, members{"tag_id": id, "category_id": w.Spec.Category.Get()})
	},
	Delete: func(w sdk.Write[tagSpec, outputs]) (string, error) { return "", deleteLabel(pathTags, w.Actual.ID) },
}

// tagTask escapes spaces and all but ASCII, which a tag's name may have and a task's may not.
func tagTask(name string) string { return url.PathEscape(name) }

func tagName(key, value string) string {
	if value == "" {
		return key
	}
	return key + "=" + value
}

// tagNames are those of every VM. The first finds one that has been moved out of the cluster's folder.
func tagNames(cluster abi.Cluster) []string {
	names := []string{tagName(sdk.LabelCluster, cluster.Name)}
	for _, key := range slices.Sorted(maps.Keys(cluster.Tags)) {
		names = append(names, tagName(key, cluster.Tags[key]))
	}
	return names
}

func tagsInCategory(cluster abi.Cluster) (tags []label, err error) {
	ids, err := rest[[]string]("POST", withAction(withID(pathTags, categoryID(cluster)), "list-tags-for-category"), members{"category_id": categoryID(cluster)})
	for _, id := range slices.Sorted(slices.Values(ids)) {
		if t, err := readLabel(pathTags, id); err != nil {
			return nil, err
		} else if t.ID != "" {
			tags = append(tags, t)
		}
	}
	return tags, sdk.IgnoreNotFound(err)
}

func ownTags(cluster abi.Cluster) ([]label, error) {
	tags, err := tagsInCategory(cluster)
	return slices.DeleteFunc(tags, func(t label) bool { return t.ID != tagID(cluster, t.Name) }), err
}

// taggedObjects returns the names of the cluster's tags on each object that has any.
func taggedObjects(cluster abi.Cluster) (map[ref][]string, error) {
	tags, err := ownTags(cluster)
	if len(tags) == 0 {
		return nil, err
	}
	names := map[string]string{}
	for _, t := range tags {
		names[t.ID] = t.Name
	}
	attached, err := rest[[]struct {
		Tag     string `json:"tag_id"`
		Objects []ref  `json:"object_ids"`
	}]("POST", withAction(pathAssociations, "list-attached-objects-on-tags"), members{"tag_ids": slices.Sorted(maps.Keys(names))})
	found := map[ref][]string{}
	for _, a := range attached {
		for _, object := range a.Objects {
			found[object] = append(found[object], names[a.Tag])
		}
	}
	return found, err
}

// retag takes a VM from the cluster's tags that it has to those that are wanted.
func retag(cluster abi.Cluster, id string, have, want []string) error {
	object := ref{typeVM, id}
	for _, name := range have {
		if !slices.Contains(want, name) {
			_, err := rest[struct{}]("POST", withAction(withID(pathAssociations, tagID(cluster, name)), "detach"), members{"object_id": object})
			if sdk.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	var ids []string
	for _, name := range want {
		if !slices.Contains(have, name) {
			ids = append(ids, tagID(cluster, name))
		}
	}
	if len(ids) == 0 {
		return nil
	}
	batch, err := rest[struct {
		Success bool      `json:"success"`
		Errors  []message `json:"error_messages"`
	}]("POST", withAction(pathAssociations, "attach-multiple-tags-to-object"), members{"object_id": object, "tag_ids": ids})
	if err == nil && !batch.Success {
		err = sdk.Fatal("check that the user may assign tags, and apply again", "vCenter did not tag the VM:%s", sentences(batch.Errors))
	}
	return err
}

package main

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	// pageSize also bounds the names in one selector, which keeps its URL short.
	pageSize = 100
	// strict has the server refuse a field that it would otherwise drop.
	strict = "?fieldValidation=Strict&fieldManager=slipway"
)

// object is a Kubernetes object, or a part of one, on its way to the server.
type object = map[string]any

// meta is the metadata of an object that has been read.
type meta struct {
	Name        string            `json:"name"`
	UID         string            `json:"uid"`
	Version     string            `json:"resourceVersion"`
	Created     time.Time         `json:"creationTimestamp"`
	Deleted     string            `json:"deletionTimestamp"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

type head struct {
	Meta meta `json:"metadata"`
}

func (h head) metadata() meta { return h.Meta }

type stored interface{ metadata() meta }

// resource is one kind of object in the cluster's namespace. T has what is read of it.
type resource[T stored] struct{ apiVersion, kind, plural string }

func (r resource[T]) in(namespace string) string {
	root := "/apis/"
	if r.apiVersion == "v1" {
		root = "/api/"
	}
	return root + r.apiVersion + "/namespaces/" + namespace + "/" + r.plural
}

func (r resource[T]) path(cluster abi.Cluster) string {
	return r.in(url.PathEscape(configOf(cluster).Namespace))
}

func (r resource[T]) at(cluster abi.Cluster, name string) string {
	return r.path(cluster) + "/" + url.PathEscape(name)
}

// page reads one page of the objects that a label selector matches.
func (r resource[T]) page(cluster abi.Cluster, selector, cursor string) ([]T, string, error) {
	var refusal status
	lister := api
	lister.Explain = func(reply sdk.Response, err *abi.Error) {
		explain(reply, err)
		refusal = statusOf(reply)
	}
	read := func(cursor string) ([]T, string, error) {
		query := url.Values{"labelSelector": {selector}, "limit": {strconv.Itoa(pageSize)}}
		if cursor != "" {
			query.Set("continue", cursor)
		}
		return sdk.List[T](lister, r.path(cluster)+"?"+query.Encode(), "items", "metadata/continue")
	}
	items, next, err := read(cursor)
	if sdk.Status(err) == gone && refusal.Metadata.Continue != "" {
		// The snapshot has been compacted. This cursor goes on after the same name, in
		// the present, and so misses nothing that was there all along.
		return read(refusal.Metadata.Continue)
	}
	return items, next, err
}

// byName reads every page.
func (r resource[T]) byName(cluster abi.Cluster, selector string) (map[string]T, error) {
	all, err := sdk.AllPages(func(cursor string) ([]T, string, error) { return r.page(cluster, selector, cursor) })
	found := map[string]T{}
	for _, item := range all {
		found[item.metadata().Name] = item
	}
	return found, err
}

// ofTasks returns the cluster's objects that answer to some tasks, by name.
func (r resource[T]) ofTasks(cluster abi.Cluster, tasks []string) (map[string]T, error) {
	found := map[string]T{}
	for some := range slices.Chunk(tasks, pageSize) {
		all, err := r.byName(cluster, sdk.LabelID+"="+cluster.ID+","+sdk.LabelTask+" in ("+strings.Join(some, ",")+")")
		if err != nil {
			return nil, err
		}
		maps.Copy(found, all)
	}
	return found, nil
}

func (r resource[T]) get(cluster abi.Cluster, name string) (item T, err error) {
	err = api.Select(sdk.Request{Method: "GET", URL: r.at(cluster, name)}, abi.FormatJSON, &item)
	return item, err
}

func send[T any](method, url, contentType string, body object) (item T, err error) {
	request := sdk.Request{Method: method, URL: url, Header: map[string]string{"content-type": contentType}}
	if request.Body, err = json.Marshal(body); err == nil {
		err = api.Select(request, abi.FormatJSON, &item)
	}
	return item, err
}

func (r resource[T]) create(cluster abi.Cluster, body object) (T, error) {
	body["apiVersion"], body["kind"] = r.apiVersion, r.kind
	return send[T]("POST", r.path(cluster)+strict, "application/json", body)
}

// patch lays changes over an object. Objects are merged, a null removes its member, and all else is replaced.
func (r resource[T]) patch(cluster abi.Cluster, name string, changes object) (T, error) {
	return send[T]("PATCH", r.at(cluster, name)+strict, "application/merge-patch+json", changes)
}

// deleting starts the token of a deletion, before the object's name.
const deleting = "deleting "

// remove returns a token while a finalizer holds the object.
func (r resource[T]) remove(cluster abi.Cluster, name, propagation string) (pending string, err error) {
	left, err := send[head]("DELETE", r.at(cluster, name), "application/json", object{"propagationPolicy": propagation})
	switch {
	case sdk.IsNotFound(err):
		return "", nil
	case err != nil || left.Meta.Deleted == "":
		return "", err
	}
	return deleting + name, nil
}

// pollDeletions is for tokens that are all of deletions, among the objects that a selector matches.
func (r resource[T]) pollDeletions(cluster abi.Cluster, selector string, tokens []string) ([]progress, error) {
	left, err := resource[head](r).byName(cluster, selector)
	all := make([]progress, len(tokens))
	for i, token := range tokens {
		if _, exists := left[strings.TrimPrefix(token, deleting)]; !exists {
			all[i].State = abi.PollDone
		}
	}
	return all, err
}

// overlay is the patch for a shared set of labels or annotations.
func overlay(wanted map[string]string, changes []abi.FieldChange, field string) (object, error) {
	unwanted, err := sdk.Unwanted[string](changes, field)
	patch := object{}
	for _, key := range unwanted {
		patch[key] = nil
	}
	for key, value := range wanted {
		patch[key] = value
	}
	return patch, err
}

package main

import (
	"encoding/json"
	"net/url"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var api = sdk.API{Endpoint: "api", Explain: explain}

// explain gives an error the cloud's own words, and says what the user can do. The SDK
// has classed it by its status: Slipway retries a 408, a 429 or a 5xx by itself.
func explain(reply sdk.Response, err *abi.Error) {
	var body struct {
		Error struct{ Code, Message string }
	}
	if json.Unmarshal(reply.Body, &body) != nil || body.Error.Message == "" {
		return // perhaps a proxy's page, which the error quotes already
	}
	err.Message = body.Error.Message
	switch body.Error.Code {
	case "unauthorized":
		err.Mend = "check ACME_TOKEN, or cloud.token_file"
	case "quota_exceeded":
		err.Class, err.Mend = abi.ErrorCapacity, "have the quota raised, or lower a pool's count"
	case "in_use":
		err.Mend = "delete or move that, and run the command again"
	case "invalid":
		err.Mend = "correct that in the cluster file"
	}
}

// list reads one page of a collection.
func list[T any](collection string, query url.Values, cursor string) (items []T, next string, err error) {
	if cursor != "" {
		query.Set("cursor", cursor)
	}
	return sdk.List[T](api, collection+"?"+query.Encode(), "items", "next")
}

// labelled filters a list by the cluster's name. By its ID, Slipway would not notice
// another cluster of the same name.
func labelled(cluster abi.Cluster) url.Values {
	return url.Values{"label": {sdk.LabelCluster + "=" + cluster.Name}}
}

func pathOf(collection, id string) string { return collection + "/" + url.PathEscape(id) }

// tags is the field that holds the user's tags. As a shared set, it leaves alone the
// labels that others add.
var tags = sdk.SharedSetField("tags")

// relabel updates a resource's tags. The cloud replaces all labels at once, so they are read first.
func relabel[S, O any](collection string, w sdk.Write[S, O]) (result sdk.Result[O], err error) {
	var body struct {
		Labels map[string]string `json:"labels"`
	}
	path := pathOf(collection, w.Actual.ID)
	if err := api.JSON("GET", path, nil, &body); err != nil {
		return result, err
	}
	if body.Labels, err = w.Relabel(tags.Name, body.Labels); err != nil {
		return result, err
	}
	return sdk.Result[O]{Outputs: w.Actual.Outputs}, api.JSON("PATCH", path, body, nil)
}

// remove deletes a resource. One that is gone already is no error, since Slipway
// repeats a deletion whose reply was lost.
func remove(collection, id string) error {
	return sdk.IgnoreNotFound(api.JSON("DELETE", pathOf(collection, id), nil, nil))
}

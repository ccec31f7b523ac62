package main

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// Tags are not in the SOAP API. These are the paths that govmomi uses too.
const (
	pathCategories   = "/rest/com/vmware/cis/tagging/category"
	pathTags         = "/rest/com/vmware/cis/tagging/tag"
	pathAssociations = "/rest/com/vmware/cis/tagging/tag-association"
)

// members is JSON that is only ever sent.
type members = map[string]any

func withID(path, id string) string { return path + "/id:" + url.PathEscape(id) }

func withAction(path, action string) string { return path + "?~action=" + action }

// message is how the REST API words a fault.
type message struct {
	Text string `json:"default_message"`
}

func sentences(messages []message) (text string) {
	for _, m := range messages {
		text += " " + m.Text
	}
	return text
}

// rest returns the value of a reply. A fault comes with its type, such as "already_exists".
func rest[T any](method, path string, in any) (T, error) {
	var kind string
	api := sdk.API{Endpoint: vcenter, Explain: func(r sdk.Response, err *abi.Error) {
		var body struct {
			Type  string `json:"type"`
			Value struct {
				Messages []message `json:"messages"`
			} `json:"value"`
		}
		if json.Unmarshal(r.Body, &body) == nil && body.Type != "" {
			kind = body.Type[strings.LastIndexByte(body.Type, '.')+1:]
			err.Message = method + " " + path + ":" + sentences(body.Value.Messages) + " (" + kind + ")"
		}
		if r.Status == 403 {
			err.Mend = "give the user the privileges under vSphere Tagging, as a global permission"
		}
	}}
	var reply struct {
		Value T `json:"value"`
	}
	var out any = &reply
	if _, none := any(reply.Value).(struct{}); none {
		out = nil // such a reply has no body
	}
	err := api.JSON(method, path, in, out)
	if kind != "" {
		err = faultError{kind, err}
	}
	return reply.Value, err
}

// label is a category or a tag.
type label struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// readLabel returns the zero label for what is not there.
func readLabel(path, id string) (label, error) {
	found, err := rest[label]("GET", withID(path, id), nil)
	return found, sdk.IgnoreNotFound(err)
}

// createLabel makes a category or a tag, whose spec asks for the ID that is wanted.
func createLabel(path string, want label, spec members) (result, error) {
	spec["name"], spec["description"] = want.Name, "Made by Slipway, and deleted with its cluster"
	id, err := rest[string]("POST", path, members{"create_spec": spec})
	switch {
	case faultOf(err) == "already_exists":
		var found label
		if found, err = readLabel(path, want.ID); err == nil && found != want {
			err = sdk.Fatal("delete it in vCenter, or give it back its name", "the name %q is taken, or what had it has been renamed", want.Name)
		}
	case err == nil && id != want.ID:
		// It could never be found again.
		if err = deleteLabel(path, id); err == nil {
			err = sdk.Fatal("use vCenter 7.0 or later", "vCenter does not take the ID that is given for %q", want.Name)
		}
	}
	return result{Outputs: outputs{ID: want.ID}}, err
}

func deleteLabel(path, id string) error {
	_, err := rest[struct{}]("DELETE", withID(path, id), nil)
	return sdk.IgnoreNotFound(err)
}

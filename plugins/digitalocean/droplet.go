package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var (
	droplets = collection[apiDroplet]{"/v2/droplets", "droplet"}
	actions  = collection[apiAction]{"/v2/actions", "action"}
)

type apiDroplet struct {
	head
	Status   string   `json:"status"`
	Locked   bool     `json:"locked"`
	Size     string   `json:"size_slug"`
	VPC      string   `json:"vpc_uuid"`
	Tags     []string `json:"tags"`
	Volumes  []id     `json:"volume_ids"`
	Networks struct {
		V4 []struct {
			IP   string `json:"ip_address"`
			Type string `json:"type"`
		} `json:"v4"`
	} `json:"networks"`
}

type apiAction struct {
	ID     id     `json:"id"`
	Type   string `json:"type"`
	Status string `json:"status"`
}

func (d apiDroplet) address(side string) string {
	for _, a := range d.Networks.V4 {
		if a.Type == side {
			return a.IP
		}
	}
	return ""
}

func (d apiDroplet) outputs() outputs {
	return outputs{ID: string(d.ID), Public: d.address("public"), Private: d.address("private"), Volumes: d.Volumes}
}

// starting holds until it has its addresses.
func (d apiDroplet) starting() bool {
	return d.Status == "new" || d.Status == "active" && d.address("private") == ""
}

type dropletSpec struct {
	Size    string    `json:"type"`
	VPC     reference `json:"vpc"`
	Running bool      `json:"running"`
	// Tags are folded, and include that of its role.
	Tags []string `json:"tags"`

	Region string    `json:"region,omitempty"`
	Image  string    `json:"image,omitempty"`
	Public bool      `json:"public,omitempty"`
	SSHKey reference `json:"ssh_key,omitzero"`
}

var droplet = sdk.Kind[dropletSpec, outputs]{
	Name:    "droplet",
	Machine: true,
	// Deleting a droplet detaches its volumes, which only then can be deleted.
	Uses: []string{vpc.Name, natGateway.Name, tag.Name, firewall.Name, sshKey.Name, volumes.word},
	Fields: append(sdk.Fields(abi.ChangeCreateOnly, "region", "image", "public", "ssh_key"),
		abi.Field{Name: "type", Change: abi.ChangeReplace},
		abi.Field{Name: "vpc", Change: abi.ChangeReplace},
		abi.Field{Name: "running", Change: abi.ChangeUpdate},
		sdk.SharedSetField("tags"),
	),
	Observe: observeDroplets,
	Create:  createDroplet,
	Update:  updateDroplet,
	Delete: func(w sdk.Write[dropletSpec, outputs]) (string, error) {
		if err := markVolumes(w.Cluster, w.Actual.Outputs); err != nil {
			return "", err
		}
		return droplets.removeSlowly(w.Actual.ID)
	},
	Poll: pollDroplets,
}

// ownDroplets returns a page of them. It checks what the filter should have, since
// all the team's droplets would otherwise hang on one query parameter.
func ownDroplets(cluster abi.Cluster, cursor string) ([]apiDroplet, string, error) {
	all, next, err := droplets.page(tagged(clusterTag(cluster)), cursor)
	return slices.DeleteFunc(all, func(d apiDroplet) bool { return !slices.Contains(d.Tags, clusterTag(cluster)) }), next, err
}

// allOwnDroplets also says whether they came in one page. If not, one may have been
// missed, by moving up to a page that had been read.
func allOwnDroplets(cluster abi.Cluster) (own map[id]apiDroplet, complete bool, err error) {
	all, err := sdk.AllPages(func(cursor string) ([]apiDroplet, string, error) {
		complete = cursor == ""
		return ownDroplets(cluster, cursor)
	})
	own = map[id]apiDroplet{}
	for _, d := range all {
		own[d.ID] = d
	}
	return own, complete, err
}

// observeDroplets shows no namesake's. Its tags and firewalls tell of it.
func observeDroplets(cluster abi.Cluster, cursor string) (page sdk.Page[dropletSpec, outputs], err error) {
	all, next, err := ownDroplets(cluster, cursor)
	for _, d := range all {
		item := sdk.Item[dropletSpec, outputs]{
			Owner: sdk.Owner{Name: d.Name, Class: abi.ClassManaged, ClusterID: cluster.ID}, ID: string(d.ID), Outputs: d.outputs(),
			Spec: dropletSpec{Size: d.Size, VPC: sdk.Known(d.VPC), Running: d.Status != "off", Tags: folded(d.Tags)},
		}
		if d.starting() {
			item.Pending = item.ID
		}
		page.Items = append(page.Items, item)
	}
	page.Next = next
	return page, err
}

// spelt returns a folded tag as the file has it.
func spelt(cluster abi.Cluster, name string) string {
	all := usersTags(cluster)
	if i := slices.Index(folded(all), name); i >= 0 {
		return all[i]
	}
	return name
}

func createDroplet(w sdk.Write[dropletSpec, outputs]) (result, error) {
	if w.Access == nil || w.Access.UserData == "" {
		return result{}, errNoAccess
	}
	spec, all := w.Spec, []string{clusterTag(w.Cluster)}
	for _, name := range spec.Tags {
		all = append(all, spelt(w.Cluster, name))
	}
	body := object{
		"name": w.Name, "region": spec.Region, "size": spec.Size, "image": numberOrText(spec.Image), "vpc_uuid": spec.VPC, "tags": all,
		"ssh_keys": []any{numberOrText(spec.SSHKey.Get())}, "user_data": w.Access.UserData,
		// The agent would let the control panel add SSH keys.
		"with_droplet_agent": false,
	}
	if !spec.Public {
		body["public_networking"] = false
	}
	var reply struct {
		Droplet head
		Links   struct{ Actions []head }
	}
	if err := api.JSON("POST", droplets.path, body, &reply); err != nil {
		return result{}, err
	}
	if reply.Droplet.ID == "" {
		return result{}, sdk.Retry("the reply to POST %s has no droplet", droplets.path)
	}
	token := string(reply.Droplet.ID)
	if len(reply.Links.Actions) > 0 {
		token += " " + string(reply.Links.Actions[0].ID)
	}
	return result{Pending: token}, nil
}

func updateDroplet(w sdk.Write[dropletSpec, outputs]) (result, error) {
	d, err := droplets.get(id(w.Actual.ID))
	unwanted, unread := sdk.Unwanted[string](w.Changes, "tags")
	err = cmp.Or(err, unread)
	for _, name := range w.Spec.Tags {
		if err == nil && !slices.Contains(folded(d.Tags), name) {
			err = addTag(spelt(w.Cluster, name), droplets.word, d.ID)
		}
	}
	for _, name := range d.Tags {
		if err == nil && slices.Contains(unwanted, strings.ToLower(name)) {
			err = changeTag("DELETE", name, droplets.word, d.ID)
		}
	}
	switch {
	case err != nil || d.Status != "off":
		return result{Outputs: d.outputs()}, err
	case d.Locked:
		return result{}, sdk.Retry("it is off, and busy with another action")
	}
	action, err := actions.send("POST", droplets.at(d.ID)+"/actions", object{"type": "power_on"})
	return result{Pending: string(d.ID) + " " + string(action.ID)}, err
}

// pollDroplets reads one list, and asks further only where that leaves a doubt. A
// token may have, after the droplet's ID, that of the action that is at work on it.
func pollDroplets(cluster abi.Cluster, tokens []string) ([]progress, error) {
	own, complete, err := allOwnDroplets(cluster)
	if err != nil {
		return nil, err
	}
	all := make([]progress, len(tokens))
	for i, token := range tokens {
		token, deletion := strings.CutPrefix(token, deleting)
		text, action, _ := strings.Cut(token, " ")
		d, exists := own[id(text)]
		if !exists && (!deletion || !complete) {
			found, err := droplets.find(id(text))
			if err != nil {
				return nil, err
			} else if exists = found != nil; exists {
				d = *found
			}
		}
		switch {
		case deletion && !exists:
			all[i].State = abi.PollDone
		case deletion, d.starting():
		case d.Status == "active", exists && action == "":
			all[i] = progress{State: abi.PollDone, Outputs: d.outputs()}
		case action == "":
			all[i].Err = droplets.gone(id(text))
		default:
			a, err := actions.find(id(action))
			if err != nil {
				return nil, err
			} else if a != nil && a.Status == "errored" {
				all[i].Err = sdk.Fatal("run the command again, or choose another type for the pool", "DigitalOcean's action %s (ID %s) failed, and gives no reason", a.Type, a.ID)
			} else if a != nil && a.Status == "completed" && !exists {
				all[i].Err = droplets.gone(id(text))
			}
		}
	}
	return all, nil
}

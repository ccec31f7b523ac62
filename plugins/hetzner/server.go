package main

import (
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const servers collection[apiServer] = "server"

type apiServer struct {
	head
	Status string `json:"status"`
	Locked bool   `json:"locked"`
	Type   struct {
		Name string `json:"name"`
	} `json:"server_type"`
	PublicNet struct {
		IPv4      address `json:"ipv4"`
		Firewalls []byID  `json:"firewalls"`
	} `json:"public_net"`
	PrivateNet []link  `json:"private_net"`
	Volumes    []int64 `json:"volumes"`
}

// starting covers the moment between a creation's actions, when the server is off.
func (s apiServer) starting() bool {
	return s.Status == "initializing" || s.Status == "starting" || s.Status == "off" && s.Locked
}

type serverSpec struct {
	tagged
	attached
	Role    abi.Role `json:"role"`
	Type    string   `json:"type"`
	Running bool     `json:"running"`
	// Firewalls is empty just for a server that has no public address.
	Firewalls []reference `json:"firewalls,omitempty"`

	Image    string            `json:"image,omitempty"`
	Location string            `json:"location,omitempty"`
	SSHKey   sdk.Value[string] `json:"ssh_key,omitzero"`
	// Groups are all the pool's, of which Slot picks one.
	Groups []reference    `json:"placement_groups,omitempty"`
	Slot   sdk.Value[int] `json:"slot,omitzero"`
}

var server = managed[apiServer, serverSpec]{
	from:    servers,
	view:    viewServer,
	request: requestServer,
	labels:  func(spec serverSpec) map[string]string { return map[string]string{labelRole: string(spec.Role)} },
	next: func(w sdk.Write[serverSpec, outputs], s apiServer) (*step, error) {
		for _, f := range w.Spec.Firewalls {
			if !slices.Contains(s.PublicNet.Firewalls, byID{f.Get()}) {
				return firewalls.action(f.Get(), "apply_to_resources", object{"apply_to": []target{{Type: "server", Server: byID{s.ID}}}}), nil
			}
		}
		switch {
		case !w.Spec.isAmong(s.PrivateNet):
			return servers.action(s.ID, "attach_to_network", w.Spec.attachment(w.Cluster)), nil
		case s.Status == "off":
			return servers.action(s.ID, "poweron", nil), nil
		}
		return nil, nil
	},
	release: markVolumes,
}.kind(sdk.Kind[serverSpec, outputs]{
	Machine: true,
	// Deleting a server detaches its volumes, which only then can be deleted.
	Uses: []string{subnet.Name, firewall.Name, sshKey.Name, placementGroup.Name, string(volumes)},
	Fields: append(sdk.Fields(abi.ChangeCreateOnly, "image", "location", "ssh_key", "placement_groups", "slot"),
		networksField,
		sdk.SharedSetField("firewalls"),
		abi.Field{Name: "role", Change: abi.ChangeUpdate},
		abi.Field{Name: "running", Change: abi.ChangeUpdate},
		abi.Field{Name: "type", Change: abi.ChangeReplace},
	),
	Poll: pollServers,
})

func viewServer(cluster abi.Cluster, s apiServer) (item sdk.Item[serverSpec, outputs]) {
	item.Spec = serverSpec{tagged: s.tagged(), Role: abi.Role(s.Labels[labelRole]), Type: s.Type.Name, Running: s.Status != "off"}
	for _, f := range s.PublicNet.Firewalls {
		item.Spec.Firewalls = append(item.Spec.Firewalls, sdk.Known(f.ID))
	}
	item.Spec.attached, item.Outputs.Private = attachedBy(cluster, s.PrivateNet)
	item.Outputs.Public = s.PublicNet.IPv4.IP
	if s.starting() {
		item.Pending = token{ID: idText(s.ID)}.String()
	}
	return item
}

func requestServer(w sdk.Write[serverSpec, outputs]) (object, error) {
	if w.Access == nil || w.Access.UserData == "" {
		return nil, errNoAccess
	}
	spec := w.Spec
	body := object{
		"name": w.Name, "server_type": spec.Type, "image": spec.Image, "location": spec.Location,
		"ssh_keys": []string{spec.SSHKey.Get()}, "user_data": w.Access.UserData,
		"public_net": object{"enable_ipv4": len(spec.Firewalls) > 0, "enable_ipv6": false},
	}
	if len(spec.Firewalls) > 0 {
		body["firewalls"] = []object{{"firewall": spec.Firewalls[0]}}
	}
	if group := spec.Slot.Get() / groupSize; group < len(spec.Groups) {
		body["placement_group"] = spec.Groups[group]
	}
	if usesExistingNetwork(w.Cluster) {
		body["start_after_create"] = false
	} else {
		body["networks"] = spec.Networks
	}
	return body, nil
}

// pollServers follows by one list the servers whose actions are not known, since
// the reply to their creation was lost.
func pollServers(cluster abi.Cluster, tokens []string) ([]sdk.Progress[outputs], error) {
	progress, err := pollActions(cluster, tokens)
	var own map[int64]apiServer
	for i, text := range tokens {
		t := parseToken(text)
		if err != nil || len(t.Actions) > 0 {
			continue
		}
		if own == nil {
			own, err = servers.ours(cluster)
		}
		for id, s := range own {
			if idText(id) == t.ID && s.starting() {
				progress[i].State = abi.PollPending
			}
		}
	}
	return progress, err
}

package main

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var servers = collection[apiServer]{api: nova, path: "/servers", one: "server", detail: "/detail"}

var errNoAccess = errors.New("the host sent no SSH keys")

// serverTag keeps the project's other servers, which are slow to list, out of a list.
func serverTag(cluster abi.Cluster) string { return sdk.LabelCluster + "=" + cluster.Name }

type apiServer struct {
	head
	Status   string `json:"status"`
	Task     string `json:"OS-EXT-STS:task_state"`
	Launched string `json:"OS-SRV-USG:launched_at"`
	Flavor   struct {
		Name string `json:"original_name"`
	} `json:"flavor"`
	Addresses map[string][]struct {
		Address string `json:"addr"`
	} `json:"addresses"`
	Fault struct {
		Message string `json:"message"`
	} `json:"fault"`
}

// working also holds for the reply to a creation, which has no status.
func (s apiServer) working() bool {
	return s.Status == "" || s.Status == "BUILD" || s.Task == "powering-on" || s.Task == "deleting"
}

// stillborn holds for a server that Nova could not build, and that so has no data.
// One that has ever run has both a time of launch and an address.
func (s apiServer) stillborn() bool {
	return s.Status == "ERROR" && s.Launched == "" && len(s.Addresses) == 0 && !s.working()
}

func (s apiServer) addresses() (all []string) {
	for _, inNetwork := range s.Addresses {
		for _, a := range inNetwork {
			all = append(all, a.Address)
		}
	}
	slices.Sort(all)
	return all
}

type serverSpec struct {
	tagged
	// Type is the flavor's name, which is all that a server tells of it.
	Type    string `json:"type"`
	Running bool   `json:"running"`
	// Addresses has that of Port, and so shows whether that is attached.
	Addresses []reference `json:"addresses"`

	Flavor     string    `json:"flavor,omitempty"`
	Image      string    `json:"image,omitempty"`
	DiskGB     int       `json:"disk_gb,omitempty"`
	VolumeType string    `json:"volume_type,omitempty"`
	Zone       string    `json:"zone,omitempty"`
	Port       reference `json:"port,omitzero"`
	KeyPair    reference `json:"key_pair,omitzero"`
	Group      reference `json:"server_group,omitzero"`
}

var server = managed[apiServer, serverSpec]{
	from:   servers,
	create: createServer,
	view: func(_ abi.Cluster, s apiServer) (serverSpec, outputs, error) {
		return serverSpec{tagged: tagged{s.Tags}, Type: s.Flavor.Name, Running: s.Status != "SHUTOFF", Addresses: references(s.addresses())}, outputs{}, nil
	},
	busy:  func(s apiServer) bool { return s.working() || s.stillborn() },
	check: clearStillborn,
	repair: func(w sdk.Write[serverSpec, outputs], s apiServer) (wait bool, err error) {
		if !slices.Contains(s.addresses(), w.Spec.Addresses[0].Get()) {
			err = nova.JSON("POST", servers.at(s.ID)+"/os-interface", object{"interfaceAttachment": object{"port_id": w.Spec.Port}}, nil)
		}
		if err == nil && s.Status == "SHUTOFF" {
			return true, nova.JSON("POST", servers.at(s.ID)+"/action", object{"os-start": nil}, nil)
		}
		return false, err
	},
}.kind(sdk.Kind[serverSpec, outputs]{
	Name:    "server",
	Machine: true,
	// With the servers goes the CCM, which would make again what is swept.
	Uses: []string{port.Name, keyPair.Name, serverGroup.Name, volume.Name, serviceAddress.Name},
	Fields: append(sdk.Fields(abi.ChangeCreateOnly, "flavor", "image", "disk_gb", "volume_type", "zone", "port", "key_pair", "server_group"),
		abi.Field{Name: "type", Change: abi.ChangeReplace}, updatable("running"), sdk.SharedSetField("addresses")),
	Poll: pollServers,
})

func createServer(w sdk.Write[serverSpec, outputs]) (apiServer, error) {
	if w.Access == nil || w.Access.UserData == "" {
		return apiServer{}, errNoAccess
	}
	spec := w.Spec
	body := object{
		"name": w.Name, "description": sdk.Mark(w.Cluster, w.Name), "tags": append(tagsOf(w.Cluster), serverTag(w.Cluster)),
		"flavorRef": spec.Flavor, "networks": []object{{"port": spec.Port}}, "key_name": spec.KeyPair,
		// With the drive, the first boot needs no metadata service.
		"user_data": base64.StdEncoding.EncodeToString([]byte(w.Access.UserData)), "config_drive": true,
	}
	if spec.DiskGB == 0 {
		body["imageRef"] = spec.Image
	} else {
		disk := object{"boot_index": 0, "source_type": "image", "uuid": spec.Image, "destination_type": "volume", "volume_size": spec.DiskGB, "delete_on_termination": true}
		if spec.VolumeType != "" {
			disk["volume_type"] = spec.VolumeType
		}
		body["block_device_mapping_v2"] = []object{disk}
	}
	if spec.Zone != "" {
		body["availability_zone"] = spec.Zone
	}
	request := object{"server": body}
	if spec.Group.Get() != "" {
		request["os:scheduler_hints"] = object{"group": spec.Group}
	}
	return servers.post(request)
}

// clearStillborn deletes what a failed build has left, which would hold the quota
// and the machine's place, so that the next apply can try again.
func clearStillborn(_ sdk.Write[serverSpec, outputs], s apiServer) error {
	if !s.stillborn() {
		return nil
	}
	failure := &abi.Error{Class: abi.ErrorFatal, Message: "Nova could not build it: " + cmp.Or(s.Fault.Message, "it gives no reason"), Mend: "apply again, or ask the cloud's operator"}
	remedy(failure)
	return cmp.Or(servers.remove(s.ID), error(failure))
}

var pollEachServer = servers.pollEach(serverProgress)

// pollServers follows many servers by one list.
func pollServers(cluster abi.Cluster, tokens []string) ([]progress, error) {
	if len(tokens) == 1 {
		return pollEachServer(cluster, tokens)
	}
	own, err := servers.ours(cluster)
	if err != nil {
		return nil, err
	}
	all := make([]progress, len(tokens))
	for i, token := range tokens {
		id, deleted := strings.CutPrefix(token, deletionToken)
		found, listed := own[id]
		s := &found
		if !listed && deleted {
			s = nil
		} else if !listed { // it may be too new for a list
			if s, err = servers.find(id); err != nil {
				return nil, err
			}
		}
		all[i] = serverProgress(id, deleted, s)
	}
	return all, nil
}

func serverProgress(id string, deleted bool, s *apiServer) progress {
	switch {
	case deleted && (s == nil || s.Status == "SOFT_DELETED" || s.Status == "DELETED"):
		return progress{State: abi.PollDone}
	case s == nil:
		return progress{Err: servers.gone(id)}
	case deleted && s.Status == "ERROR" && s.Task == "":
		return progress{Err: sdk.Fatal("run the command again, or ask the cloud's operator", "Nova could not delete it: %s", s.Fault.Message)}
	case deleted, s.working():
		return progress{}
	case s.stillborn():
		return progress{State: abi.PollResume}
	case s.Status == "ERROR" || s.Status == "SHUTOFF":
		return progress{Err: sdk.Fatal("see `openstack server event list "+id+"`, and replace the machine if it cannot start", "its status is %s", s.Status)}
	}
	return progress{State: abi.PollDone, Outputs: outputs{ID: id}}
}

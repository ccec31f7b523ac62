package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// sshUser takes the place of the image's default user, whose name differs from image to image.
const sshUser = "slipway"

type instanceSpec struct {
	labelled
	Type    string   `json:"machineType"`
	Tags    []string `json:"networkTags" select:"tags/items"`
	Running bool     `json:"running"`

	Zone       string `json:"zone,omitempty"`
	Image      string `json:"image,omitempty"`
	DiskGB     int    `json:"diskSizeGb,omitempty"`
	DiskType   string `json:"diskType,omitempty"`
	Subnetwork link   `json:"subnetwork,omitzero"`
	Public     bool   `json:"public"`
	// NatIP is the public address, if that is a reserved one.
	NatIP   sdk.Value[string] `json:"natIP,omitzero"`
	Account string            `json:"serviceAccount,omitempty"`
}

type instanceWrite = sdk.Write[instanceSpec, outputs]

var instance = managed[instanceSpec]{
	from: instances,
	view: func(r *resource[instanceSpec]) {
		r.Spec.Type, r.Spec.Running = path.Base(r.Spec.Type), !stopped(r.Status)
	},
	body:  instanceBody,
	steps: []step[instanceSpec]{relabelBootDisk, relabel[instanceSpec], retag, start},
}.kind(sdk.Kind[instanceSpec, outputs]{
	Name: "instance", Machine: true,
	// The instances go before what the CCM has made, which it would otherwise make again,
	// and before the disks that are attached to them.
	Uses: []string{router.Name, firewall.Name, serviceAccount.Name, instanceAddress.Name, serviceRules, diskKind, regionalDiskKind},
	Fields: slices.Concat(
		createOnly("zone", "image", "diskSizeGb", "diskType", "subnetwork", "public", "natIP", "serviceAccount"),
		sdk.Fields(abi.ChangeReplace, "machineType"),
		[]abi.Field{labelsField, sdk.SharedSetField("networkTags")}, sdk.Fields(abi.ChangeUpdate, "running")),
})

func stopped(status string) bool {
	return slices.Contains([]string{"PENDING_STOP", "STOPPING", "STOPPED", "TERMINATED", "SUSPENDING", "SUSPENDED"}, status)
}

func instanceBody(w instanceWrite) (abi.Values, error) {
	spec, labels := w.Spec, sdk.Labels(w.Cluster, w.Name)
	data, err := userData(w.Access)
	if err != nil {
		return nil, err
	}
	disk := object{"sourceImage": spec.Image, "diskSizeGb": fmt.Sprint(spec.DiskGB), "diskName": w.Name, "labels": labels}
	if spec.DiskType != "" {
		disk["diskType"] = "zones/" + spec.Zone + "/diskTypes/" + spec.DiskType
	}
	card := object{"subnetwork": spec.Subnetwork}
	if spec.Public {
		access := object{"type": "ONE_TO_ONE_NAT"}
		if ip := spec.NatIP.Get(); ip != "" {
			access["natIP"] = ip
		}
		card["accessConfigs"] = []object{access}
	}
	body := object{
		"machineType": "zones/" + spec.Zone + "/machineTypes/" + spec.Type, "labels": labels, "tags": object{"items": spec.Tags},
		"disks":             []object{{"boot": true, "autoDelete": true, "initializeParams": disk}},
		"networkInterfaces": []object{card},
		"metadata":          object{"items": []object{{"key": "user-data", "value": data}, {"key": "block-project-ssh-keys", "value": "TRUE"}}},
	}
	if spec.Account != "" {
		// The account's roles are what limits it.
		body["serviceAccounts"] = []object{{"email": spec.Account, "scopes": []string{"https://www.googleapis.com/auth/cloud-platform"}}}
	}
	return sdk.Encode(body), nil
}

// userData adds to the host's cloud-config, which is JSON below its first line.
func userData(access *abi.Access) (string, error) {
	if access == nil {
		return "", errors.New("the host gave no SSH keys for the instance")
	}
	header, document, _ := strings.Cut(access.UserData, "\n")
	var settings object
	if err := json.Unmarshal([]byte(document), &settings); err != nil || settings == nil {
		return "", errors.New("the host's user data is not a cloud-config in JSON")
	}
	settings["user"] = object{"name": sshUser, "sudo": "ALL=(ALL) NOPASSWD:ALL"}
	// Google's guest agent would replace the host key by which Slipway knows the instance.
	files, _ := settings["write_files"].([]any)
	settings["write_files"] = append(files, object{
		"path": "/etc/default/instance_configs.cfg", "append": true, "content": "\n[InstanceSetup]\nset_host_keys = false\n",
	})
	text, err := json.MarshalIndent(settings, "", " ")
	return header + "\n" + string(text) + "\n", err
}

// relabelBootDisk comes before the instance's own labels, which alone are compared.
func relabelBootDisk(w instanceWrite, now resource[instanceSpec]) (*request, error) {
	if due, err := relabel(w, now); due == nil {
		return nil, err
	}
	disk, err := find[head](compute, disks.in(configOf(w.Cluster), w.Spec.Zone)+"/"+now.Name)
	if disk == nil || disk.Labels[sdk.LabelID] != w.Cluster.ID {
		return nil, err
	}
	return relabel(w, resource[instanceSpec]{head: *disk})
}

func retag(w instanceWrite, now resource[instanceSpec]) (*request, error) {
	tags, changed := sdk.MergeSet(w.Changes, "networkTags", now.Spec.Tags, w.Spec.Tags)
	if !changed {
		return nil, nil
	}
	return &request{"POST", pathOf(now.Link) + "/setTags", object{"items": tags, "fingerprint": now.TagsFingerprint}}, nil
}

func start(_ instanceWrite, now resource[instanceSpec]) (*request, error) {
	switch {
	case now.Status == "TERMINATED", now.Status == "STOPPED":
		return &request{"POST", pathOf(now.Link) + "/start", nil}, nil
	case now.Status == "SUSPENDED":
		return &request{"POST", pathOf(now.Link) + "/resume", nil}, nil
	case stopped(now.Status):
		return nil, sdk.Retry("the instance is %s", now.Status)
	}
	return nil, nil
}

package main

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// sshUser takes the place of the image's default user, and may use sudo.
const sshUser = "slipway"

const osDiskSuffix = "-os"

type machineSpec struct {
	common
	Type     string `json:"type"`
	Running  bool   `json:"running"`
	Identity link   `json:"identity,omitzero"`

	Zone      string `json:"zone,omitempty"`
	Image     string `json:"image,omitempty"`
	Plan      *plan  `json:"plan,omitempty"`
	DiskGB    int    `json:"diskGB,omitempty"`
	DiskType  string `json:"diskType,omitempty"`
	Interface link   `json:"interface,omitzero"`
}

type machineProperties struct {
	provisioning
	Hardware struct {
		Size string `json:"vmSize"`
	} `json:"hardwareProfile"`
	View instanceView `json:"instanceView"`
}

type instanceView struct {
	Statuses []status `json:"statuses"`
}

type status struct {
	Code string `json:"code"`
}

func (v instanceView) stopped() bool {
	return slices.ContainsFunc(v.Statuses, func(s status) bool {
		return strings.HasPrefix(s.Code, "PowerState/stop") || strings.HasPrefix(s.Code, "PowerState/dealloc")
	})
}

type machineWrite = sdk.Write[machineSpec, outputs]

var virtualMachine = withPowerState(managed[machineSpec, machineProperties]{
	from: virtualMachines,
	view: func(s site, r resource[machineProperties], c common) (machineSpec, outputs) {
		spec := machineSpec{common: c, Type: r.Properties.Hardware.Size}
		if hasIdentity(r, s.identityID()) {
			spec.Identity = sdk.Known(s.identityID())
		}
		return spec, outputs{}
	},
	shape: shapeMachine,
	// The disk's tags come before the machine's own, which alone are compared.
	steps: []step[machineSpec, machineProperties]{reapply, retagOSDisk, retag[machineSpec, machineProperties](virtualMachines), giveIdentity, start},
}.kind(sdk.Kind[machineSpec, outputs]{
	Name: "virtual_machine", Machine: true,
	// The machines go before what the CCM has made, which it would otherwise make again, and before their disks.
	Uses: []string{networkInterface.Name, roleAssignment.Name, disk.Name},
	Fields: slices.Concat(createOnly("zone", "image", "plan", "diskGB", "diskType", "interface"),
		sdk.Fields(abi.ChangeReplace, "type"), updated("running", "identity")),
}))

// withPowerState adds what only the list of the whole subscription tells. That is read once, and
// the cursor carries the names of the machines that are stopped.
func withPowerState(k sdk.Kind[machineSpec, outputs]) sdk.Kind[machineSpec, outputs] {
	observe := k.Observe
	k.Observe = func(cluster abi.Cluster, cursor string) (sdk.Page[machineSpec, outputs], error) {
		stopped, cursor, _ := strings.Cut(cursor, "?")
		p, err := observe(cluster, cursor)
		if err == nil && cursor == "" && (len(p.Items) > 0 || p.Next != "") {
			stopped, err = stoppedMachines(siteOf(cluster))
		}
		for i, item := range p.Items {
			p.Items[i].Spec.Running = !strings.Contains(stopped+" ", " "+item.Name+" ")
		}
		if p.Next != "" {
			p.Next = stopped + "?" + p.Next
		}
		return p, err
	}
	return k
}

func stoppedMachines(s site) (names string, err error) {
	found, err := all[struct {
		ID   string       `json:"id"`
		View instanceView `json:"view" select:"properties/instanceView"`
	}](virtualMachines.url(virtualMachines.under(s.subscription()), "statusOnly", "true"))
	if failure, ok := errors.AsType[*abi.Error](err); ok && failure.Class == abi.ErrorForbidden {
		sdk.Logf(abi.LogWarn, "a machine that is stopped goes unnoticed, since the identity may not list those of the subscription")
		return "", nil
	}
	for _, machine := range found {
		if name, ok := strings.CutPrefix(strings.ToLower(machine.ID), strings.ToLower(s.dir(virtualMachines))+"/"); ok && machine.View.stopped() {
			names += " " + name
		}
	}
	return names, err
}

func shapeMachine(_ site, w machineWrite, body object) error {
	if w.Access == nil {
		return errors.New("the host gave no SSH keys for the machine")
	}
	var keys []object
	for _, key := range w.Access.AuthorizedKeys {
		keys = append(keys, object{"path": "/home/" + sshUser + "/.ssh/authorized_keys", "keyData": strings.TrimSpace(key)})
	}
	spec := w.Spec
	body["properties"] = object{
		"hardwareProfile": object{"vmSize": spec.Type},
		"storageProfile": object{"imageReference": imageReference(spec.Image), "osDisk": object{
			"name": w.Name + osDiskSuffix, "createOption": "FromImage", "deleteOption": "Delete", "caching": "ReadWrite",
			"diskSizeGB": spec.DiskGB, "managedDisk": object{"storageAccountType": spec.DiskType},
		}},
		"osProfile": object{
			"computerName": w.Name, "adminUsername": sshUser, "customData": base64.StdEncoding.EncodeToString([]byte(w.Access.UserData)),
			"linuxConfiguration": object{"disablePasswordAuthentication": true, "ssh": object{"publicKeys": keys}},
		},
		"networkProfile":     object{"networkInterfaces": []object{{"id": spec.Interface, "properties": object{"primary": true, "deleteOption": "Detach"}}}},
		"diagnosticsProfile": object{"bootDiagnostics": object{"enabled": true}},
	}
	if spec.Zone != "" {
		body["zones"] = []string{spec.Zone}
	}
	if spec.Plan != nil {
		body["plan"] = spec.Plan
	}
	if id := spec.Identity.Get(); id != "" {
		body["identity"] = object{"type": "UserAssigned", "userAssignedIdentities": object{id: object{}}}
	}
	return nil
}

func hasIdentity(r resource[machineProperties], id string) bool {
	for assigned := range r.Identity.Assigned {
		if strings.EqualFold(assigned, id) {
			return true
		}
	}
	return false
}

func act(s site, w machineWrite, action string) *request {
	return &request{method: "POST", url: virtualMachines.url(s.id(virtualMachines, w.Name) + "/" + action)}
}

func reapply(s site, w machineWrite, now current[machineProperties]) (*request, error) {
	if !now.Properties.State.broken() {
		return nil, nil
	}
	return act(s, w, "reapply"), nil
}

func retagOSDisk(s site, w machineWrite, now current[machineProperties]) (*request, error) {
	url := disks.url(s.dir(disks) + "/" + w.Name + osDiskSuffix)
	if due, err := patchTags(w, url, now.Tags); due == nil {
		return nil, err
	}
	found, err := fetch[head](url)
	if found == nil {
		return nil, err
	}
	return patchTags(w, url, found.Tags)
}

// giveIdentity keeps the identities that others have given the machine.
func giveIdentity(s site, w machineWrite, now current[machineProperties]) (*request, error) {
	id, kinds := w.Spec.Identity.Get(), "UserAssigned"
	if id == "" || hasIdentity(now.resource, id) {
		return nil, nil
	}
	if strings.Contains(now.Identity.Type, "SystemAssigned") {
		kinds = "SystemAssigned, UserAssigned"
	}
	body := object{"identity": object{"type": kinds, "userAssignedIdentities": object{id: object{}}}}
	return &request{method: "PATCH", url: virtualMachines.url(s.id(virtualMachines, w.Name)), body: body}, nil
}

func start(s site, w machineWrite, now current[machineProperties]) (*request, error) {
	if !now.Properties.View.stopped() {
		return nil, nil
	}
	return act(s, w, "start"), nil
}

package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type instanceSpec struct {
	tagged
	Type   string `json:"type"`
	Image  string `json:"image"`
	Subnet ref    `json:"subnet"`
	Public bool   `json:"public,omitempty"`
	Disk   disk   `json:"disk,omitzero"`
	Groups []ref  `json:"groups"`
	// Profile is the name of an instance profile. A bastion has none.
	Profile  ref      `json:"profile,omitzero"`
	Metadata metadata `json:"metadata"`
	Running  bool     `json:"running"`
}

type disk struct {
	Device string `json:"device"`
	GB     int    `json:"gb"`
}

type metadata struct {
	Endpoint string `json:"endpoint" select:"httpEndpoint"`
	Tokens   string `json:"tokens" select:"httpTokens"`
	Hops     int    `json:"hops" select:"httpPutResponseHopLimit"`
}

func (m metadata) into(params form, prefix string) form {
	params[prefix+"HttpEndpoint"], params[prefix+"HttpTokens"] = m.Endpoint, m.Tokens
	params[prefix+"HttpPutResponseHopLimit"] = strconv.Itoa(m.Hops)
	return params
}

type instanceBrief struct {
	ec2Tags
	ID    string `select:"instanceId"`
	State string `select:"instanceState/name"`
}

type instanceFound struct {
	instanceBrief
	Reason     string   `select:"stateReason/message"`
	Type       string   `select:"instanceType"`
	Image      string   `select:"imageId"`
	Subnet     string   `select:"subnetId"`
	PrivateIP  string   `select:"privateIpAddress"`
	PublicIP   string   `select:"ipAddress"`
	Groups     []string `select:"groupSet/item/groupId"`
	ProfileARN string   `select:"iamInstanceProfile/arn"`
	Metadata   metadata `select:"metadataOptions"`
	RootDevice string   `select:"rootDeviceName"`
	// InterfaceGroups repeats Groups. An emulator may give only this.
	InterfaceGroups []string `select:"networkInterfaceSet/item/groupSet/item/groupId"`
	// Volumes are by device, and Interfaces by index.
	Volumes    map[string]string `select:"blockDeviceMapping/item" key:"deviceName" value:"ebs/volumeId"`
	Interfaces map[string]string `select:"networkInterfaceSet/item" key:"attachment/deviceIndex" value:"networkInterfaceId"`
}

func (i instanceFound) outputs() outputs {
	parts := slices.DeleteFunc([]string{i.Volumes[i.RootDevice], i.Interfaces["0"]}, func(id string) bool { return id == "" })
	return outputs{ID: i.ID, PrivateIP: i.PrivateIP, Parts: parts}.at(i.PublicIP)
}

var instances = listing[instanceFound]{ec2, "DescribeInstances", "reservationSet/item/instancesSet/item", 500}

// liveStates leaves out the terminated, which EC2 lists for another hour.
var liveStates = []string{"pending", "running", "stopping", "stopped"}

func liveInstances(cluster abi.Cluster) form {
	return ofCluster(cluster).where("instance-state-name", liveStates...)
}

var instanceFields = fields[instanceSpec]{
	{name: "type", replace: true},
	{name: "image", replace: true},
	{name: "subnet", replace: true},
	{name: "public"},
	{name: "disk"},
	// This comes first, since a profile can be replaced only in a running instance.
	{name: "running", repair: func(w write[instanceSpec]) error {
		return ec2.do("StartInstances", form{"InstanceId.1": w.Actual.ID})
	}},
	{name: "groups", compare: abi.CompareSet, repair: func(w write[instanceSpec]) error {
		return ec2.do("ModifyInstanceAttribute", form{"InstanceId": w.Actual.ID}.list("GroupId", ids(w.Spec.Groups)...))
	}},
	{name: "profile", repair: repairProfile},
	{name: "metadata", repair: func(w write[instanceSpec]) error {
		return ec2.do("ModifyInstanceMetadataOptions", w.Spec.Metadata.into(form{"InstanceId": w.Actual.ID}, ""))
	}},
	tagsField[instanceSpec](retagEC2),
}

var instance = sdk.Kind[instanceSpec, outputs]{
	Name:    "instance",
	Machine: true,
	// The Services' load balancers go only when no CCM is left to make them again.
	Uses:    []string{subnet.Name, group.Name, keyPair.Name, profile.Name, address.Name, volume.Name, serviceBalancer.Name, serviceClassic.Name},
	Fields:  instanceFields.describe(),
	Observe: observeInstances,
	Create:  runInstance,
	Update: func(w write[instanceSpec]) (result, error) {
		done, err := instanceFields.update(w)
		if sdk.Changed(w.Changes, "running") {
			done.Pending = coming + w.Actual.ID
		}
		return done, err
	},
	Delete: func(w write[instanceSpec]) (string, error) {
		return going + w.Actual.ID, unlessGone(ec2.do("TerminateInstances", form{"InstanceId.1": w.Actual.ID}))
	},
	Poll: pollInstances,
}

func observeInstances(cluster abi.Cluster, cursor string) (page[instanceSpec], error) {
	all, next, err := instances.page(liveInstances(cluster), cursor)
	return page[instanceSpec]{Next: next, Items: classified(cluster, all, func(i instanceFound) item[instanceSpec] {
		if len(i.Groups) == 0 {
			i.Groups = i.InterfaceGroups
		}
		it := found(i.ID, instanceSpec{
			tagged: tagsFound(i.Tags), Type: i.Type, Image: i.Image, Subnet: sdk.Known(i.Subnet), Groups: refs(i.Groups),
			Profile:  sdk.Known(i.ProfileARN[strings.LastIndexByte(i.ProfileARN, '/')+1:]),
			Metadata: i.Metadata, Running: i.State == "pending" || i.State == "running",
		})
		if it.Outputs = i.outputs(); i.State == "pending" {
			it.Pending = coming + i.ID
		}
		return it
	})}, err
}

func runInstance(w write[instanceSpec]) (result, error) {
	if w.Access == nil {
		return result{}, errors.New("the host sent no SSH keys for the machine")
	}
	id, err := ec2.text("RunInstances", launchForm(w), "instancesSet/item/instanceId")
	return result{Pending: coming + id}, err
}

func launchForm(w write[instanceSpec]) form {
	const nic, root = "NetworkInterface.1.", "BlockDeviceMapping.1."
	params := form{
		"ClientToken": w.IdempotencyKey, "MinCount": "1", "MaxCount": "1",
		"InstanceType": w.Spec.Type, "ImageId": w.Spec.Image, "KeyName": uniqueName(w.Cluster),
		"UserData": base64.StdEncoding.EncodeToString([]byte(w.Access.UserData)),
		// An account may have this on by default, and then refuses a tag with a "/", as the CCM's has.
		"MetadataOptions.InstanceMetadataTags": "disabled",

		nic + "DeviceIndex": "0", nic + "SubnetId": w.Spec.Subnet.Get(), nic + "DeleteOnTermination": "true",
		nic + "AssociatePublicIpAddress": strconv.FormatBool(w.Spec.Public),

		root + "DeviceName": w.Spec.Disk.Device, root + "Ebs.VolumeSize": strconv.Itoa(w.Spec.Disk.GB),
		root + "Ebs.VolumeType": "gp3", root + "Ebs.Encrypted": "true", root + "Ebs.DeleteOnTermination": "true",
	}.list(nic+"SecurityGroupId", ids(w.Spec.Groups)...)
	if !w.Spec.Profile.IsZero() {
		params["IamInstanceProfile.Name"] = w.Spec.Profile.Get()
	}
	w.Spec.Metadata.into(params, "MetadataOptions.")
	return tagging(w, params, "instance", "volume", "network-interface")
}

type profileAssociation struct {
	ID    string `select:"associationId"`
	State string `select:"state"`
}

var profileAssociations = listing[profileAssociation]{ec2, "DescribeIamInstanceProfileAssociations", "iamInstanceProfileAssociationSet/item", 0}

func repairProfile(w write[instanceSpec]) error {
	current, err := profileAssociations.all(where("instance-id", w.Actual.ID))
	if err != nil {
		return err
	}
	for _, a := range current {
		if a.State == "associated" || a.State == "associating" {
			return ec2.do("ReplaceIamInstanceProfileAssociation", form{"AssociationId": a.ID, "IamInstanceProfile.Name": w.Spec.Profile.Get()})
		}
	}
	return ec2.do("AssociateIamInstanceProfile", form{"InstanceId": w.Actual.ID, "IamInstanceProfile.Name": w.Spec.Profile.Get()})
}

func pollInstances(_ abi.Cluster, tokens []string) ([]progress, error) {
	current, err := instances.all(where("instance-id", idsIn(tokens)...))
	rising, lingering := map[string]progress{}, map[string]bool{}
	for _, i := range current {
		lingering[i.ID] = i.State != "terminated"
		if i.State == "running" {
			rising[i.ID] = progress{State: abi.PollDone, Outputs: i.outputs()}
		} else if !slices.Contains(liveStates, i.State) {
			rising[i.ID] = progress{Err: stillborn(i)}
		}
	}
	return follow(tokens, rising, lingering), err
}

// stillborn explains an instance that EC2 accepted and then gave up.
func stillborn(i instanceFound) error {
	err := &abi.Error{
		Class: abi.ErrorFatal, Message: fmt.Sprintf("the instance %s was terminated as it started: %s", i.ID, i.Reason),
		Mend: "if the account's default key for EBS is its own, let these credentials use that key; then apply again",
	}
	// The reason reads like "Client.VolumeLimitExceeded: Volume limit exceeded".
	code, _, _ := strings.Cut(i.Reason[strings.IndexByte(i.Reason, '.')+1:], ":")
	if class, mend := classify("", code, ""); class == abi.ErrorCapacity {
		err.Class, err.Mend = class, mend
	}
	return err
}

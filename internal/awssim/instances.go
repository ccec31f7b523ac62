package awssim

import (
	"math"
	"time"
)

var instances = &kind{name: "instance", id: "InstanceId", prefix: "i-", notFound: "InvalidInstanceID.NotFound"}

var instanceListing = listing{
	kind: instances, ids: "InstanceIds", result: "Instances",
	filters: map[string]string{"instance-state-name": "State.Name", "availability-zone": "Placement.AvailabilityZone", "instance.group-id": "SecurityGroups.GroupId"},
}

var instanceActions = actions{
	"DescribeInstances": func(s *Sim, in object) object {
		page := instanceListing.describe(s, in)
		return object{"Reservations": each(each(page.list("Instances"), s.instanceViewer()), reservation)}.take(page, "NextToken")
	},
	"RunInstances": func(s *Sim, in object) object {
		instance := s.once("RunInstances", in, func() object { return s.launch(in) })
		return reservation(s.instanceViewer()(instance))
	},
	"StartInstances": func(s *Sim, in object) object {
		return object{"StartingInstances": s.changeStates(in, "stopped|pending|running", func(instance object) {
			if stateOf(instance) == "stopped" {
				s.boot(instance)
			}
		})}
	},
	"StopInstances": func(s *Sim, in object) object {
		return object{"StoppingInstances": s.changeStates(in, "running|stopping|stopped", s.stop)}
	},
	"TerminateInstances": func(s *Sim, in object) object {
		for _, id := range in.strs("InstanceIds") {
			if s.get(instances, id).is("protected") {
				panic(refuse("OperationNotPermitted", "The instance '%s' may not be terminated. Modify its 'disableApiTermination' instance attribute and try again.", id))
			}
		}
		return object{"TerminatingInstances": s.changeStates(in, ".*", s.terminate)}
	},
	"CreateReplaceRootVolumeTask": func(s *Sim, in object) object {
		s.instanceIn(in.str("InstanceId"), "running").take(s.get(images, in.str("ImageId")), "ImageId")
		return nil
	},
	"ModifyInstanceAttribute": (*Sim).modifyInstance,
	"ModifyInstanceMetadataOptions": func(s *Sim, in object) object {
		instance := s.instanceIn(in.str("InstanceId"), "running|stopped")
		instance["MetadataOptions"] = metadataOptions(instance.sub("MetadataOptions"), in)
		return object{"InstanceId": in["InstanceId"], "InstanceMetadataOptions": instance["MetadataOptions"]}
	},
}

func reservation(instance object) object {
	return object{"ReservationId": instance["reservation"], "OwnerId": Account, "Instances": []object{instance}}
}

// instanceViewer returns [viewInstance] for the interfaces and disks that there are now.
func (s *Sim) instanceViewer() func(object) object {
	enis, disks := map[any]object{}, map[any][]object{}
	for _, eni := range s.resources[interfaces] {
		enis[eni["owner"]] = eni
	}
	for _, volume := range s.resources[volumes] {
		if at := volume.list("Attachments"); len(at) > 0 {
			disks[at[0]["InstanceId"]] = append(disks[at[0]["InstanceId"]], at[0])
		}
	}
	return func(instance object) object {
		return viewInstance(instance, enis[instance["InstanceId"]], disks[instance["InstanceId"]])
	}
}

// fixedTraits are members that EC2 gives of every instance, and that nothing here changes. They give a list its weight.
var fixedTraits = object{
	"AmiLaunchIndex": 0, "ProductCodes": []object{}, "Monitoring": object{"State": "disabled"}, "StateTransitionReason": "",
	"VirtualizationType": "hvm", "Hypervisor": "xen", "EbsOptimized": false, "EnaSupport": true,
	"CpuOptions": object{"CoreCount": 1, "ThreadsPerCore": 2}, "CapacityReservationSpecification": object{"CapacityReservationPreference": "open"},
	"HibernationOptions": object{"Configured": false}, "EnclaveOptions": object{"Enabled": false},
	"BootMode": "uefi-preferred", "CurrentInstanceBootMode": "uefi", "PlatformDetails": "Linux/UNIX", "UsageOperation": "RunInstances",
	"PrivateDnsNameOptions": object{"HostnameType": "ip-name", "EnableResourceNameDnsARecord": false, "EnableResourceNameDnsAAAARecord": false},
	"MaintenanceOptions":    object{"AutoRecovery": "default"},
}

// viewInstance adds the interface and the attachments of disks. Like AWS, it shows no disks while an instance is pending.
func viewInstance(instance, eni object, disks []object) object {
	view := fixedTraits.with(instance).with(object{"NetworkInterfaces": []object{}, "BlockDeviceMappings": []object{}})
	if eni != nil {
		nic := object{"OwnerId": Account, "InterfaceType": "interface", "MacAddress": "02:00:00:00:00:01"}.
			take(eni, "NetworkInterfaceId", "SubnetId", "VpcId", "Groups", "PrivateIpAddress", "Status").take(instance, "PrivateDnsName", "SourceDestCheck")
		nic["Attachment"] = eni.sub("Attachment").with(object{"InstanceId": nil, "AttachTime": instance["LaunchTime"], "NetworkCardIndex": 0})
		if public := eni.sub("Association"); public != nil && stateOf(instance) != "pending" {
			view["PublicIpAddress"], nic["Association"] = public["PublicIp"], object{}.take(public, "PublicIp", "IpOwnerId")
		}
		nic["PrivateIpAddresses"] = []object{object{"Primary": true}.take(nic, "PrivateIpAddress", "PrivateDnsName", "Association")}
		view.add("NetworkInterfaces", nic)
	}
	for _, at := range disks {
		if stateOf(instance) != "pending" {
			ebs := object{"Status": "attached", "AttachTime": instance["LaunchTime"]}.take(at, "VolumeId", "DeleteOnTermination")
			view.add("BlockDeviceMappings", object{"DeviceName": at["Device"], "Ebs": ebs})
		}
	}
	return view
}

func (s *Sim) interfaceOf(instance object) object {
	return first(s.resources[interfaces], func(eni object) bool { return eni["owner"] == instance["InstanceId"] })
}

func stateOf(instance object) string { return instance.sub("State").str("Name") }

func setState(instance object, name string) {
	codes := map[string]int{"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48, "stopping": 64, "stopped": 80}
	instance["State"] = object{"Name": name, "Code": codes[name]}
}

// instanceIn returns an instance whose state must fit a pattern.
func (s *Sim) instanceIn(id, states string) object {
	instance := s.get(instances, id)
	if !matches(states, stateOf(instance)) {
		panic(refuse("IncorrectInstanceState", "The instance '%s' is not in a valid state for this operation.", id))
	}
	return instance
}

// changeStates changes all the instances of a request or none.
func (s *Sim) changeStates(in object, from string, change func(object)) []object {
	var named []object
	for _, id := range in.strs("InstanceIds") {
		named = append(named, s.instanceIn(id, from))
	}
	return each(named, func(instance object) object {
		previous := instance["State"]
		change(instance)
		return object{"InstanceId": instance["InstanceId"], "PreviousState": previous, "CurrentState": instance["State"]}
	})
}

// boot gives a public instance a new address each time, unless it has an elastic one.
func (s *Sim) boot(instance object) {
	setState(instance, "pending")
	instance["off"] = false
	s.autoAssign(instance)
	running := s.later(instances, instance, func() { setState(instance, "running") })
	if s.options.Boot > 0 {
		running.polls, running.due = math.MaxInt, time.Now().Add(s.options.Boot)
	}
}

func (s *Sim) autoAssign(instance object) {
	if eni := s.interfaceOf(instance); instance.is("public") && !instance.is("off") && !eni.has("Association") {
		eni["Association"] = object{"PublicIp": s.publicIP(), "IpOwnerId": "amazon"}
	}
}

func (s *Sim) stop(instance object) {
	if stateOf(instance) != "running" {
		return
	}
	setState(instance, "stopping")
	instance["off"] = true
	if eni := s.interfaceOf(instance); !eni.sub("Association").has("AllocationId") {
		eni["Association"] = nil
	}
	s.later(instances, instance, func() { setState(instance, "stopped") })
}

// terminate leaves the instance in lists for good, with its tags but with no network.
func (s *Sim) terminate(instance object) {
	if gone(instance) || stateOf(instance) == "shutting-down" {
		return
	}
	setState(instance, "shutting-down")
	s.later(instances, instance, func() {
		id := instance.str("InstanceId")
		setState(instance, "terminated")
		instance["gone"], instance["PrivateDnsName"], instance["SecurityGroups"] = true, "", []object{}
		for _, name := range []string{"SubnetId", "VpcId", "PrivateIpAddress", "IamInstanceProfile"} {
			delete(instance, name)
		}
		s.releaseInterfaces(id)
		s.releaseVolumes(id)
		s.blackhole("InstanceId", id)
		for _, group := range s.resources[targetGroups] {
			group.drop("targets", where("Id", id))
		}
	})
}

func (s *Sim) modifyInstance(in object) object {
	name, id := soleAttribute(in, "InstanceId"), in.str("InstanceId")
	instance := s.instanceIn(id, "pending|running|stopping|stopped")
	switch name {
	case "Groups":
		instance["SecurityGroups"] = s.groupsIn(instance, in.strs(name))
		s.interfaceOf(instance)[name] = instance["SecurityGroups"]
	case "SourceDestCheck":
		instance[name] = in.sub(name).is("Value")
	case "DisableApiTermination":
		instance["protected"] = in.sub(name).is("Value")
	case "InstanceType":
		s.instanceIn(id, "stopped")
		s.offered(in.sub(name).str("Value"), instance, instance.sub("Placement"))
		instance[name] = in.sub(name)["Value"]
	default:
		panic(unsimulated("the attribute " + name))
	}
	return nil
}

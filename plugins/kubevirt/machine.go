package main

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var (
	machines  = resource[machine]{"kubevirt.io/v1", "VirtualMachine", "virtualmachines"}
	instances = resource[instance]{"kubevirt.io/v1", "VirtualMachineInstance", "virtualmachineinstances"}
	secrets   = resource[head]{"v1", "Secret", "secrets"}
)

const (
	runAlways = "Always"
	// firstAddress is the annotation that ends a VM's creation. It holds the address that its node is set up with.
	firstAddress = "slipway-address"
	// startPatience is how long a VM is left to get over trouble that may pass, such as a full cluster.
	startPatience = 3 * time.Minute
)

// A token is one of these steps, or [deleting], and the VM's name.
const (
	unfinished = "unfinished " // its Secret may be missing
	booting    = "booting "    // its first address is awaited
	restarting = "restarting " // it has been started again
)

type machine struct {
	head
	RunStrategy string `select:"spec/runStrategy"`
	Status      struct {
		Summary    string `json:"printableStatus"`
		Conditions []struct {
			Message string `json:"message"`
		} `json:"conditions"`
	} `json:"status"`
}

// isCopy tells someone's clone, which has the labels of its source. No VM can be renamed.
func (m machine) isCopy() bool {
	task := m.Meta.Labels[sdk.LabelTask]
	return task != "" && task != m.Meta.Name
}

// instance is one run of a machine, in one pod.
type instance struct {
	head
	Status struct {
		Phase      string `json:"phase"`
		Interfaces []struct {
			Name      string   `json:"name"`
			Addresses []string `json:"ipAddresses"`
		} `json:"interfaces"`
	} `json:"status"`
}

// address is empty unless it runs. The guest's agent may report its pods' interfaces too.
func (i instance) address() string {
	for _, nic := range i.Status.Interfaces {
		for _, text := range nic.Addresses {
			if ip, _ := netip.ParseAddr(text); ip.Is4() && nic.Name == networkName && i.Status.Phase == "Running" && i.Meta.Deleted == "" {
				return text
			}
		}
	}
	return ""
}

type machineSpec struct {
	RunStrategy string            `json:"run_strategy"`
	Labels      map[string]string `json:"labels,omitempty"`

	Role             abi.Role          `json:"role,omitempty"`
	Type             string            `json:"type,omitempty"`
	Image            string            `json:"image,omitempty"`
	DiskGB           int               `json:"disk_gb,omitempty"`
	Zone             string            `json:"zone,omitempty"`
	StorageClass     string            `json:"storage_class,omitempty"`
	NodeSelector     map[string]string `json:"node_selector,omitempty"`
	EvictionStrategy string            `json:"eviction_strategy,omitempty"`
	CloudConfig      string            `json:"cloud_config,omitempty"`
	// Backend says that the CCM's load balancers lead to it.
	Backend bool `json:"backend,omitempty"`
}

type machineWrite = sdk.Write[machineSpec, outputs]

var virtualMachine = sdk.Kind[machineSpec, outputs]{
	Name:    "virtual_machine",
	Machine: true,
	Uses:    []string{networkPolicy.Name, volume.Name},
	Fields: append(
		sdk.Fields(abi.ChangeCreateOnly, "role", "type", "image", "disk_gb", "zone", "storage_class", "node_selector", "eviction_strategy", "cloud_config", "backend"),
		abi.Field{Name: "run_strategy", Change: abi.ChangeUpdate}, labelsField,
	),
	Observe: observeMachines,
	Create:  createMachine,
	Update:  updateMachine,
	Delete: func(w machineWrite) (string, error) {
		// So it is listed until its instance and its disk are gone.
		return machines.remove(w.Cluster, w.Actual.ID, "Foreground")
	},
	Poll: pollMachines,
}

func observeMachines(cluster abi.Cluster, cursor string) (sdk.Page[machineSpec, outputs], error) {
	all, next, err := machines.page(cluster, namesakes(cluster), cursor)
	all = slices.DeleteFunc(all, machine.isCopy)
	var names []string
	for _, m := range all {
		if m.Meta.Labels[sdk.LabelID] == cluster.ID {
			names = append(names, m.Meta.Name)
		}
	}
	running, unread := instances.ofTasks(cluster, names)
	return sdk.Page[machineSpec, outputs]{Next: next, Items: itemsOf(cluster, all, func(m machine, item *sdk.Item[machineSpec, outputs]) {
		item.Name = m.Meta.Name
		first, now := m.Meta.Annotations[firstAddress], running[m.Meta.Name].address()
		item.Spec, item.Outputs = machineSpec{RunStrategy: m.RunStrategy, Labels: m.Meta.Labels}, outputs{Internal: cmp.Or(now, first)}
		if first == "" && m.Meta.Deleted == "" {
			item.Pending = unfinished + m.Meta.Name
		}
		warnIfMoved(m, now)
	})}, cmp.Or(err, unread)
}

func warnIfMoved(m machine, now string) {
	if first := m.Meta.Annotations[firstAddress]; first != "" && now != "" && now != first {
		sdk.Logf(abi.LogWarn, "%[1]s has come back with the address %[2]s, but was set up with %[3]s and cannot work with another; run `slipway replace %[1]s`", m.Meta.Name, now, first)
	}
}

// createMachine makes the VM before its Secret, which the VM then owns and takes
// with it. Its pod waits for the Secret.
func createMachine(w machineWrite) (_ result, err error) {
	var m machine
	switch w.Resume {
	case "":
		m, err = machines.create(w.Cluster, machineBody(w))
	case unfinished + w.Name:
		m, err = machines.get(w.Cluster, w.Name)
	default:
		return recordAddress(w)
	}
	if err != nil {
		return result{}, err
	}
	if w.Access == nil {
		return result{}, sdk.Fatal("report this to the plugin's author", "the host gave no user data")
	}
	_, err = secrets.create(w.Cluster, secretBody(w, m.Meta))
	// After a conflict over the quota it does not exist, and that is no fatal error.
	if failure, _ := errors.AsType[*abi.Error](err); sdk.Status(err) == conflict && failure.Class == abi.ErrorFatal {
		err = nil
	}
	return result{Pending: booting + w.Name}, err
}

func recordAddress(w machineWrite) (result, error) {
	running, err := instances.get(w.Cluster, w.Name)
	if sdk.IgnoreNotFound(err) != nil {
		return result{}, err
	}
	address := running.address()
	if address == "" {
		return result{Pending: booting + w.Name}, nil
	}
	_, err = machines.patch(w.Cluster, w.Name, object{"metadata": object{"annotations": object{firstAddress: address}}})
	return result{Outputs: outputs{Internal: address}}, err
}

func updateMachine(w machineWrite) (result, error) {
	labels, err := overlay(w.Spec.Labels, w.Changes, "labels")
	if err != nil {
		return result{}, err
	}
	changes, done := object{"metadata": object{"labels": labels}}, result{Outputs: w.Actual.Outputs}
	if w.Actual.Spec.RunStrategy != runAlways {
		changes["spec"], done = object{"runStrategy": runAlways, "running": nil}, result{Pending: restarting + w.Name}
	}
	_, err = machines.patch(w.Cluster, w.Actual.ID, changes)
	return done, err
}

func pollMachines(cluster abi.Cluster, tokens []string) ([]progress, error) {
	var names, started, filling []string
	for _, token := range tokens {
		_, name, _ := strings.Cut(token, " ")
		names = append(names, name)
	}
	found, err := machines.ofTasks(cluster, names)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		switch m := found[name]; {
		case m.Meta.Deleted != "":
		case m.Status.Summary == "Running":
			started = append(started, name)
		case m.Status.Summary == "Provisioning":
			filling = append(filling, name)
		}
	}
	running, err := instances.ofTasks(cluster, started)
	filled, unread := resource[disk](dataVolumes).ofTasks(cluster, filling)
	if err = cmp.Or(err, unread); err != nil {
		return nil, err
	}
	all := make([]progress, len(tokens))
	for i, name := range names {
		step, address := strings.TrimSuffix(tokens[i], name), running[name].address()
		m, exists := found[name]
		if !exists && step != deleting {
			m, err = machines.get(cluster, name)
			if exists = err == nil; !exists && !sdk.IsNotFound(err) {
				return nil, err
			}
		}
		switch {
		case step == deleting && !exists:
			all[i].State = abi.PollDone
		case step == deleting:
		case !exists || m.Meta.Deleted != "":
			all[i].Err = deletedMeanwhile()
		case step == unfinished, step == booting && address != "":
			all[i].State = abi.PollResume
		case address != "":
			warnIfMoved(m, address)
			all[i] = progress{State: abi.PollDone, Outputs: outputs{Internal: address}}
		default:
			all[i].Err = cmp.Or(filled[diskName(name)].trouble(), m.trouble(time.Now()))
		}
	}
	return all, nil
}

// trouble says why a VM that has no address will not get one.
func (m machine) trouble(now time.Time) error {
	var messages []string
	for _, condition := range m.Status.Conditions {
		if condition.Message != "" && !slices.Contains(messages, condition.Message) {
			messages = append(messages, condition.Message)
		}
	}
	name, summary := m.Meta.Name, m.Status.Summary
	failure := &abi.Error{Class: abi.ErrorFatal, Message: strings.Join(append([]string{"it does not start: " + summary}, messages...), ": ")}
	switch {
	case m.RunStrategy != runAlways:
		failure.Message, failure.Mend = "someone has stopped it", "start it with `virtctl start "+name+"`, and run the command again"
	case strings.Contains(failure.Message, overQuota):
		failure.Class, failure.Mend = abi.ErrorCapacity, quotaMend
	case now.Sub(m.Meta.Created) < startPatience:
		return nil
	case summary == "ErrorUnschedulable":
		failure.Class, failure.Mend = abi.ErrorCapacity, "make room in the infrastructure cluster, or change the pool's type, zones or node_selector"
	case summary == "DataVolumeError", summary == "ErrorPvcNotFound":
		failure.Mend = "see `kubectl describe datavolume " + diskName(name) + "`, and check the pool's image, disk_gb and storage class"
	case summary == "CrashLoopBackOff", summary == "ErrImagePull", summary == "ImagePullBackOff":
		failure.Mend = "see `kubectl describe vm " + name + "`, and run the command again once that is mended"
	default:
		return nil
	}
	return failure
}

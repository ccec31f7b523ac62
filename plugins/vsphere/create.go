package main

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// bootSeconds is how long a guest may run without reporting an address.
const bootSeconds = 600

// createVM takes the next step of four: clone, tag, power on, and read the guest's
// address. Each may be repeated, since vCenter refuses a second VM of one name in a folder.
func createVM(w vmWrite) (result, error) {
	last := waitOf(w.Resume)
	switch {
	case w.Resume == "":
		return clone(w)
	case last.Guest != "":
		return boot(w, last)
	case last.Task != "":
		return afterClone(w, last.Task)
	}
	id, err := findVM(w.Cluster, w.Name)
	switch {
	case err != nil:
		return result{}, err
	case id != "":
		return boot(w, wait{Guest: id})
	case last.Taken:
		return result{}, cmp.Or(dropRecord(w), sdk.Fatal("rename or move that, and apply again",
			"the folder %s has something named %s that Slipway did not make (%s)", ownName(w.Cluster), w.Name, faultDuplicate))
	}
	return clone(w)
}

func pending(w wait) result { return result{Pending: w.token()} }

type cloneRequest struct {
	method
	Folder     ref        `xml:"folder"`
	Name       string     `xml:"name"`
	Datastore  ref        `xml:"spec>location>datastore"`
	Pool       ref        `xml:"spec>location>pool"`
	IsTemplate bool       `xml:"spec>template"`
	Config     configSpec `xml:"spec>config"`
	PowerOn    bool       `xml:"spec>powerOn"`
}

type configSpec struct {
	InstanceUUID   string         `xml:"instanceUuid"`
	DiskUUID       bool           `xml:"flags>diskUuidEnabled"`
	CPUs           int            `xml:"numCPUs"`
	CoresPerSocket int            `xml:"numCoresPerSocket"`
	MemoryMB       int            `xml:"memoryMB"`
	Devices        []deviceChange `xml:"deviceChange"`
	Options        []option       `xml:"extraConfig"`
	NoVApp         bool           `xml:"vAppConfigRemoved"`
}

type option struct {
	Kind  string `xml:"xsi:type,attr"`
	Key   string `xml:"key"`
	Value struct {
		Kind string `xml:"xsi:type,attr"`
		Text string `xml:",chardata"`
	} `xml:"value"`
}

func set(key, value string) option {
	o := option{Kind: "OptionValue", Key: key}
	o.Value.Kind, o.Value.Text = "xsd:string", value
	return o
}

func clone(w vmWrite) (result, error) {
	cpus, memoryGiB, ok := parseType(w.Spec.Type)
	if !ok || w.Access == nil || w.Access.UserData == "" {
		return result{}, fmt.Errorf("the host gave no valid type or no user data for %s", w.Name)
	} else if w.Spec.Place.Pool.ID == "" {
		return result{}, sdk.Fatal("replace the machine", "the resource pool, datastore or network that %s was to have is gone", w.Name)
	}
	source, err := readTemplate(w.Spec.Template)
	if err != nil {
		return result{}, err
	}
	// With no network in it, cloud-init has the one interface use DHCP. The CCM finds the VM by this host name.
	metadata, _ := json.Marshal(map[string]string{"instance-id": uuidOf(w.Cluster, w.Name), "local-hostname": w.Name}) // strings always encode
	config := configSpec{
		InstanceUUID: uuidOf(w.Cluster, w.Name), DiskUUID: true, CPUs: cpus, CoresPerSocket: cpus, MemoryMB: memoryGiB << 10,
		Devices: source.changes(w.Spec),
		Options: []option{
			set("disk.EnableUUID", "TRUE"),
			set("guestinfo.metadata", base64.StdEncoding.EncodeToString(metadata)), set("guestinfo.metadata.encoding", "base64"),
			set("guestinfo.userdata", base64.StdEncoding.EncodeToString([]byte(w.Access.UserData))), set("guestinfo.userdata.encoding", "base64"),
		},
		// In a template from an OVA, cloud-init would prefer the vApp's properties.
		NoVApp: true,
	}
	if err := saveRecord(w); err != nil {
		return result{}, err
	}
	id, err := start("CloneVM_Task", cloneRequest{
		method: method{ref{typeVM, w.Spec.Template}}, Folder: ref{typeFolder, w.Spec.Folder.Get()}, Name: w.Name,
		Datastore: w.Spec.Place.Datastore, Pool: w.Spec.Place.Pool, Config: config,
	})
	refused := faultOf(err) != "" && faultOf(err) != "SystemError" || sdk.Status(err)/100 == 4
	if faultOf(err) == faultDuplicate {
		return pending(wait{Template: w.Spec.Template, Taken: true}), nil
	} else if refused && w.Resume == "" { // on resuming, an earlier attempt may be under way
		return result{}, cmp.Or(dropRecord(w), err)
	}
	return pending(wait{Task: id}), err
}

// changes give a clone its disk's size, and one interface.
func (t template) changes(spec vmSpec) (changes []deviceChange) {
	if want := int64(spec.DiskGB) * kbPerGB; want > t.diskKB {
		t.disk.CapacityKB, t.disk.CapacityBytes = &want, want<<10
		changes = append(changes, change("edit", t.disk))
	}
	for _, nic := range t.nics {
		changes = append(changes, removal(nic))
	}
	return append(changes, change("add", device{
		Kind: "VirtualVmxnet3", Key: -1, Backing: &spec.Place.Network, Connectable: &connection{StartConnected: true}, AddressType: "generated",
	}))
}

func afterClone(w vmWrite, id string) (result, error) {
	found, err := ask(taskProperties).of(ref{typeTask, id}).run()
	t := found.task(id)
	switch failure := t.failure(); {
	case err != nil:
		return result{}, err
	case failure.Type == faultDuplicate, !t.exists():
		return pending(wait{Template: w.Spec.Template, Taken: t.exists()}), nil
	case failure.Type != "":
		return result{}, cmp.Or(dropRecord(w), t.err("cloning the template"))
	}
	return powerOn(w, t.text("info.result"))
}

func powerOn(w vmWrite, id string) (result, error) {
	if err := retag(w.Cluster, id, nil, w.Spec.Tags); err != nil {
		return result{}, err
	}
	started, err := start("PowerOnVM_Task", method{ref{typeVM, id}})
	if faultOf(err) == faultPowerState {
		err = nil
	}
	return pending(wait{Task: started, Guest: id}), err
}

// boot goes on with a VM that exists.
func boot(w vmWrite, last wait) (result, error) {
	r := ref{typeVM, last.Guest}
	found, err := ask(taskProperties, properties{typeVM, []string{"recentTask", pathUUID, pathPower, pathUptime, pathNICs}}).
		of(r).below(r, "recentTask").of(ref{typeTask, last.Task}).run()
	guest := found[r]
	switch out := guest.outputs(w.Cluster); {
	case err != nil:
		return result{}, err
	case !guest.exists():
		return result{}, cmp.Or(dropRecord(w), sdk.Fatal("apply again", "the VM was deleted while it was being made"))
	case guest.text(pathPower) != "poweredOn":
		if err := found.task(last.Task).err("powering on", faultPowerState); err != nil && !last.Others {
			return result{}, err
		} else if other := found.busy(r, ""); other != "" {
			return pending(wait{Task: other, Guest: r.ID, Others: true}), nil
		}
		return powerOn(w, r.ID)
	case out.Address != "":
		return result{Outputs: out}, dropRecord(w)
	case isBooting(w.Cluster, guest):
		return pending(wait{Guest: r.ID}), nil
	}
	var reported []string
	for _, nic := range guest.Properties[pathNICs].NICs {
		reported = append(reported, nic.Addresses...)
	}
	return result{}, sdk.Fatal("check that the template has open-vm-tools and cloud-init, and that DHCP hands out an IPv4 address within any network.nodes, "+
		"and outside network.pods and network.services",
		"after %d minutes the guest reports no address for a node (it has: %s)", bootSeconds/60, cmp.Or(strings.Join(reported, ", "), "none"))
}

// isBooting reports whether a VM may yet report its address.
func isBooting(cluster abi.Cluster, guest object) bool {
	uptime, _ := strconv.Atoi(guest.text(pathUptime)) // it is unset at first
	return guest.text(pathPower) == "poweredOn" && uptime < bootSeconds && guest.outputs(cluster).Address == ""
}

package main

import (
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/sdk"
)

const (
	kbPerGB     = 1 << 20
	pathDevices = "config.hardware.device"
	kindDisk    = "VirtualDisk"

	backingFile    = "VirtualDiskFlatVer2BackingInfo"
	backingNetwork = "VirtualEthernetCardNetworkBackingInfo"
	backingPort    = "VirtualEthernetCardDistributedVirtualPortBackingInfo"
)

// device is read from a VM, and sent back in a change.
type device struct {
	Kind          string      `xml:"xsi:type,attr" select:"@xsi:type"`
	Key           int         `xml:"key" select:"key"`
	Backing       *backing    `xml:"backing" select:"backing"`
	Connectable   *connection `xml:"connectable" json:"-"`
	ControllerKey int         `xml:"controllerKey,omitempty" select:"controllerKey"`
	UnitNumber    *int        `xml:"unitNumber" select:"unitNumber"`
	CapacityKB    *int64      `xml:"capacityInKB" select:"capacityInKB"`
	CapacityBytes int64       `xml:"capacityInBytes,omitempty" json:"-"`
	AddressType   string      `xml:"addressType,omitempty" json:"-"`
	// VolumeID is set on a first-class disk, which is what the CSI driver makes.
	VolumeID string `xml:"-" select:"vDiskId/id"`
}

// backing is a disk's file, or an interface's network.
type backing struct {
	Kind       string `xml:"xsi:type,attr" json:"kind" select:"@xsi:type"`
	FileName   string `xml:"fileName,omitempty" json:"fileName,omitempty"`
	DiskMode   string `xml:"diskMode,omitempty" json:"diskMode,omitempty"`
	Thin       *bool  `xml:"thinProvisioned" json:"thinProvisioned,omitempty"`
	DeviceName string `xml:"deviceName,omitempty" json:"deviceName,omitempty"`
	Network    *ref   `xml:"network" json:"network,omitempty"`
	Port       *port  `xml:"port" json:"port,omitempty"`
}

type port struct {
	Switch string `xml:"switchUuid" json:"switchUuid"`
	Group  string `xml:"portgroupKey" json:"portgroupKey"`
}

type connection struct {
	StartConnected    bool `xml:"startConnected"`
	AllowGuestControl bool `xml:"allowGuestControl"`
	Connected         bool `xml:"connected"`
}

// deviceChange has no fileOperation, without which a disk that is removed is not deleted.
type deviceChange struct {
	Kind      string `xml:"xsi:type,attr"`
	Operation string `xml:"operation"`
	Device    device `xml:"device"`
}

func change(operation string, d device) deviceChange {
	return deviceChange{"VirtualDeviceConfigSpec", operation, d}
}

// removal leaves out a backing whose members the plugin does not know, since the key says which device is meant.
func removal(d device) deviceChange {
	if d.Backing != nil && !slices.Contains([]string{backingFile, backingNetwork, backingPort}, d.Backing.Kind) {
		d.Backing = nil
	}
	return change("remove", d)
}

func (d device) isNIC() bool {
	return slices.ContainsFunc([]string{"VirtualVmxnet", "VirtualE1000", "VirtualPCNet32", "VirtualSriovEthernetCard"},
		func(kind string) bool { return strings.HasPrefix(d.Kind, kind) })
}

// isBorrowed reports whether d is a disk that must outlive the VM with this
// configuration file: a volume, or any whose file is not in the VM's own folder.
func (d device) isBorrowed(vmx string) bool {
	return d.Kind == kindDisk && (d.VolumeID != "" || d.Backing == nil || !strings.Contains(vmx, "/") || path.Dir(d.Backing.FileName) != path.Dir(vmx))
}

// template is what a clone has to change.
type template struct {
	disk   device
	diskKB int64
	nics   []device
}

func readTemplate(id string) (t template, err error) {
	r := ref{typeVM, id}
	found, err := ask(properties{typeVM, []string{"name", pathDevices}}).of(r).run()
	if err != nil {
		return t, err
	} else if !found[r].exists() {
		return t, sdk.Fatal("name another, or run `slipway replace --refresh-image` to take the one that has its name now", "the template %s has been deleted", id)
	}
	for _, d := range found[r].Properties[pathDevices].Devices {
		if d.isNIC() {
			t.nics = append(t.nics, d)
		} else if d.CapacityKB != nil && (t.disk.Kind == "" || d.Key < t.disk.Key) {
			t.disk, t.diskKB = d, *d.CapacityKB
		}
	}
	if t.disk.Kind == "" {
		err = sdk.Fatal("name one that has a system installed", "the template %s has no disk", found[r].text("name"))
	}
	return t, err
}

//go:build conformance

package vspheresim_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/property"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/vspheresim"
)

// shape is what the file asks of a VM.
type shape struct {
	CPUs, MemoryMB           int32
	DiskGB                   int64
	Pool, Datastore, Network string
}

func shapeOf(variant conformance.Variant, worker bool) shape {
	switch {
	case variant != full:
		return shape{2, 4 << 10, 40, vspheresim.Cluster + "/Resources", vspheresim.Datastore, vspheresim.Network}
	case worker:
		return shape{8, 32 << 10, 200, vspheresim.Cluster + "/Resources", vspheresim.OtherDatastore, vspheresim.Network}
	}
	return shape{2, 4 << 10, 40, vspheresim.Pool, vspheresim.Datastore, vspheresim.PortGroup}
}

// ReadBack uses govmomi's clients.
func (a *account) ReadBack(ctx context.Context, address string, c conformance.Cluster) error {
	target, err := soap.ParseURL(address)
	if err != nil {
		return err
	}
	target.User = url.UserPassword(vspheresim.User, password)
	client, err := govmomi.NewClient(ctx, target, false)
	if err != nil {
		return err
	}
	defer client.CloseIdleConnections()
	tagging := rest.NewClient(client.Client)
	if err := tagging.Login(ctx, target.User); err != nil {
		return err
	}
	manager, finder := tags.NewManager(tagging), find.NewFinder(client.Client)
	own, err := manager.GetTagsForCategory(ctx, ownName(c))
	if err != nil {
		return err
	}
	want := []string{"slipway-cluster=" + c.Name}
	for key, value := range c.Tags {
		want = append(want, key+"="+value)
	}
	tagged := map[types.ManagedObjectReference][]string{}
	for _, tag := range own {
		objects, err := manager.ListAttachedObjects(ctx, tag.ID)
		if err != nil {
			return err
		}
		for _, o := range objects {
			tagged[o.Reference()] = append(tagged[o.Reference()], tag.Name)
		}
	}

	var folder mo.Folder
	var vms []mo.VirtualMachine
	found, err := object.NewSearchIndex(client.Client).FindByInventoryPath(ctx, vspheresim.Datacenter+"/vm/"+folderOf(c))
	if err != nil || found == nil {
		return fmt.Errorf("there is no folder %s: %w", folderOf(c), err)
	}
	collector := property.DefaultCollector(client.Client)
	if err := collector.RetrieveOne(ctx, found.Reference(), []string{"childEntity"}, &folder); err != nil {
		return err
	}
	if err := collector.Retrieve(ctx, folder.ChildEntity, []string{"name", "config", "runtime.powerState", "resourcePool", "network"}, &vms); err != nil {
		return err
	}
	paths := map[types.ManagedObjectReference]string{}
	below := func(top string, r types.ManagedObjectReference) string {
		if paths[r] == "" {
			if element, err := finder.Element(ctx, r); err == nil {
				paths[r] = element.Path
			}
		}
		return strings.TrimPrefix(paths[r], "/"+vspheresim.Datacenter+"/"+top+"/")
	}
	workers := 0
	for _, vm := range vms {
		worker := strings.HasPrefix(vm.Name, c.Name+"-general-")
		if worker {
			workers++
		}
		devices := object.VirtualDeviceList(vm.Config.Hardware.Device)
		cards, disk := devices.SelectByType((*types.VirtualEthernetCard)(nil)), devices.SelectByType((*types.VirtualDisk)(nil))[0].(*types.VirtualDisk)
		if len(cards) != 1 || len(vm.Network) != 1 || devices.TypeName(cards[0]) != "VirtualVmxnet3" || !cards[0].GetVirtualDevice().Connectable.Connected {
			return fmt.Errorf("%s has the interfaces %+v on %v", vm.Name, cards, vm.Network)
		}
		var file object.DatastorePath
		file.FromString(disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo).FileName)
		got := shape{vm.Config.Hardware.NumCPU, vm.Config.Hardware.MemoryMB, disk.CapacityInBytes >> 30, below("host", *vm.ResourcePool), file.Datastore, below("network", vm.Network[0])}
		if want := shapeOf(c.Variant, worker); got != want {
			return fmt.Errorf("%s is %+v, not %+v", vm.Name, got, want)
		}
		if !slices.Equal(slices.Sorted(slices.Values(tagged[vm.Self])), slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("%s has the tags %q, not %q", vm.Name, tagged[vm.Self], want)
		}
		if err := checkGuest(vm); err != nil {
			return fmt.Errorf("%s: %w", vm.Name, err)
		}
	}
	if workers != c.Workers || len(vms)-workers != c.ControlPlanes || len(own) != len(want) {
		return fmt.Errorf("there are %d VMs, %d of them workers, and %d tags", len(vms), workers, len(own))
	}
	return nil
}

func checkGuest(vm mo.VirtualMachine) error {
	options := object.OptionValueList(vm.Config.ExtraConfig).StringMap()
	decode := func(key string) string {
		if options[key+".encoding"] != "base64" {
			return ""
		}
		text, _ := base64.StdEncoding.DecodeString(options[key]) // what is cut short fails below
		return string(text)
	}
	var metadata map[string]string
	switch err := yaml.Unmarshal([]byte(decode("guestinfo.metadata")), &metadata); {
	case err != nil || metadata["local-hostname"] != vm.Name || metadata["instance-id"] == "":
		return fmt.Errorf("its metadata is %v: %w", metadata, err)
	case !strings.HasPrefix(decode("guestinfo.userdata"), "#cloud-config\n"):
		return errors.New("it has no user data")
	case options["disk.EnableUUID"] != "TRUE" || vm.Config.Flags.DiskUuidEnabled == nil || !*vm.Config.Flags.DiskUuidEnabled:
		return errors.New("its disks have no UUIDs")
	case vm.Runtime.PowerState != types.VirtualMachinePowerStatePoweredOn:
		return errors.New("it is off")
	}
	return nil
}

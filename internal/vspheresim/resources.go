package vspheresim

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	cnstypes "github.com/vmware/govmomi/cns/types"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25/types"
)

// Resource is something that exists.
type Resource struct {
	// Kind is folder, vm, category, tag or volume. A clone that is under way is a vm.
	Kind, ID, Name string
	// Details are its settings and its tags.
	Details string
	// UserData is a VM's.
	UserData string
}

// machines are the VMs that are no templates.
func (v *VCenter) machines() (all []*simulator.VirtualMachine) {
	for _, entity := range v.ctx.Map.All("VirtualMachine") {
		if vm := entity.(*simulator.VirtualMachine); !vm.Config.Template {
			all = append(all, vm)
		}
	}
	return all
}

// Resources lists all but templates, and a volume whose file is lost.
func (a *Admin) Resources(ctx context.Context) (all []Resource, err error) {
	categories, err := a.Tags.GetCategories(ctx)
	if err != nil {
		return nil, err
	}
	for _, c := range categories {
		all = append(all, Resource{Kind: "category", ID: c.ID, Name: c.Name, Details: fmt.Sprint(c.Cardinality, c.AssociableTypes)})
	}
	labels, err := a.Tags.GetTags(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(labels, func(a, b tags.Tag) int { return strings.Compare(a.Name, b.Name) })
	tagged := map[ref][]string{}
	for _, t := range labels {
		all = append(all, Resource{Kind: "tag", ID: t.ID, Name: t.Name, Details: t.Name})
		objects, err := a.Tags.ListAttachedObjects(ctx, t.ID)
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			tagged[o.Reference()] = append(tagged[o.Reference()], t.Name)
		}
	}
	volumes, err := a.Volumes.QueryVolume(ctx, &cnstypes.CnsQueryFilter{})
	if err != nil {
		return nil, err
	}

	v := a.v
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, volume := range volumes.Volumes {
		if _, err := os.Stat(filepath.Join(volume.DatastoreUrl, volumeFile(volume.VolumeId.Id))); err == nil {
			all = append(all, Resource{Kind: "volume", ID: volume.VolumeId.Id, Name: volume.Name})
		}
	}
	for _, folder := range v.ctx.Map.All("Folder") {
		all = append(all, Resource{Kind: "folder", ID: folder.Reference().Value, Name: folder.Entity().Name})
	}
	for _, c := range v.clones {
		all = append(all, Resource{Kind: "vm", ID: c.task.Self.Value, Name: c.Name, Details: c.Name + " cloning"})
	}
	for _, vm := range v.machines() {
		encoded, _ := object.OptionValueList(vm.Config.ExtraConfig).GetString("guestinfo.userdata")
		userData, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return nil, err
		}
		all = append(all, Resource{Kind: "vm", ID: vm.Self.Value, Name: vm.Name, UserData: string(userData), Details: fmt.Sprintf("%s %s disks=%d tags=%q",
			vm.Name, vm.Runtime.PowerState, len(object.VirtualDeviceList(vm.Config.Hardware.Device).SelectByType((*types.VirtualDisk)(nil))), tagged[vm.Self])})
	}
	return all, nil
}

package vspheresim

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"

	"github.com/vmware/govmomi/cns"
	cnstypes "github.com/vmware/govmomi/cns/types"
	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// Admin is govmomi's clients, logged in to a [VCenter] in the same process. They work behind Slipway's back.
type Admin struct {
	*find.Finder
	Client  *vim25.Client
	Tags    *tags.Manager
	Volumes *cns.Client
	v       *VCenter
}

type inProcess struct{ http.Handler }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	if r = r.Clone(r.Context()); r.Body == nil {
		r.Body = http.NoBody
	}
	reply := httptest.NewRecorder()
	p.ServeHTTP(reply, r)
	response := reply.Result()
	response.Request = r
	return response, nil
}

// Admin logs in afresh.
func (v *VCenter) Admin(ctx context.Context) (_ *Admin, err error) {
	transport := soap.NewClient(&url.URL{Scheme: "http", Host: "127.0.0.1", Path: "/sdk"}, false)
	// The other clients are made from this one, and share its transport.
	transport.DefaultTransport().RegisterProtocol("http", inProcess{v})
	a, login := &Admin{v: v}, v.model.Service.Listen.User
	if a.Client, err = vim25.NewClient(ctx, transport); err != nil {
		return nil, err
	}
	if err := session.NewManager(a.Client).Login(ctx, login); err != nil {
		return nil, err
	}
	if a.Volumes, err = cns.NewClient(ctx, a.Client); err != nil {
		return nil, err
	}
	tagging := rest.NewClient(a.Client)
	a.Tags, a.Finder = tags.NewManager(tagging), find.NewFinder(a.Client)
	datacenter, err := a.Datacenter(ctx, Datacenter)
	if err != nil {
		return nil, err
	}
	a.SetDatacenter(datacenter)
	return a, tagging.Login(ctx, login)
}

// Done returns the result of a task that has just been started, and so has ended.
func (a *Admin) Done(task *object.Task, err error) (result types.AnyType, _ error) {
	if err != nil {
		return nil, err
	}
	var info types.TaskInfo
	a.v.locked(func() { info = a.v.await(task.Reference()) })
	if info.Error != nil {
		return nil, fmt.Errorf("%s: %s", info.DescriptionId, info.Error.LocalizedMessage)
	}
	return info.Result, nil
}

func (v *VCenter) furnish() error {
	ctx := context.Background()
	a, err := v.Admin(ctx)
	if err != nil {
		return err
	}
	if err := a.AddFolder(ctx, Folder); err != nil {
		return err
	}
	for _, name := range []string{Template, OldTemplate} {
		if err := a.AddTemplate(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// parent is the folder of a path below the datacenter's VM folder.
func (a *Admin) parent(ctx context.Context, name string) (*object.Folder, error) {
	return a.Folder(ctx, path.Join("/", Datacenter, "vm", path.Dir(name)))
}

// AddFolder makes a VM folder.
func (a *Admin) AddFolder(ctx context.Context, name string) error {
	parent, err := a.parent(ctx, name)
	if err == nil {
		_, err = parent.CreateFolder(ctx, path.Base(name))
	}
	return err
}

// AddTemplate makes a template.
func (a *Admin) AddTemplate(ctx context.Context, name string) error {
	vm, err := a.AddVM(ctx, name)
	if err != nil {
		return err
	}
	return vm.MarkAsTemplate(ctx)
}

// AddVM makes a VM that is off.
func (a *Admin) AddVM(ctx context.Context, name string) (*object.VirtualMachine, error) {
	parent, err := a.parent(ctx, name)
	if err != nil {
		return nil, err
	}
	pool, err := a.ResourcePool(ctx, Cluster+"/Resources")
	if err != nil {
		return nil, err
	}
	var devices object.VirtualDeviceList
	scsi, _ := devices.CreateSCSIController("pvscsi") // the type is known, and so is the card's
	card, _ := devices.CreateEthernetCard("e1000", &types.VirtualEthernetCardNetworkBackingInfo{VirtualDeviceDeviceBackingInfo: types.VirtualDeviceDeviceBackingInfo{DeviceName: Network}})
	disk := devices.CreateDisk(scsi.(types.BaseVirtualController), ref{}, "")
	disk.CapacityInKB, disk.Backing.(*types.VirtualDiskFlatVer2BackingInfo).Datastore = TemplateGB<<20, nil
	changes, err := append(devices, scsi, disk, card).ConfigSpec(types.VirtualDeviceConfigSpecOperationAdd)
	if err != nil {
		return nil, err
	}
	made, err := a.Done(parent.CreateVM(ctx, types.VirtualMachineConfigSpec{
		Name: path.Base(name), GuestId: "ubuntu64Guest", Version: "vmx-15",
		Files: &types.VirtualMachineFileInfo{VmPathName: "[" + Datastore + "]"}, DeviceChange: changes,
	}, pool, nil))
	if err != nil {
		return nil, err
	}
	return object.NewVirtualMachine(a.Client, made.(ref)), nil
}

// AddVolume makes a volume as the CSI drivers of some clusters have it, and attaches it to vm unless that is nil.
func (a *Admin) AddVolume(ctx context.Context, name string, vm *object.VirtualMachine, clusters ...string) error {
	datastore, err := a.Datastore(ctx, Datastore)
	if err != nil {
		return err
	}
	spec := cnstypes.CnsVolumeCreateSpec{
		Name: name, VolumeType: "BLOCK", Datastores: []ref{datastore.Reference()},
		BackingObjectDetails: &cnstypes.CnsBlockBackingDetails{CnsBackingObjectDetails: cnstypes.CnsBackingObjectDetails{CapacityInMb: 1}},
	}
	for _, id := range clusters {
		spec.Metadata.ContainerCluster = cnstypes.CnsContainerCluster{ClusterType: "KUBERNETES", ClusterId: id, VSphereUser: User}
		spec.Metadata.ContainerClusterArray = append(spec.Metadata.ContainerClusterArray, spec.Metadata.ContainerCluster)
	}
	made, err := a.Done(a.Volumes.CreateVolume(ctx, []cnstypes.CnsVolumeCreateSpec{spec}))
	if err != nil || vm == nil {
		return err
	}
	id := made.(*cnstypes.CnsVolumeOperationBatchResult).VolumeResults[0].GetCnsVolumeOperationResult().VolumeId
	// The simulator's own way to attach adds no device.
	devices, err := vm.Device(ctx)
	if err != nil {
		return err
	}
	controller, err := devices.FindSCSIController("")
	if err != nil {
		return err
	}
	disk := devices.CreateDisk(controller, datastore.Reference(), datastore.Path(volumeFile(id.Id)))
	disk.VDiskId = &types.ID{Id: id.Id}
	_, err = a.Done(vm.Reconfigure(ctx, types.VirtualMachineConfigSpec{DeviceChange: []types.BaseVirtualDeviceConfigSpec{
		&types.VirtualDeviceConfigSpec{Operation: types.VirtualDeviceConfigSpecOperationAdd, Device: disk},
	}}))
	return err
}

// volumeFile is where in its datastore the simulator keeps a volume.
func volumeFile(id string) string { return "fcd/" + id + ".vmdk" }

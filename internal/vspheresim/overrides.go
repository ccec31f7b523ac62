package vspheresim

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

type ref = types.ManagedObjectReference

// overrides takes the calls that govmomi's simulator lacks, or answers too simply.
type overrides struct {
	mo.ExtensibleManagedObject // the simulator wants one in all that it holds

	v *VCenter
}

func (*overrides) Reference() ref { return ref{Type: "Overrides", Value: "overrides"} }

// intercept sees each call to /sdk before the simulator does.
func (v *VCenter) intercept(ctx *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
	here := &overrides{v: v}
	if method.Name == "Login" {
		return here, nil
	} else if ctx.Session == nil {
		return nil, nil
	} else if method.Name == v.conditions.Forbidden {
		return nil, &types.NoPermission{Object: &method.This, PrivilegeId: "Privilege.For." + method.Name}
	}
	switch req := method.Body.(type) {
	case *types.RetrievePropertiesEx:
		if v.conditions.PageSize > 0 {
			req.Options.MaxObjects = int32(v.conditions.PageSize)
		}
		v.runGuests()
		v.shuffle()
	case *types.ContinueRetrievePropertiesEx:
		if !v.cursors[req.Token] {
			return nil, &types.InvalidArgument{InvalidProperty: "token"}
		}
	case *types.CloneVM_Task, *types.PowerOnVM_Task, *types.UnregisterAndDestroy_Task:
		if ctx.Map.Get(method.This) != nil {
			method.This = here.Reference()
		}
	}
	return nil, nil
}

func (v *VCenter) shuffle() {
	for _, entity := range v.ctx.Map.All("Folder") {
		if children := entity.(*simulator.Folder).ChildEntity; v.conditions.Shuffle {
			rand.Shuffle(len(children), func(i, j int) { children[i], children[j] = children[j], children[i] })
		}
	}
}

// Login refuses in a vCenter's words.
func (o *overrides) Login(ctx *simulator.Context, req *types.Login) soap.HasFault {
	reply := ctx.Map.SessionManager().Login(ctx, req)
	if reply.Fault() != nil {
		return &methods.LoginBody{Fault_: simulator.Fault("Cannot complete login due to an incorrect user name or password.", &types.InvalidLogin{})}
	}
	return reply
}

// begin returns a task that runs until its state is set.
func (v *VCenter) begin(entity mo.Reference, name string) *simulator.Task {
	task := simulator.CreateTask(entity, name, nil)
	task.Info.State = types.TaskInfoStateRunning
	v.ctx.Map.Put(task)
	task.Info.Key, task.Info.Task = task.Self.Value, task.Self
	return task
}

func fail(task *simulator.Task, message string, fault types.BaseMethodFault) {
	task.Info.State, task.Info.Error = types.TaskInfoStateError, &types.LocalizedMethodFault{Fault: fault, LocalizedMessage: message}
}

// await returns the outcome of one of the simulator's own tasks.
func (v *VCenter) await(r ref) types.TaskInfo {
	task := v.ctx.Map.Get(r).(*simulator.Task)
	if task.Execute == nil {
		return task.Info
	}
	for {
		var info types.TaskInfo
		v.ctx.Map.WithLock(&simulator.Context{}, task, func() { info = task.Info })
		if info.State == types.TaskInfoStateSuccess || info.State == types.TaskInfoStateError {
			return info
		}
		time.Sleep(200 * time.Microsecond)
	}
}

func (v *VCenter) awaitTasks() {
	manager := v.ctx.Map.Get(*v.model.ServiceContent.TaskManager).(*simulator.TaskManager)
	recent := func() []ref {
		manager.Lock()
		defer manager.Unlock()
		return slices.Clone(manager.RecentTask)
	}
	// A task may start others.
	for {
		tasks := recent()
		for _, r := range tasks[slices.Index(tasks, v.awaited)+1:] {
			v.await(r)
		}
		if last := tasks[len(tasks)-1]; last != v.awaited {
			v.awaited = last
		} else {
			return
		}
	}
}

// clone is one that is under way.
type clone struct {
	*types.CloneVM_Task
	task  *simulator.Task
	began time.Time
}

// CloneVMTask keeps the name from others while it runs.
func (o *overrides) CloneVMTask(req *types.CloneVM_Task) soap.HasFault {
	v := o.v
	task := v.begin(req.This, "clone")
	switch {
	case slices.ContainsFunc(v.clones, func(c *clone) bool { return c.Folder == req.Folder && c.Name == req.Name }):
		fail(task, "The name '"+req.Name+"' already exists.", &types.DuplicateName{Name: req.Name, Object: req.Folder})
	case v.conditions.MaxVMs > 0 && len(v.machines())+len(v.clones) >= v.conditions.MaxVMs:
		fail(task, NoSpace+" '"+Datastore+"'.", &types.NoDiskSpace{Datastore: Datastore})
	default:
		v.clones = append(v.clones, &clone{req, task, time.Now()})
	}
	return &methods.CloneVM_TaskBody{Res: &types.CloneVM_TaskResponse{Returnval: task.Self}}
}

func (v *VCenter) finishClones() {
	for len(v.clones) > 0 && time.Since(v.clones[0].began) >= v.conditions.CloneTime {
		c := v.clones[0]
		v.clones = v.clones[1:]
		source, found := v.ctx.Map.Get(c.This).(*simulator.VirtualMachine)
		if !found || v.ctx.Map.Get(c.Folder) == nil {
			fail(c.task, "The object has already been deleted or has not been completely created", &types.ManagedObjectNotFound{Obj: c.Folder})
			continue
		}
		// The simulator would drop the flags, and any fault in the changes to devices.
		config := c.Spec.Config
		rest := types.VirtualMachineConfigSpec{}
		if config != nil {
			rest.Flags, rest.NumCoresPerSocket, rest.DeviceChange, config.DeviceChange = config.Flags, config.NumCoresPerSocket, config.DeviceChange, nil
		}
		info := v.await(source.CloneVMTask(v.ctx, c.CloneVM_Task).(*methods.CloneVM_TaskBody).Res.Returnval)
		if made, ok := info.Result.(ref); ok {
			if failure := v.adjust(v.ctx.Map.Get(made).(*simulator.VirtualMachine), rest); failure != nil {
				info.State, info.Error = types.TaskInfoStateError, failure
			}
		}
		c.task.Info.State, c.task.Info.Result, c.task.Info.Error = info.State, info.Result, info.Error
	}
}

// adjust reconfigures a clone. A disk that is edited bears the name of the template's file.
func (v *VCenter) adjust(vm *simulator.VirtualMachine, spec types.VirtualMachineConfigSpec) *types.LocalizedMethodFault {
	for _, change := range spec.DeviceChange {
		if edited, ok := change.GetVirtualDeviceConfigSpec().Device.(*types.VirtualDisk); ok {
			for _, own := range vm.Config.Hardware.Device {
				if own.GetVirtualDevice().Key == edited.Key {
					edited.Backing = own.GetVirtualDevice().Backing
				}
			}
		}
	}
	return v.await(vm.ReconfigVMTask(v.ctx, &types.ReconfigVM_Task{This: vm.Self, Spec: spec}).(*methods.ReconfigVM_TaskBody).Res.Returnval).Error
}

// PowerOnVMTask starts a guest.
func (o *overrides) PowerOnVMTask(ctx *simulator.Context, req *types.PowerOnVM_Task) soap.HasFault {
	vm := ctx.Map.Get(req.This).(*simulator.VirtualMachine)
	if o.v.conditions.NoMemory {
		task := o.v.begin(vm, "powerOn")
		fail(task, "The host does not have sufficient memory resources to satisfy the reservation.", &types.InsufficientMemoryResourcesFault{})
		return &methods.PowerOnVM_TaskBody{Res: &types.PowerOnVM_TaskResponse{Returnval: task.Self}}
	}
	if vm.Runtime.PowerState != types.VirtualMachinePowerStatePoweredOn {
		o.v.guests[vm.Self] = 0
	}
	return vm.PowerOnVMTask(ctx, req)
}

// UnregisterAndDestroyTask removes a folder, and the VMs in it from the inventory.
func (o *overrides) UnregisterAndDestroyTask(ctx *simulator.Context, req *types.UnregisterAndDestroy_Task) soap.HasFault {
	folder := ctx.Map.Get(req.This).(*simulator.Folder)
	for _, child := range folder.ChildEntity {
		ctx.Map.Remove(ctx, child)
	}
	task := folder.DestroyTask(ctx, &types.Destroy_Task{This: req.This}).(*methods.Destroy_TaskBody).Res.Returnval
	return &methods.UnregisterAndDestroy_TaskBody{Res: &types.UnregisterAndDestroy_TaskResponse{Returnval: task}}
}

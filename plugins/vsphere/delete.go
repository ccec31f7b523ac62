package main

import (
	"cmp"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// deleteVM takes the next step of three: power off, detach volumes, and destroy. It
// reads the VM before each, since Destroy_Task deletes every disk that is attached.
func deleteVM(w vmWrite) (token string, err error) {
	last := waitOf(w.Resume)
	if w.Actual.Pending != "" && w.Resume == "" {
		return w.Actual.Pending, nil // a clone is seen through first
	}
	id := cmp.Or(last.VM, w.Actual.Outputs.ID)
	if id == "" {
		if id, err = findVM(w.Cluster, w.Name); err != nil {
			return "", err
		}
	}
	const pathFile, pathVersion = "summary.config.vmPathName", "config.changeVersion"
	r := ref{typeVM, id}
	found, err := ask(taskProperties, properties{typeVM, []string{"recentTask", "rootSnapshot", pathPower, pathFile, pathVersion, pathDevices}}).
		of(r).below(r, "recentTask").of(ref{typeTask, last.Task}).run()
	machine := found[r]
	if err != nil {
		return "", err
	} else if !machine.exists() {
		return "", dropRecord(w)
	}
	if err := found.task(last.Task).err("deleting the VM", faultPowerState, "ConcurrentAccess", "TaskInProgress"); err != nil && !last.Others {
		return "", err
	}
	if other := found.busy(r, ""); other != "" { // it may be attaching a volume
		return wait{Task: other, VM: id, Others: true}.token(), nil
	}
	devices := machine.Properties[pathDevices].Devices
	if len(devices) == 0 {
		return "", sdk.Fatal("reconnect its host, or remove it from the inventory, and run the command again", "vCenter cannot tell which disks the VM has")
	} else if len(machine.Properties["rootSnapshot"].Refs) > 0 {
		return "", sdk.Fatal("delete its snapshots, and run the command again", "the VM has snapshots, and a volume that is in one would be deleted with it")
	}
	var detach []deviceChange
	for _, d := range devices {
		if d.isBorrowed(machine.text(pathFile)) {
			detach = append(detach, removal(d))
		}
	}

	var next string
	switch {
	case machine.text(pathPower) != "poweredOff":
		next, err = start("PowerOffVM_Task", method{r})
	case len(detach) > 0:
		sdk.Logf(abi.LogInfo, "%s: detaching and keeping %d disk(s) that are not its own", w.Name, len(detach))
		next, err = start("ReconfigVM_Task", struct {
			method
			Version string         `xml:"spec>changeVersion"`
			Devices []deviceChange `xml:"spec>deviceChange"`
		}{method{r}, machine.text(pathVersion), detach})
	default:
		next, err = start("Destroy_Task", method{r})
	}
	if kind := faultOf(err); kind == faultGone || kind == faultPowerState {
		err = nil
	}
	return wait{Task: next, VM: id}.token(), err
}

package main

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

const (
	orders = "orders"
	// patience is how long after its order a VM may be missing from the lists.
	patience = 15 * time.Minute
)

// order is the record, in the plugin's folder, of a VM that has been asked for and
// is not known to be finished. The Engine queues such a request, takes no key that
// would make it safe to repeat, and has no list of its tasks. Without the record an
// apply after a kill would order the VM again, and a destroy would miss it.
type order struct {
	Address string `json:"address"`
	// Sent is by the Engine's clock.
	Sent time.Time `json:"sent"`
	// Task is empty until the Engine has answered.
	Task string `json:"task,omitempty"`
}

func orderPath(cluster abi.Cluster, machine string) string {
	return orders + "/" + cloudName(cluster, machine)
}

func orderedMachines(cluster abi.Cluster) (machines []string, err error) {
	files, err := sdk.ReadDir(orders)
	for _, file := range files {
		if owner, _ := ownerOf(cluster, file.Name); owner.Class == abi.ClassManaged {
			machines = append(machines, owner.Name)
		}
	}
	return machines, err
}

// readOrder returns nil if there is none.
func readOrder(cluster abi.Cluster, machine string) (o *order, err error) {
	text, err := sdk.ReadFile(orderPath(cluster, machine))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err == nil {
		err = json.Unmarshal(text, &o)
	}
	return o, err
}

func (o order) save(cluster abi.Cluster, machine string) error {
	text, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return sdk.WriteFile(orderPath(cluster, machine), text)
}

func dropOrder(cluster abi.Cluster, machine string) error {
	return sdk.RemoveFile(orderPath(cluster, machine))
}

// placeOrder reserves an address and asks for the VM. The reservation is no task of
// its own: it can be neither marked nor deleted, and lapses if no VM takes it.
func placeOrder(w vmWrite) error {
	cpus, memoryGiB, ok := parseType(w.Spec.Type)
	if !ok || w.Access == nil || len(w.Access.AuthorizedKeys) == 0 || w.Access.HostKey == "" {
		return fmt.Errorf("the host gave no valid type or no SSH keys for %s", w.Name)
	}
	image, err := findTemplate(w.Spec.Location, w.Spec.Image)
	if err != nil {
		return err
	}
	held, now, err := addressFor(w)
	o := order{Address: held.Address, Sent: now}
	if err == nil {
		err = o.save(w.Cluster, w.Name)
	}
	if err != nil {
		return err
	}
	body := object{
		"hostname": cloudName(w.Cluster, w.Name), "cpus": cpus, "memory_mb": memoryGiB << 10, "disk_gb": w.Spec.DiskGB,
		"network": []object{{"nic_type": "virtio", "vlan": w.Spec.VLAN, "ips": []string{o.Address}}},
		"ssh":     w.Access.AuthorizedKeys[0], "script": base64.StdEncoding.EncodeToString([]byte(firstBoot(*w.Access))),
	}
	for key, value := range sdk.Encode(w.Spec.poolConfig) {
		body[key] = value
	}
	for i, server := range configOf(w.Cluster).DNS {
		body[fmt.Sprint("dns", i+1)] = server
	}
	var t task
	err = api.JSON("POST", below(pathVMs, w.Spec.Location, "templates", image.ID), body, &t)
	switch status := sdk.Status(err); {
	case status == 409 || status == 429:
		return cmp.Or(dropOrder(w.Cluster, w.Name), held.keep(w), err)
	case status/100 == 4 && status != 408:
		return cmp.Or(dropOrder(w.Cluster, w.Name), err)
	case err != nil:
		sdk.Logf(abi.LogWarn, "it is not known whether Anexia took the order for %s, so it has %s to show: %v", w.Name, patience, err)
		return nil
	case t.failure() != "":
		return cmp.Or(dropOrder(w.Cluster, w.Name),
			sdk.Fatal("correct that in the cluster file or with Anexia, and apply again", "Anexia refused the VM: %s", t.failure()))
	}
	o.Task = t.ID
	return o.save(w.Cluster, w.Name)
}

// task is the progress of making or deleting a VM.
type task struct {
	ID       string   `json:"identifier"`
	Progress int      `json:"progress"`
	VM       string   `json:"vm_identifier"`
	Errors   []string `json:"errors"`
	// Status is a number, with or without quotation marks.
	Status json.RawMessage `json:"status"`
}

func (t task) finished() bool { return t.Progress >= 100 }

func (t task) failure() string {
	// Anexia's own client passes over this one.
	const harmless = "The attempted operation cannot be performed in the current state (Powered on)."
	if faults := slices.DeleteFunc(slices.Clone(t.Errors), func(text string) bool { return text == harmless }); len(faults) > 0 {
		return strings.Join(faults, ", ")
	}
	return map[string]string{"-1": "its task failed", "3": "its task was cancelled"}[strings.Trim(string(t.Status), `"`)]
}

// ending is what has come of an order. With neither member, nothing has.
type ending struct {
	vm      *apiVM
	failure string
}

// follow returns nil while there is reason to wait.
func (o *order) follow(cluster abi.Cluster, machine string) (*ending, error) {
	var known task
	if o.Task != "" {
		t, err := get[task](below(pathProgress, o.Task))
		if err != nil || t != nil && !t.finished() && t.failure() == "" {
			return nil, err
		} else if t != nil {
			known = *t
		}
	}
	v, err := findVM(cluster, machine, known.VM)
	if err != nil {
		return nil, err
	}
	end := &ending{v, known.failure()}
	if end.failure != "" || v != nil && v.Address != "" {
		return end, nil
	}
	if overdue, err := o.overdue(cluster); !overdue {
		return nil, err
	}
	if v == nil && known.VM != "" {
		if info, err := get[vmInfo](below(pathInfo, known.VM, "info")); err != nil {
			return nil, err
		} else if info != nil {
			return nil, sdk.Fatal("try again; if it has been renamed, give it its name back or delete it",
				"the VM %s is named %q, and a search for %s does not find it", known.VM, info.Name, cloudName(cluster, machine))
		}
	}
	return end, nil
}

func (o *order) overdue(cluster abi.Cluster) (bool, error) {
	now, err := engineTime(cluster)
	return err == nil && now.Sub(o.Sent) > patience, err
}

func engineTime(cluster abi.Cluster) (time.Time, error) {
	reply, err := api.Do(sdk.Request{Method: "GET", URL: below(pathVLANs, configOf(cluster).VLAN)})
	if sdk.IgnoreNotFound(err) != nil {
		return time.Time{}, err
	}
	return timeOf(reply)
}

// timeOf gives every computer that works on the cluster the same clock.
func timeOf(reply sdk.Response) (time.Time, error) {
	at, err := time.Parse("Mon, 02 Jan 2006 15:04:05 GMT", reply.Header["date"])
	if err != nil {
		return at, fmt.Errorf("reading the date of Anexia's reply: %w", err)
	}
	return at, nil
}

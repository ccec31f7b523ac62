package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type vmSpec struct {
	// Tags are only those of the cluster's category.
	Tags     []string          `json:"tags"`
	Folder   sdk.Value[string] `json:"folder,omitzero"`
	Place    place             `json:"place,omitzero"`
	Type     string            `json:"type,omitempty"`
	Template string            `json:"template,omitempty"`
	DiskGB   int               `json:"disk_gb,omitempty"`
}

type (
	vmWrite = sdk.Write[vmSpec, outputs]
	vmItem  = sdk.Item[vmSpec, outputs]
)

var vm = sdk.Kind[vmSpec, outputs]{
	Name:    "vm",
	Machine: true,
	Uses:    []string{folder.Name, tag.Name, volume.Name},
	Fields: append(sdk.Fields(abi.ChangeCreateOnly, "folder", "place", "type", "template", "disk_gb"),
		sdk.SetField("tags")),
	Observe: observeVMs,
	Create:  createVM,
	Update:  updateVM,
	Delete:  deleteVM,
	Poll:    pollVMs,
}

// The summary can be read also while a VM's host is out of reach.
const (
	pathInstance = "summary.config.instanceUuid"
	pathUUID     = "summary.config.uuid"
	pathUptime   = "summary.quickStats.uptimeSeconds"
	pathPower    = "runtime.powerState"
	pathNICs     = "guest.net"
)

func (o object) outputs(cluster abi.Cluster) outputs {
	return outputs{o.Ref.ID, o.text(pathUUID), nodeAddress(cluster, o.Properties[pathNICs].NICs)}
}

// observeVMs looks in the cluster's folder and at what has its tags, and adds the machines that are still being cloned.
func observeVMs(cluster abi.Cluster, _ string) (page sdk.Page[vmSpec, outputs], err error) {
	unfinished, err := readRecords(cluster)
	if err != nil {
		return page, err
	}
	own, err := ownFolder(cluster)
	if err != nil {
		return page, err
	}
	tags, err := taggedObjects(cluster)
	if err != nil {
		return page, err
	}
	q := ask(properties{typeVM, []string{"name", pathInstance, pathUUID, pathNICs}}).below(own, "childEntity")
	for _, r := range slices.SortedFunc(maps.Keys(tags), func(a, b ref) int { return cmp.Compare(a.ID, b.ID) }) {
		q.of(r)
	}
	found, err := q.run()
	if err != nil {
		return page, err
	}
	listed := map[string]bool{}
	for r, o := range found {
		if name, uuid := o.text("name"), o.text(pathInstance); uuid == uuidOf(cluster, name) {
			listed[name] = true
			page.Items = append(page.Items, vmItem{
				Owner: owned(cluster, name), ID: r.ID, Spec: vmSpec{Tags: tags[r]}, Outputs: o.outputs(cluster), Pending: unfinished[name],
			})
		} else if isOfCluster(cluster, uuid) {
			return page, sdk.Fatal("give it back the name of its node", "the cluster's VM %s has been renamed to %q", r.ID, name)
		}
	}
	for name, token := range unfinished {
		if !listed[name] {
			page.Items = append(page.Items, vmItem{Owner: owned(cluster, name), ID: "clone:" + name, Pending: token})
		}
	}
	return page, nil
}

// findVM returns the ID of a machine's VM, wherever that is, or nothing.
func findVM(cluster abi.Cluster, machine string) (string, error) {
	found, err := call[ref]("FindByUuid", struct {
		method
		UUID     string `xml:"uuid"`
		VM       bool   `xml:"vmSearch"`
		Instance bool   `xml:"instanceUuid"`
	}{method{searchIndex}, uuidOf(cluster, machine), true, true})
	return found.ID, err
}

func updateVM(w vmWrite) (_ result, err error) {
	id := w.Actual.Outputs.ID
	if id == "" { // it was still being cloned when the host last looked
		if id, err = findVM(w.Cluster, w.Name); id == "" {
			return result{}, cmp.Or(err, sdk.Retry("the VM of %s is not listed", w.Name))
		}
	}
	return result{}, retag(w.Cluster, id, w.Actual.Spec.Tags, w.Spec.Tags)
}

// wait is what a write to a VM is waiting for, and its token.
type wait struct {
	// Task must end.
	Task string `json:"task,omitempty"`
	// Template must have no clone under way. That stands in for a task whose ID was lost.
	Template string `json:"template,omitempty"`
	// Guest is a VM that must report its address.
	Guest string `json:"guest,omitempty"`
	// VM is the one that is being deleted.
	VM string `json:"vm,omitempty"`
	// Others says that Task is someone else's, whose failure is no matter.
	Others bool `json:"others,omitempty"`
	// Taken says that a clone has been refused for its name.
	Taken bool `json:"taken,omitempty"`
}

func (w wait) token() string {
	text, _ := json.Marshal(w) // it has only plain members
	return string(text)
}

func waitOf(token string) (w wait) {
	_ = json.Unmarshal([]byte(token), &w) // a first attempt has none
	return w
}

// pollVMs reads for all tokens at once, and leaves each decision to the write that resumes.
func pollVMs(cluster abi.Cluster, tokens []string) ([]sdk.Progress[outputs], error) {
	q := ask(taskProperties, properties{typeVM, []string{"recentTask", pathPower, pathUptime, pathNICs}})
	for _, token := range tokens {
		w := waitOf(token)
		source := ref{typeVM, w.Template}
		q.of(ref{typeTask, w.Task}).of(ref{typeVM, w.Guest}).of(source).below(source, "recentTask")
	}
	found, err := q.run()
	results := make([]sdk.Progress[outputs], len(tokens))
	for i, token := range tokens {
		w := waitOf(token)
		if !found.task(w.Task).running() && found.busy(ref{typeVM, w.Template}, "clone") == "" && !isBooting(cluster, found[ref{typeVM, w.Guest}]) {
			results[i].State = abi.PollResume
		}
	}
	return results, err
}

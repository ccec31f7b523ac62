package main

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type vmSpec struct {
	Tags []string `json:"tags"`
	place
	poolConfig
	Type   string `json:"type,omitempty"`
	Image  string `json:"image,omitempty"`
	DiskGB int    `json:"disk_gb,omitempty"`
}

type vmWrite = sdk.Write[vmSpec, outputs]

// A list of VMs shows no size, and asking each would make a plan grow with the
// cluster. So only the tags are compared.
var vm = sdk.Kind[vmSpec, outputs]{
	Name:    "vm",
	Machine: true,
	// The CCM would make again what is deleted while it runs.
	Uses:    []string{serviceBind.Name, serviceServer.Name, volume.Name},
	Fields:  append(sdk.Fields(abi.ChangeCreateOnly, "location", "vlan", "prefix", "type", "image", "disk_gb", "disk_type", "cpu_performance_type"), tagsField),
	Observe: observeVMs,
	Create:  createVM,
	Update:  updateVM,
	Delete:  deleteVM,
	Poll:    pollVMs,
}

// What a token of a VM waits for. After it comes the machine's name, or the deletion's task.
const (
	awaitOrder    = "order:"
	awaitDeletion = "deletion:"
)

// apiVM is what a search shows.
type apiVM struct {
	entry
	Address string `json:"ip_v4_primary"`
	Tags    string `json:"tags"`

	owner sdk.Owner
}

func (v apiVM) tags() (tags []string) {
	for tag := range strings.SplitSeq(v.Tags, ",") {
		if tag = strings.TrimSpace(tag); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}

// searchVMs returns the VMs of the cluster and its namesakes that have text in their names.
func searchVMs(cluster abi.Cluster, text string) (vms []apiVM, err error) {
	all, err := list[apiVM](pathSearch, url.Values{"name": {"%" + text + "%"}})
	if err != nil {
		return nil, err
	}
	for _, v := range all {
		var ok bool
		if v.owner, ok = ownerOfVM(cluster, v.Name); !ok {
			continue
		}
		if v.owner.Class == abi.ClassManaged {
			if v.Address, err = v.nodeAddress(nodeRange(cluster)); err != nil {
				return nil, err
			}
		}
		vms = append(vms, v)
	}
	return vms, nil
}

type vmInfo struct {
	Name     string `json:"name"`
	Networks []struct {
		Addresses []string `json:"ips_v4"`
	} `json:"network"`
}

// nodeAddress is empty if the Engine knows of none in the nodes' prefix.
func (v apiVM) nodeAddress(nodes netip.Prefix) (string, error) {
	within := func(text string) bool {
		address, err := netip.ParseAddr(text)
		return err == nil && nodes.Contains(address)
	}
	if within(v.Address) {
		return v.Address, nil
	}
	info, err := get[vmInfo](below(pathInfo, v.ID, "info"))
	if info != nil {
		for _, network := range info.Networks {
			if i := slices.IndexFunc(network.Addresses, within); i >= 0 {
				return network.Addresses[i], nil
			}
		}
	}
	return "", err
}

// findVM returns a machine's VM, or nil. If id is set, no other will do.
func findVM(cluster abi.Cluster, machine, id string) (*apiVM, error) {
	vms, err := searchVMs(cluster, cloudName(cluster, machine))
	for _, v := range vms {
		if v.owner.Class == abi.ClassManaged && v.owner.Name == machine && (id == "" || id == v.ID) {
			return &v, nil
		}
	}
	return nil, err
}

// observeVMs also shows the VMs that are on order. Until one is listed, its token
// stands in for its identifier.
func observeVMs(cluster abi.Cluster, _ string) (page sdk.Page[vmSpec, outputs], err error) {
	ordered, err := orderedMachines(cluster)
	if err != nil {
		return page, err
	}
	vms, err := searchVMs(cluster, cluster.Name+"-")
	listed := map[string]bool{}
	for _, v := range vms {
		item := sdk.Item[vmSpec, outputs]{Owner: v.owner, ID: v.ID, Spec: vmSpec{Tags: v.tags()}, Outputs: outputs{v.ID, v.Address}}
		if item.Class == abi.ClassManaged && slices.Contains(ordered, item.Name) {
			item.Pending, listed[item.Name] = awaitOrder+item.Name, true
		}
		page.Items = append(page.Items, item)
	}
	for _, name := range ordered {
		if !listed[name] {
			owner := sdk.Owner{Name: name, Class: abi.ClassManaged, ClusterID: cluster.ID}
			page.Items = append(page.Items, sdk.Item[vmSpec, outputs]{Owner: owner, ID: awaitOrder + name, Pending: awaitOrder + name})
		}
	}
	return page, err
}

// createVM is called again whenever an order has come to an end.
func createVM(w vmWrite) (result sdk.Result[outputs], err error) {
	waiting := sdk.Result[outputs]{Pending: awaitOrder + w.Name}
	o, err := readOrder(w.Cluster, w.Name)
	if err != nil {
		return result, err
	} else if o == nil && w.Resume == "" {
		return waiting, placeOrder(w)
	}
	o = cmp.Or(o, &order{})
	switch end, err := o.follow(w.Cluster, w.Name); {
	case end == nil:
		return waiting, err
	case end.failure != "":
		mend := "correct that in the cluster file or in the Anexia Engine, and apply again"
		if end.vm != nil {
			mend = "delete what there is of it, " + end.vm.Name + ", in the Anexia Engine, and apply again"
		}
		return result, cmp.Or(dropOrder(w.Cluster, w.Name), sdk.Fatal(mend, "Anexia could not make the VM: %s", end.failure))
	case end.vm == nil:
		return waiting, placeOrder(w)
	default:
		if err := retag(end.vm.ID, end.vm.tags(), w.Spec.Tags, nil); err != nil {
			return result, err
		}
		result.Outputs = outputs{end.vm.ID, cmp.Or(end.vm.Address, o.Address)}
		return result, dropOrder(w.Cluster, w.Name)
	}
}

func updateVM(w vmWrite) (result sdk.Result[outputs], err error) {
	out, have := w.Actual.Outputs, w.Actual.Spec.Tags
	if out.Address == "" { // it may have been only on order when the host last looked
		v, err := findVM(w.Cluster, w.Name, out.ID)
		if v == nil {
			return result, cmp.Or(err, sdk.Retry("the VM of %s is not listed", w.Name))
		}
		out, have = outputs{v.ID, v.Address}, v.tags()
	}
	return sdk.Result[outputs]{Outputs: out}, retag(out.ID, have, w.Spec.Tags, w.Changes)
}

// deleteVM sees an order through first, since none can be cancelled.
func deleteVM(w vmWrite) (string, error) {
	id := w.Actual.Outputs.ID
	if w.Actual.Pending != "" {
		o, err := readOrder(w.Cluster, w.Name)
		if err != nil {
			return "", err
		}
		end, err := cmp.Or(o, &order{}).follow(w.Cluster, w.Name)
		if end == nil {
			return awaitOrder + w.Name, err
		}
		if end.vm != nil {
			id = cmp.Or(id, end.vm.ID)
		}
		if err := dropOrder(w.Cluster, w.Name); err != nil || id == "" {
			return "", err
		}
	}
	var task entry
	if err := api.JSON("DELETE", below(pathVMs, id)+"?delayed=false", nil, &task); err != nil || task.ID == "" {
		return "", sdk.IgnoreNotFound(err)
	}
	return awaitDeletion + task.ID, nil
}

// pollVMs asks after only a few, since each takes a request of its own. The host
// puts first the one that it is waiting for, so each has its turn.
func pollVMs(cluster abi.Cluster, tokens []string) ([]sdk.Progress[outputs], error) {
	const most = 4
	results := make([]sdk.Progress[outputs], len(tokens))
	for i, token := range tokens[:min(len(tokens), most)] {
		var err error
		if id, ok := strings.CutPrefix(token, awaitDeletion); ok {
			results[i], err = pollDeletion(id)
		} else {
			results[i], err = pollOrder(cluster, strings.TrimPrefix(token, awaitOrder))
		}
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

func pollDeletion(id string) (p sdk.Progress[outputs], err error) {
	switch t, err := get[task](below(pathProgress, id)); {
	case err != nil:
		return p, err
	case t != nil && t.failure() != "":
		p.Err = sdk.Fatal("try again, or delete it in the Anexia Engine", "Anexia could not delete the VM: %s", t.failure())
	case t == nil || t.finished():
		p.State = abi.PollDone
	}
	return p, nil
}

func pollOrder(cluster abi.Cluster, machine string) (p sdk.Progress[outputs], err error) {
	o, err := readOrder(cluster, machine)
	if err != nil {
		return p, err
	}
	end, err := cmp.Or(o, &order{}).follow(cluster, machine)
	if end != nil {
		p.State = abi.PollResume
	}
	return p, err
}

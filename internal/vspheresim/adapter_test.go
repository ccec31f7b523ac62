//go:build conformance

package vspheresim_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vapi/tags"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/conformance/conformancetest"
	"github.com/slipway/slipway/internal/vspheresim"
)

// full sets every key.
const full conformance.Variant = "full"

func TestConformanceVSphere(t *testing.T) { conformancetest.Run(t, provider(t)) }

func TestConformanceAsAnAuthor(t *testing.T) {
	conformancetest.RunAsAuthor(t, provider(t), "04-dropped-replies")
}

func provider(t *testing.T) conformance.Provider {
	return conformance.Provider{
		Name:        "vsphere",
		New:         func(options conformance.Options) (conformance.Cloud, error) { return newAccount(t, options) },
		Credentials: map[string]string{"GOVC_PASSWORD": password},
		Variants:    []conformance.Variant{full},
		FormerPool:  fmt.Sprintf("type = 'C4-M8'\nimage = %q\ndisk_gb = 60\ncloud.datastore = %q", vspheresim.OldTemplate, vspheresim.OtherDatastore),
		// What fits 64 KiB in base64.
		UserDataLimit: 48 << 10,
		// A VM takes a clone, its tags and a start, each of which needs a read before it or a poll after it.
		RequestsPerMachine: 12,
		NoLeftovers:        true,
		Inapplicable: map[string]string{
			"02-shared-network": "every cluster is on the user's network, as those of 02-neighbours are",
			"22-foreign-rule":   "vSphere has no firewall for VMs",
		},
	}
}

// account adapts the simulator to the suite.
type account struct {
	*vspheresim.VCenter
	admin *vspheresim.Admin
	ctx   context.Context
	url   string

	mu sync.Mutex
	// failures are those of the methods that cannot return one.
	failures []string
}

func newAccount(t *testing.T, options conformance.Options) (conformance.Cloud, error) {
	v, err := vspheresim.New(password)
	if err != nil {
		return nil, err
	}
	t.Cleanup(v.Close)
	v.Change(func(c *vspheresim.Conditions) {
		c.PageSize, c.Shuffle, c.CloneTime, c.GuestReads = options.PageSize, options.Shuffle, options.Lag, 1
	})
	admin, err := v.Admin(t.Context())
	return &account{VCenter: v, admin: admin, ctx: t.Context(), url: options.URL}, err
}

func (a *account) note(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil {
		a.failures = append(a.failures, err.Error())
	}
}

func (a *account) Violations() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return append(a.VCenter.Violations(), a.failures...)
}

func (a *account) IsWrite(r *http.Request, body []byte) bool {
	call := vspheresim.Call(r, body)
	return !strings.HasSuffix(call, "/session") && !slices.ContainsFunc([]string{"GET ", "list-", "Retrieve", "ContinueRetrieve", "Find", "CnsQuery", "Login", "Logout"},
		func(read string) bool { return strings.HasPrefix(call, read) })
}

// Throttle answers as the proxy in front of a vCenter does when it has too much to do.
func (a *account) Throttle(w http.ResponseWriter, _ *http.Request, _ []byte) {
	http.Error(w, "Too many requests", http.StatusTooManyRequests)
}

func (a *account) Env() map[string]string {
	return map[string]string{"GOVC_URL": "vcenter.invalid", "GOVC_USERNAME": vspheresim.User}
}

func (a *account) File(variant conformance.Variant) (string, error) {
	file := fmt.Sprintf("endpoints.vcenter = %q\napi.address = %q\napi.kube_vip = true\ncloud.datacenter = %q\ncloud.datastore = %q\ncloud.template = %q\n",
		a.url, vspheresim.VirtualAddress, vspheresim.Datacenter, vspheresim.Datastore, vspheresim.Template)
	switch variant {
	case conformance.Default:
		return file + fmt.Sprintf("cloud.resource_pool = %q\ncloud.network = %q\n", vspheresim.Cluster, vspheresim.Network), nil
	case full:
		return file + fmt.Sprintf(`cloud.resource_pool = %q
cloud.network = %q
cloud.folder = %q
cloud.server = "vcenter.invalid"
cloud.storage_policy = "Gold"
csi.enabled = true
network.nodes = %q
workers.general = { type = "C8-M32", image = "/%s/vm/%s", disk_gb = 200, cloud = { datastore = %q, network = %q, resource_pool = %q } }
`, vspheresim.Pool, vspheresim.PortGroup, vspheresim.Folder, vspheresim.Nodes, vspheresim.Datacenter, vspheresim.OldTemplate,
			vspheresim.OtherDatastore, vspheresim.Network, vspheresim.Cluster), nil
	}
	return "", fmt.Errorf("there is no variant %q", variant)
}

func (a *account) resources() []vspheresim.Resource {
	all, err := a.admin.Resources(a.ctx)
	a.note(err)
	return all
}

func (a *account) Inventory() (all []conformance.Resource) {
	for _, r := range a.resources() {
		all = append(all, conformance.Resource{Kind: r.Kind, ID: r.ID, Name: r.Name, Content: r.Details})
	}
	return all
}

func (a *account) UserData() (all []string) {
	for _, r := range a.resources() {
		if r.UserData != "" {
			all = append(all, r.UserData)
		}
	}
	return all
}

func (a *account) SetQuota(machines int) string {
	a.Change(func(c *vspheresim.Conditions) { c.MaxVMs = machines })
	return vspheresim.NoSpace
}

func (a *account) Withdraw() {
	template, err := a.admin.VirtualMachine(a.ctx, vspheresim.OldTemplate)
	if err == nil {
		_, err = a.admin.Done(template.Destroy(a.ctx))
	}
	a.note(err)
}

func ownName(c conformance.Cluster) string { return "slipway-" + c.Name + "-" + c.ID }

func folderOf(c conformance.Cluster) string {
	if c.Variant == full {
		return vspheresim.Folder + "/" + ownName(c)
	}
	return ownName(c)
}

func (a *account) vmsOf(c conformance.Cluster) ([]*object.VirtualMachine, error) {
	return a.admin.VirtualMachineList(a.ctx, "/"+vspheresim.Datacenter+"/vm/"+folderOf(c)+"/*")
}

func (a *account) addTag(category, name string) (string, error) {
	id, err := a.admin.Tags.CreateCategory(a.ctx, &tags.Category{Name: category, Cardinality: "MULTIPLE"})
	if err != nil {
		return "", err
	}
	return a.admin.Tags.CreateTag(a.ctx, &tags.Tag{Name: name, CategoryID: id})
}

func (a *account) Plant(what conformance.Planting, c conformance.Cluster) error {
	switch what {
	case conformance.Unrelated:
		var errs []error
		for _, name := range []string{c.Name, "slipway-" + c.Name + "-old"} {
			errs = append(errs, a.admin.AddFolder(a.ctx, name), a.admin.AddVolume(a.ctx, "pvc-of-"+name, nil, name))
			_, vmErr := a.admin.AddVM(a.ctx, name+"/"+c.Name+"-cp-abcde")
			_, tagErr := a.addTag(name, "slipway-cluster="+c.Name)
			errs = append(errs, vmErr, tagErr)
		}
		return errors.Join(errs...)
	case conformance.Blocker:
		// Its name could be a machine's.
		_, err := a.admin.AddVM(a.ctx, folderOf(c)+"/"+c.Name+"-general-fghjk")
		return err
	case conformance.Volumes:
		vms, err := a.vmsOf(c)
		if err != nil {
			return err
		}
		return errors.Join(a.admin.AddVolume(a.ctx, "pvc-attached-"+c.ID, vms[0], ownName(c)), a.admin.AddVolume(a.ctx, "pvc-loose-"+c.ID, nil, ownName(c)))
	case conformance.Tag:
		vms, err := a.vmsOf(c)
		if err != nil {
			return err
		}
		id, err := a.addTag("of someone else", conformance.ForeignTag)
		for _, vm := range vms {
			err = errors.Join(err, a.admin.Tags.AttachTag(a.ctx, id, vm))
		}
		return err
	}
	return conformance.ErrNoSuchThing
}

func (a *account) Drifts() []conformance.Drift {
	return []conformance.Drift{{Kind: "vm", Field: "tags", Do: func(c conformance.Cluster) error {
		vms, err := a.vmsOf(c)
		if err != nil {
			return err
		}
		ids, err := a.admin.Tags.ListAttachedTags(a.ctx, vms[0])
		if err != nil {
			return err
		}
		return a.admin.Tags.DetachTag(a.ctx, ids[0], vms[0])
	}}}
}

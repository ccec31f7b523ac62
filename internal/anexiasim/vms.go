package anexiasim

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.anx.io/go-anxcloud/pkg/vsphere/info"
	cputype "go.anx.io/go-anxcloud/pkg/vsphere/provisioning/cpuperformancetypes"
	"go.anx.io/go-anxcloud/pkg/vsphere/provisioning/disktype"
	"go.anx.io/go-anxcloud/pkg/vsphere/provisioning/progress"
	"go.anx.io/go-anxcloud/pkg/vsphere/provisioning/templates"
	"go.anx.io/go-anxcloud/pkg/vsphere/provisioning/vm"
	"go.anx.io/go-anxcloud/pkg/vsphere/search"
)

// QuotaMessage is in the refusal of a VM beyond [Conditions.MaxVMs].
const QuotaMessage = "The limit of virtual machines is reached"

// task makes or deletes a VM. One that is being made is in no list.
type task struct {
	vm, failure string
	begun       time.Time
	asked       int
	done        bool
}

// finished holds from the second look at a task, or after a second.
func (c *Cloud) finished(t *task) bool {
	if t != nil && !c.Stalled && (t.asked > 1 || time.Since(t.begun) > time.Second) {
		t.done = true
	}
	return t == nil || t.done
}

func (c *Cloud) newTask() (id string, t *task) {
	id, t = c.newID(), &task{begun: time.Now()}
	c.tasks[id] = t
	return id, t
}

func (c *Cloud) serveVMs() {
	c.handle("POST /vsphere/v1/provisioning/vm.json/"+LocationID+"/templates/{template}", c.provision)
	c.handle("GET /vsphere/v1/search/by_name.json", c.search, "name", "page", "limit")
	c.handle("DELETE /vsphere/v1/provisioning/vm.json/{id}", func(r *http.Request) (any, error) {
		v, err := c.find(KindVM, r.PathValue("id"))
		if err != nil {
			return nil, err
		} else if r.URL.Query().Get("delayed") != "false" {
			return nil, errors.New("only deletion at once is simulated")
		}
		c.remove(v)
		id, t := c.newTask()
		t.vm = v.ID
		return vm.DeprovisionResponse{Identifier: id}, nil
	}, "delayed")
	c.handle("GET /vsphere/v1/provisioning/progress.json/{id}", func(r *http.Request) (any, error) {
		reply := progress.Progress{TaskIdentifier: r.PathValue("id"), Progress: 40, Errors: []string{}}
		t := c.tasks[reply.TaskIdentifier]
		if t == nil {
			return nil, errNotFound
		}
		if t.asked++; c.finished(t) && t.failure != "" {
			reply.Errors = []string{t.failure}
		} else if t.done {
			reply.Progress, reply.VMIdentifier = 100, t.vm
		}
		return reply, nil
	})
	c.handle("GET /vsphere/v1/info.json/{id}/info", func(r *http.Request) (any, error) {
		v, err := c.find(KindVM, r.PathValue("id"))
		if err != nil {
			return nil, err
		}
		reply := info.Info{
			Identifier: v.ID, Name: v.Name, LocationID: LocationID, LocationCode: Location, TemplateID: v.VM.TemplateID, Status: "poweredOn",
			CPU: v.VM.CPUs, Cores: v.VM.CPUs, RAM: v.VM.Memory, CPUPerformanceType: cmp.Or(v.VM.CPUPerformanceType, "standard"),
			Disks: 1, DiskInfo: []info.DiskInfo{{DiskType: cmp.Or(v.VM.DiskType, "ENT2"), DiskGB: float64(v.VM.Disk)}},
		}
		if v.Off {
			reply.Status = "poweredOff"
			return reply, nil
		}
		for _, n := range v.VM.Network {
			reply.Network = append(reply.Network, info.Network{VLAN: n.VLAN, IPv4: n.IPs})
		}
		return reply, nil
	})
}

// provision takes a name or an address that another VM has.
func (c *Cloud) provision(r *http.Request) (any, error) {
	d := vm.Definition{Location: LocationID, TemplateID: r.PathValue("template")}
	if _, err := decode(r, &d); err != nil {
		return nil, err
	} else if err := c.check(d); err != nil {
		return nil, err
	}
	if vms := slices.DeleteFunc(slices.Clone(c.resources), func(r *Resource) bool { return r.Kind != KindVM }); c.MaxVMs > 0 && len(vms) >= c.MaxVMs {
		return vm.ProvisioningResponse{Errors: []string{QuotaMessage}}, nil
	}
	name := Customer + "-" + d.Hostname
	if c.NoCustomerPrefix {
		name = d.Hostname
	}
	id, t := c.newTask()
	if t.failure = c.VMFailure; t.failure == "" {
		t.vm = c.add(Resource{Kind: KindVM, Name: name, VM: d, making: t}).ID
	}
	return vm.ProvisioningResponse{Identifier: id, Queued: true, Errors: []string{}}, nil
}

var hostName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)

func (c *Cloud) check(d vm.Definition) error {
	_, undecodable := base64.StdEncoding.DecodeString(d.Script)
	switch {
	case !slices.ContainsFunc(c.templates(), func(t templates.Template) bool { return t.ID == d.TemplateID }):
		return errNotFound
	case !hostName.MatchString(d.Hostname) || len(Customer+"-"+d.Hostname) > 63:
		return invalid("hostname", "not a host name")
	case d.DiskType != "" && !slices.Contains(c.diskTypes(), disktype.DiskType{ID: d.DiskType}):
		return invalid("disk_type", "not on offer")
	case d.CPUPerformanceType != "" && !slices.Contains(cpuTypes, cputype.CPUPerformanceType{ID: d.CPUPerformanceType}):
		return invalid("cpu_performance_type", "not on offer")
	case min(d.CPUs, d.Memory, d.Disk) < 1 || d.SSH == "" && d.Password == "":
		return errors.New("cpus, memory_mb, disk_gb and either ssh or password are required")
	case undecodable != nil:
		return fmt.Errorf("script: %w", undecodable)
	case len(d.Network) != 1 || d.Network[0].VLAN != VLAN || d.Network[0].NICType != "virtio" || len(d.Network[0].IPs) != 1 || !c.reserved[d.Network[0].IPs[0]]:
		return errors.New("only one virtio interface with one reserved address is simulated")
	}
	return nil
}

func (c *Cloud) search(r *http.Request) (any, error) {
	pattern, err := regexp.Compile("^" + strings.NewReplacer("%", ".*", "_", ".").Replace(regexp.QuoteMeta(r.URL.Query().Get("name"))) + "$")
	if err != nil {
		return nil, err
	}
	var found []search.VM
	for _, v := range c.listed(KindVM) {
		if !pattern.MatchString(v.Name) {
			continue
		}
		item := search.VM{Identifier: v.ID, Name: v.Name, LocationCode: Location, Tags: strings.Join(c.tagsOf(v), ",")}
		if len(v.VM.Network) > 0 && !v.Off {
			item.PrimaryIPv4 = v.VM.Network[0].IPs[0]
		}
		found = append(found, item)
	}
	return paged(c, r, Flat, found)
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/kit"
	"github.com/slipway/slipway/sdk"
	"github.com/slipway/slipway/sdk/csi"
)

const (
	defaultType   = "C2-M4"
	defaultDiskGB = 40
	// chosenImage begins the image of a pool whose template has been looked up.
	chosenImage = typeVM + ":"
)

// model lists the cluster's folder, its category of tags, and the VMs.
func model(req abi.ModelRequest) (abi.ModelResponse, error) {
	cluster, cloud, pins := req.Cluster, configOf(req.Cluster), sdk.PinsOf(req.Cluster)
	about, err := call[struct {
		API  string `select:"about/apiType"`
		UUID string `select:"about/instanceUuid"`
	}]("RetrieveServiceContent", method{serviceInstance})
	resp := abi.ModelResponse{Pins: pins.New, Account: about.UUID}
	if err != nil {
		return resp, err
	} else if about.API != "VirtualCenter" {
		return resp, sdk.Fatal("give the address of the vCenter that manages it", "the server is an ESXi host, which cannot clone VMs")
	}

	resp.Tasks = []abi.Task{folder.Task(cluster.Name, struct{}{}), category.Task(cluster.Name, struct{}{})}
	tags := tagNames(cluster)
	var tagged []abi.Ref
	for _, name := range tags {
		resp.Tasks = append(resp.Tasks, tag.Task(tagTask(name), tagSpec{name, sdk.Output[string](category.Ref(cluster.Name), "id")}))
		tagged = append(tagged, tag.Ref(tagTask(name)))
	}
	places := map[placement]place{}
	for i, pool := range req.Pools {
		chosen, outgoing := pool.Settings, strings.HasPrefix(pool.Settings.Image, chosenImage)
		if !outgoing {
			if chosen, err = cloud.choose(pool, pins); err == nil && cluster.CSI {
				err = checkHardware(strings.TrimPrefix(chosen.Image, chosenImage), pins)
			}
			if err != nil {
				return resp, err
			}
		}
		where := kit.Config[placement](chosen.Cloud)
		if _, known := places[where]; !known {
			found, err := cloud.place(where)
			// Machines that are on their way out can do without what has been removed since.
			if classed, _ := errors.AsType[*abi.Error](err); err == nil {
				places[where] = found
			} else if !outgoing || classed == nil || classed.Class != abi.ErrorFatal {
				return resp, fmt.Errorf("%s: %w", pool.Table(), err)
			}
		}
		machine := vm.Task("", vmSpec{
			Tags: tags, Folder: sdk.Output[string](folder.Ref(cluster.Name), "id"), Place: places[where],
			Type: chosen.Type, Template: strings.TrimPrefix(chosen.Image, chosenImage), DiskGB: chosen.DiskGB,
		})
		machine.After = tagged
		resp.Templates = append(resp.Templates, abi.Template{Pool: i, Settings: chosen, Tasks: []abi.Task{machine}})
	}
	if cluster.CCM != "" {
		ccmImage.Pin(cluster, pins)
	}
	if cluster.CSI {
		csi.Pin(cluster, pins)
		driverImage.Pin(cluster, pins)
		syncerImage.Pin(cluster, pins)
	}
	return resp, nil
}

// choose fills in a pool's settings. Those that come from [cloud] are among them, so that a change there replaces machines too.
func (c config) choose(pool abi.Pool, pins sdk.Pins) (abi.Settings, error) {
	s, key := pool.Settings, pool.Table()+".image"
	if s.Image == "" {
		key = "cloud.template"
	}
	path := c.path("vm", cmp.Or(s.Image, c.Template))
	id, err := pins.Choose(abi.ImagePinPrefix+path, func() (string, error) {
		found, err := find(key, path, typeVM)
		return found.ID, err
	})
	if err != nil {
		return s, err
	}
	text, err := pins.Choose("disk_gb/"+id, func() (string, error) {
		t, err := readTemplate(id)
		return strconv.FormatInt((t.diskKB+kbPerGB-1)/kbPerGB, 10), err
	})
	if err != nil {
		return s, err
	}
	least, _ := strconv.Atoi(text) // it was written above
	if s.DiskGB == 0 {
		s.DiskGB, _ = strconv.Atoi(pins.Keep("disk_gb", strconv.Itoa(defaultDiskGB)))
		s.DiskGB = max(s.DiskGB, least)
	} else if s.DiskGB < least {
		return s, sdk.Fatal(fmt.Sprintf("set %s.disk_gb to at least %d", pool.Table(), least), "the disk of the template /%s cannot shrink to %d GB", path, s.DiskGB)
	}
	if s.Type == "" {
		s.Type = pins.Keep("type", defaultType)
	}
	own := kit.Config[placement](s.Cloud)
	s.Image, s.Cloud = chosenImage+id, sdk.Encode(placement{
		cmp.Or(own.ResourcePool, c.ResourcePool), cmp.Or(own.Datastore, c.Datastore), cmp.Or(own.Network, c.Network),
	})
	return s, nil
}

// checkHardware refuses a template whose clones would run, but are too old for the CSI driver's volumes.
func checkHardware(id string, pins sdk.Pins) error {
	const pathVersion, least = "config.version", 15
	_, err := pins.Choose("hardware/"+id, func() (string, error) {
		r := ref{typeVM, id}
		found, err := ask(properties{typeVM, []string{"name", pathVersion}}).of(r).run()
		version := cmp.Or(found[r].text(pathVersion), "unknown") // one that has been deleted stops only a clone
		if n, bad := strconv.Atoi(strings.TrimPrefix(version, "vmx-")); bad == nil && n < least {
			err = sdk.Fatal("upgrade its VM compatibility in vCenter, and replace any machine that was made from it",
				"the template %s has hardware version %d, and the CSI driver needs %d or later", found[r].text("name"), n, least)
		}
		return version, err
	})
	return err
}

// parseType reads a type such as "C4-M16".
func parseType(text string) (cpus, memoryGiB int, ok bool) {
	return kit.ParseSize(text, 1<<15) // beyond any host, and short of an overflow
}

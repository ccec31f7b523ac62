//go:build linux

package kubevirtsim

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// InlineLimit is the most bytes of user data, or of network data, that a VM may have in its own spec.
const InlineLimit = 2048

type byName struct{ Name string }

// machine is what the webhook and the controllers read of a VirtualMachine.
type machine struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		RunStrategy         string
		Instancetype        *byName
		DataVolumeTemplates []struct {
			Metadata metav1.ObjectMeta
			Spec     Object
		}
		Template struct {
			Metadata metav1.ObjectMeta
			Spec     json.RawMessage
		}
	}
	Status struct{ PrintableStatus string }
}

// guest is the same of an instance's spec.
type guest struct {
	Domain struct {
		CPU, Memory Object
		Devices     struct{ Disks, Interfaces []byName }
	}
	Networks []byName
	Volumes  []struct {
		Name             string
		DataVolume       byName
		CloudInitNoCloud struct {
			SecretRef             byName
			UserData, NetworkData string
			UserDataBase64        []byte
		}
	}
}

func (m machine) guest() (g guest) {
	_ = json.Unmarshal(m.Spec.Template.Spec, &g) // the server judges its shape
	return g
}

// admit makes those checks of KubeVirt's webhook that its schema cannot.
func (n *Namespace) admit(body []byte) error {
	var m machine
	if err := json.Unmarshal(body, &m); err != nil {
		return err
	}
	g := m.guest()
	var volumes, disks []byName
	for _, volume := range g.Volumes {
		volumes, disks = append(volumes, byName{volume.Name}), append(disks, volume.DataVolume)
		if init := volume.CloudInitNoCloud; max(len(init.UserData), len(init.UserDataBase64), len(init.NetworkData)) > InlineLimit {
			return fmt.Errorf("the volume %s has inline data over the limit of %d bytes", volume.Name, InlineLimit)
		}
	}
	for _, template := range m.Spec.DataVolumeTemplates {
		if !slices.Contains(disks, byName{template.Metadata.Name}) {
			return fmt.Errorf("no volume refers to the template %s", template.Metadata.Name)
		}
	}
	switch instanceType := m.Spec.Instancetype; {
	case slices.ContainsFunc(g.Domain.Devices.Disks, func(disk byName) bool { return !slices.Contains(volumes, disk) }):
		return errors.New("a disk has no volume")
	case !slices.Equal(g.Domain.Devices.Interfaces, g.Networks):
		return errors.New("the interfaces are not those of the networks")
	case instanceType == nil && g.Domain.Memory == nil:
		return errors.New("it has no memory")
	case instanceType == nil:
		return nil
	case g.Domain.CPU != nil || g.Domain.Memory != nil:
		return errors.New("its processors and memory conflict with its instance type")
	case instanceType.Name == n.current().Withdrawn:
		return errors.New("its instance type does not exist")
	default:
		return n.Do("GET", instanceTypes+"/"+instanceType.Name, nil, nil)
	}
}

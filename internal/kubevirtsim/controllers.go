//go:build linux

package kubevirtsim

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	machineFinalizer  = "kubevirt.io/virtualMachineControllerFinalize"
	balancerFinalizer = "service.kubernetes.io/load-balancer-cleanup"

	// missingClass is the one StorageClass that does not exist.
	missingClass = "missing"
)

// reconcile has the controllers look at all that was written since they last did.
func (n *Namespace) reconcile() {
	n.work.Lock()
	defer n.work.Unlock()
	var dirty []reference
	n.locked(func() { dirty, n.dirty = n.dirty, nil })
	for _, r := range dirty {
		var err error
		switch r.kind {
		case Services:
			err = n.balance(r.name)
		case Machines, Instances:
			err = n.run(r.name)
		case Secrets:
			err = n.wake(r.name)
		}
		// A client may have deleted the object meanwhile.
		if err != nil && !isMissing(err) {
			n.violate("the controller of %s/%s: %v", r.kind, r.name, err)
		}
	}
}

// address never gives the same one twice, so a VM that restarts has another.
func (n *Namespace) address(network string) string {
	n.addresses++
	return fmt.Sprintf("%s.%d.%d", network, n.addresses/250, n.addresses%250+1)
}

func finalizers(names ...string) Object { return Object{"metadata": Object{"finalizers": names}} }

func (n *Namespace) balance(name string) error {
	var s corev1.Service
	path := n.Path(Services) + "/" + name
	switch err := n.Do("GET", path, nil, &s); {
	case err != nil:
		return err
	case s.DeletionTimestamp != nil:
		return n.Do("PATCH", path, finalizers(), nil)
	case s.Spec.Type != corev1.ServiceTypeLoadBalancer || len(s.Status.LoadBalancer.Ingress) > 0:
		return nil
	}
	patch := finalizers(balancerFinalizer)
	patch["status"] = Object{"loadBalancer": Object{"ingress": []Object{{"ip": n.address("198.18")}}}}
	return n.Do("PATCH", path+"/status", patch, nil)
}

// wake looks again at the VM whose pod may be waiting for a Secret.
func (n *Namespace) wake(name string) error {
	var secret corev1.Secret
	err := n.Do("GET", n.Path(Secrets)+"/"+name, nil, &secret)
	for _, owner := range secret.OwnerReferences {
		err = errors.Join(err, n.run(owner.Name))
	}
	return err
}

func (n *Namespace) run(name string) error {
	var m machine
	path := n.Path(Machines) + "/" + name
	if err := n.Do("GET", path, nil, &m); err != nil {
		return err
	}
	if m.Metadata.DeletionTimestamp != nil {
		return errors.Join(n.collect(m), n.Do("PATCH", path, finalizers(), nil))
	}
	if len(m.Metadata.Finalizers) == 0 {
		if err := n.Do("PATCH", path, finalizers(machineFinalizer), nil); err != nil {
			return err
		}
		for _, template := range m.Spec.DataVolumeTemplates {
			volume := m.dependent("cdi.kubevirt.io/v1beta1", "DataVolume", template.Metadata, template.Spec)
			if lacksClass(template.Spec) {
				volume["status"] = Object{"conditions": []Object{{"type": "Bound", "status": "False", "reason": "ErrClaimNotValid", "message": "no such class"}}}
			}
			if err := n.Do("POST", n.Path(DataVolumes), volume, nil); err != nil {
				return err
			}
		}
	}
	summary, conditions, err := n.start(m)
	if err != nil || summary == m.Status.PrintableStatus && conditions == nil {
		return err
	}
	return n.Do("PATCH", path+"/status", Object{"status": Object{"printableStatus": summary, "conditions": conditions}}, nil)
}

func lacksClass(volume Object) bool {
	storage, _ := volume["storage"].(Object)
	return storage["storageClassName"] == missingClass
}

// start makes or deletes the instance, and returns the VM's status.
func (n *Namespace) start(m machine) (summary string, conditions []Object, err error) {
	path := n.Path(Instances) + "/" + m.Metadata.Name
	if m.Spec.RunStrategy != "Always" {
		return "Stopped", nil, unlessMissing(n.Do("DELETE", path, nil, nil))
	}
	if err := n.Do("GET", path, nil, nil); !isMissing(err) {
		return "Running", nil, err
	}
	for _, template := range m.Spec.DataVolumeTemplates {
		if lacksClass(template.Spec) {
			return "Provisioning", nil, nil
		}
	}
	g := m.guest()
	if g.Domain.Memory["guest"] == n.current().TooLarge {
		n.touch(Machines, m.Metadata.Name)
		const message = `failed to create virtual machine pod: pods "virt-launcher" is forbidden: exceeded quota: memory`
		return "Starting", []Object{{"type": "Synchronized", "status": "False", "reason": "FailedCreate", "message": message}}, nil
	}
	for _, volume := range g.Volumes {
		if secret := volume.CloudInitNoCloud.SecretRef.Name; secret != "" {
			if err := n.Do("GET", n.Path(Secrets)+"/"+secret, nil, nil); err != nil {
				return "Starting", nil, unlessMissing(err)
			}
		}
	}
	// As with a guest agent, the first interface is not the VM's own, nor its first address IPv4.
	interfaces := []Object{{"interfaceName": "cni0", "ipAddresses": []string{"172.25.0.1"}}}
	for _, network := range g.Networks {
		interfaces = append(interfaces, Object{"name": network.Name, "ipAddresses": []string{"2001:db8::1", n.address("10.244")}})
	}
	metadata := m.Spec.Template.Metadata
	metadata.Name = m.Metadata.Name
	instance := m.dependent("kubevirt.io/v1", "VirtualMachineInstance", metadata, m.Spec.Template.Spec)
	instance["status"] = Object{"phase": "Running", "interfaces": interfaces}
	return "Running", nil, n.Do("POST", n.Path(Instances), instance, nil)
}

func (m machine) dependent(version, kind string, metadata metav1.ObjectMeta, spec any) Object {
	metadata.OwnerReferences = []metav1.OwnerReference{{APIVersion: "kubevirt.io/v1", Kind: "VirtualMachine", Name: m.Metadata.Name, UID: m.Metadata.UID}}
	return Object{"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}
}

// collect deletes, of the objects that a VM names, those that it owns.
func (n *Namespace) collect(m machine) error {
	candidates := []reference{{Instances, m.Metadata.Name}}
	for _, volume := range m.guest().Volumes {
		candidates = append(candidates, reference{DataVolumes, volume.DataVolume.Name}, reference{Secrets, volume.CloudInitNoCloud.SecretRef.Name})
	}
	for _, r := range slices.DeleteFunc(candidates, func(r reference) bool { return r.name == "" }) {
		var found metav1.PartialObjectMetadata
		path := n.Path(r.kind) + "/" + r.name
		err := n.Do("GET", path, nil, &found)
		if slices.ContainsFunc(found.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == m.Metadata.UID }) {
			err = n.Do("DELETE", path, nil, nil)
		}
		if unlessMissing(err) != nil {
			return err
		}
	}
	return nil
}

func unlessMissing(err error) error {
	if isMissing(err) {
		return nil
	}
	return err
}

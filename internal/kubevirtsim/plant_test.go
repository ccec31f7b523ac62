//go:build linux && conformance

package kubevirtsim_test

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/kubevirtsim"
)

const (
	machines = kubevirtsim.Machines
	services = kubevirtsim.Services
	policies = kubevirtsim.Policies
)

// bodies have the least that an object of each kind needs.
var bodies = map[string]func() object{
	machines: func() object {
		guest := object{"domain": object{"devices": object{}, "memory": object{"guest": "1Gi"}}}
		return object{"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachine", "spec": object{"runStrategy": "Always", "template": object{"spec": guest}}}
	},
	services: func() object {
		return object{"spec": object{"type": "LoadBalancer", "ports": []object{{"port": 80, "targetPort": 30080}}}}
	},
	policies: func() object {
		return object{"spec": object{"podSelector": object{"matchLabels": object{"app": "other"}}}}
	},
	kubevirtsim.DataVolumes: func() object {
		return object{"apiVersion": "cdi.kubevirt.io/v1beta1", "kind": "DataVolume", "spec": object{"source": object{"blank": object{}}}}
	},
}

func (t *tenancy) make(kind, name string, marks labels.Set) error {
	body := bodies[kind]()
	body["metadata"] = object{"name": name, "labels": marks}
	return t.Write("POST", kind, name, body)
}

// edit patches each of the cluster's objects of a kind that a selector matches.
func (t *tenancy) edit(c conformance.Cluster, kind, selector string, patch func(unstructured.Unstructured) any) error {
	chosen, err := labels.Parse("slipway-id=" + c.ID + selector)
	edited := 0
	for _, o := range t.list(kind) {
		if err == nil && chosen.Matches(labels.Set(o.GetLabels())) {
			edited++
			err = t.Write("PATCH", kind, o.GetName(), patch(o))
		}
	}
	if err == nil && edited == 0 {
		return fmt.Errorf("none of the %s matches %s", kind, chosen)
	}
	return err
}

func always(patch string) func(unstructured.Unstructured) any {
	return func(unstructured.Unstructured) any { return patch }
}

func (t *tenancy) Plant(what conformance.Planting, c conformance.Cluster) (err error) {
	switch what {
	case conformance.Unrelated:
		for kind := range bodies {
			// The first has the cluster's name wherever it can, but no ID.
			err = errors.Join(err, t.make(kind, "other", nil), t.make(kind, c.Name, labels.Set{
				"slipway-cluster": c.Name, "slipway-task": c.Name + "-api", "cluster.x-k8s.io/cluster-name": c.Name, "cluster.x-k8s.io/tenant-service-name": "web",
			}))
		}
	case conformance.Leftovers:
		for _, name := range []string{"web", "mail"} {
			err = errors.Join(err, t.make(services, "a"+c.ID+name, labels.Set{
				"cluster.x-k8s.io/cluster-name": c.Name + "-" + c.ID, "cluster.x-k8s.io/tenant-service-name": name, "cluster.x-k8s.io/tenant-service-namespace": "default",
			}))
		}
	case conformance.Volumes:
		attached, marks := "pvc-"+c.ID+"-attached", labels.Set{"slipway-cluster": c.Name, "slipway-volume": c.ID}
		return errors.Join(t.make(kubevirtsim.DataVolumes, attached, marks), t.make(kubevirtsim.DataVolumes, "pvc-"+c.ID+"-loose", marks),
			t.edit(c, machines, "", appending(object{"name": attached, "dataVolume": object{"name": attached, "hotpluggable": true}}, "spec", "template", "spec", "volumes")))
	case conformance.Tag:
		for _, kind := range []string{machines, services, policies} {
			err = errors.Join(err, t.edit(c, kind, "", always(`{"metadata": {"labels": {"`+conformance.ForeignTag+`": "theirs"}}}`)))
		}
	case conformance.Rule:
		// The second peer is put into a rule of Slipway's own, which is about to go.
		foreign := object{"ipBlock": object{"cidr": conformance.ForeignRange}}
		return t.edit(c, policies, "", func(o unstructured.Unstructured) any {
			rules, _, _ := unstructured.NestedSlice(o.Object, "spec", "ingress")
			first, _ := rules[0].(object)
			peers, _ := first["from"].([]any)
			first["from"] = append(peers, foreign)
			return object{"spec": object{"ingress": append(rules, object{"from": []object{{"namespaceSelector": object{}}}, "ports": []object{{"port": "metrics"}}})}}
		})
	default:
		return conformance.ErrNoSuchThing
	}
	return err
}

// appending is a patch that adds an entry to a list.
func appending(entry object, path ...string) func(unstructured.Unstructured) any {
	return func(o unstructured.Unstructured) any {
		list, _, _ := unstructured.NestedSlice(o.Object, path...)
		patch := object{}
		_ = unstructured.SetNestedSlice(patch, append(list, entry), path...) // nothing is in its way
		return patch
	}
}

func (t *tenancy) Drifts() []conformance.Drift {
	const untagged = `{"metadata": {"labels": {"team": "another"}}}`
	drift := func(kind, field, objects, selector, patch string) conformance.Drift {
		return conformance.Drift{Kind: kind, Field: field, Do: func(c conformance.Cluster) error { return t.edit(c, objects, selector, always(patch)) }}
	}
	all := []conformance.Drift{
		drift("virtual_machine", "labels", machines, "", untagged),
		drift("virtual_machine", "run_strategy", machines, "", `{"spec": {"runStrategy": "Halted"}}`),
		drift("network_policy", "labels", policies, "", untagged),
		drift("network_policy", "ingress", policies, "", `{"spec": {"ingress": [{"ports": [{"port": 22}]}]}}`),
		drift("network_policy", "role", policies, "", `{"spec": {"podSelector": {"matchLabels": {"app": "none"}, "matchExpressions": [{"key": "a", "operator": "Exists"}]}, "policyTypes": ["Egress"]}}`),
	}
	for _, kind := range []struct{ name, selector string }{{"api_service", ",slipway-task=prod-api"}, {"ssh_service", ",slipway-task!=prod-api"}} {
		annotations := drift(kind.name, "annotations", services, kind.selector, `{"metadata": {"annotations": null}}`)
		annotations.Variant = conformance.Private
		// A load balancer that is made again has another address, which the API's may not.
		exposure := drift(kind.name, "type", services, kind.selector, `{"spec": {"type": "LoadBalancer"}}`)
		exposure.Variant = full
		all = append(all, annotations, exposure,
			drift(kind.name, "labels", services, kind.selector, untagged),
			drift(kind.name, "port", services, kind.selector, `{"spec": {"ports": [{"port": 443, "targetPort": "https"}]}}`),
			drift(kind.name, "role", services, kind.selector, `{"spec": {"selector": {"app": "none"}}}`),
			drift(kind.name, "from", services, kind.selector, `{"spec": {"loadBalancerSourceRanges": ["192.0.2.0/24"]}}`),
			drift(kind.name, "keeps_source", services, kind.selector, `{"spec": {"externalTrafficPolicy": "Local"}}`))
	}
	return all
}

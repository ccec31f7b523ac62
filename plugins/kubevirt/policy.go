package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

var policies = resource[policy]{"networking.k8s.io/v1", "NetworkPolicy", "networkpolicies"}

type policy struct {
	head
	Spec struct {
		Pods  labelSelector `json:"podSelector"`
		Types []string      `json:"policyTypes"`
		// Rules are taken whole, so that an update can give others' back as they were.
		Rules []json.RawMessage `json:"ingress"`
	} `json:"spec"`
}

type labelSelector struct {
	Labels      map[string]string `json:"matchLabels"`
	Expressions []json.RawMessage `json:"matchExpressions"`
}

type policySpec struct {
	// Role is that of the VMs that it guards. It is empty if it selects anything
	// else, or does anything but guard the way in.
	Role    abi.Role          `json:"role"`
	Ingress []sdk.Opening     `json:"ingress"`
	Labels  map[string]string `json:"labels,omitempty"`
}

var networkPolicy = sdk.Kind[policySpec, outputs]{
	Name: "network_policy",
	Fields: []abi.Field{
		{Name: "role", Change: abi.ChangeUpdate}, sdk.SharedSetField("ingress"), labelsField,
	},
	Observe: func(cluster abi.Cluster, cursor string) (sdk.Page[policySpec, outputs], error) {
		all, next, err := policies.page(cluster, namesakes(cluster), cursor)
		return sdk.Page[policySpec, outputs]{Next: next, Items: itemsOf(cluster, all, func(p policy, item *sdk.Item[policySpec, outputs]) {
			item.Spec = policySpec{Ingress: openingsOf(cluster, p.Spec.Rules), Labels: p.Meta.Labels}
			pods, role := p.Spec.Pods, abi.Role(p.Spec.Pods.Labels[labelRole])
			if maps.Equal(pods.Labels, podsOf(cluster, role)) && len(pods.Expressions) == 0 && slices.Equal(p.Spec.Types, []string{"Ingress"}) {
				item.Spec.Role = role
			}
		})}, err
	},
	Create: func(w sdk.Write[policySpec, outputs]) (result, error) {
		_, err := policies.create(w.Cluster, object{
			"metadata": object{"name": fullName(w.Cluster) + "-" + string(w.Spec.Role), "labels": sdk.Labels(w.Cluster, w.Name)},
			"spec": object{
				"podSelector": object{"matchLabels": podsOf(w.Cluster, w.Spec.Role)}, "policyTypes": []string{"Ingress"},
				"ingress": merged(w.Cluster, nil, w.Spec.Ingress, nil),
			},
		})
		return result{}, err
	},
	Update: updatePolicy,
	Delete: func(w sdk.Write[policySpec, outputs]) (string, error) {
		return policies.remove(w.Cluster, w.Actual.ID, "Background")
	},
	Poll: func(cluster abi.Cluster, tokens []string) ([]progress, error) {
		return policies.pollDeletions(cluster, namesakes(cluster), tokens)
	},
}

func updatePolicy(w sdk.Write[policySpec, outputs]) (result, error) {
	current, unread := policies.get(w.Cluster, w.Actual.ID)
	labels, badLabels := overlay(w.Spec.Labels, w.Changes, "labels")
	unwanted, badRules := sdk.Unwanted[sdk.Opening](w.Changes, "ingress")
	if err := cmp.Or(unread, badLabels, badRules); err != nil {
		return result{}, err
	}
	_, err := policies.patch(w.Cluster, w.Actual.ID, object{
		"metadata": object{"resourceVersion": current.Meta.Version, "labels": labels},
		"spec": object{
			"podSelector": object{"matchLabels": replacing(current.Spec.Pods.Labels, podsOf(w.Cluster, w.Spec.Role)), "matchExpressions": nil},
			"policyTypes": []string{"Ingress"}, "ingress": merged(w.Cluster, current.Spec.Rules, w.Spec.Ingress, unwanted),
		},
	})
	return result{}, err
}

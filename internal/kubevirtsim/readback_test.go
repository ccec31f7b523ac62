//go:build linux && conformance

package kubevirtsim_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/kubevirtsim"
)

// ReadBack asks the real server, and judges in Kubernetes' own types and selectors
// which VMs each Service and policy would take in.
func (t *tenancy) ReadBack(_ context.Context, _ string, c conformance.Cluster) error {
	var (
		running metav1.PartialObjectMetadataList
		doors   corev1.ServiceList
		guards  networkingv1.NetworkPolicyList
		secrets corev1.SecretList
	)
	t.list(machines) // lets the controllers catch up
	own := "?labelSelector=slipway-id=" + c.ID
	faults := errors.Join(t.Do("GET", t.Path(kubevirtsim.Instances), nil, &running), t.Do("GET", t.Path(services)+own, nil, &doors),
		t.Do("GET", t.Path(policies)+own, nil, &guards), t.Do("GET", t.Path(kubevirtsim.Secrets)+own, nil, &secrets))
	require := func(holds bool, format string, args ...any) {
		if !holds {
			faults = errors.Join(faults, fmt.Errorf(format, args...))
		}
	}
	private, count := c.Variant == conformance.Private || c.Variant == conformance.Shared, map[string]int{}
	for _, vm := range running.Items {
		var ports []int32
		for _, door := range doors.Items {
			if labels.SelectorFromSet(door.Spec.Selector).Matches(labels.Set(vm.Labels)) {
				ports = append(ports, door.Spec.Ports[0].TargetPort.IntVal)
			}
		}
		if slices.Sort(ports); vm.Labels["slipway-id"] != c.ID {
			require(ports == nil, "a Service leads to the stranger %s", vm.Name)
			continue
		}
		pool, _, _ := strings.Cut(strings.TrimPrefix(vm.Name, c.Name+"-"), "-")
		count[pool]++
		var want []int32
		if !private || pool == "bastion" {
			want = []int32{22}
		}
		if pool == "cp" {
			want = append(want, 6443)
		}
		require(slices.Equal(ports, want), "Services lead to the ports %v of %s, not %v", ports, vm.Name, want)
		backend := vm.Labels["cluster.x-k8s.io/cluster-name"] == c.Name+"-"+c.ID && vm.Labels["cluster.x-k8s.io/role"] == "worker"
		require(backend == (pool != "cp" && pool != "bastion"), "the CCM's load balancers lead to %s: %t", vm.Name, backend)

		open := func(port int32, from string, caller labels.Set) bool {
			return admits(guards.Items, vm.Labels, port, from, caller)
		}
		const outsider, insider = "198.51.100.1", "203.0.113.70"
		require(!open(10250, outsider, labels.Set{"slipway-id": "another"}), "the kubelet of %s is open to all", vm.Name)
		require(open(10250, outsider, vm.Labels) == (pool != "bastion"), "the cluster's own VMs are not let in to %s as they should be", vm.Name)
		require(open(6443, insider, nil) == (pool == "cp"), "port 6443 of %s is not as it should be", vm.Name)
		require(open(22, insider, nil) == (c.Variant != conformance.Private || pool == "bastion"), "port 22 of %s is not as it should be", vm.Name)
		require(c.Variant != conformance.Private || !open(22, outsider, nil) && !open(6443, outsider, nil), "%s is open to more than the file lets in", vm.Name)
	}
	require(count["cp"] == c.ControlPlanes && count["general"] == c.Workers, "the VMs that run are %v", count)
	for _, secret := range secrets.Items {
		if data := secret.Data["userdata"]; c.Variant == full && strings.Contains(secret.Name, "-general-") {
			var parts []struct{ Content string }
			require(len(data) > kubevirtsim.InlineLimit && yaml.Unmarshal(data, &parts) == nil && len(parts) == 2 &&
				parts[0].Content == longCloudConfig && strings.Contains(parts[1].Content, "ssh_authorized_keys"), "%s lacks a part of its user data", secret.Name)
		}
	}
	return faults
}

// admits reports whether policies let a caller reach a TCP port of a pod.
func admits(all []networkingv1.NetworkPolicy, pod labels.Set, port int32, from string, caller labels.Set) bool {
	selects := func(selector *metav1.LabelSelector, set labels.Set) bool {
		s, err := metav1.LabelSelectorAsSelector(selector)
		return err == nil && s.Matches(set)
	}
	guarded := false
	for _, policy := range all {
		if !selects(&policy.Spec.PodSelector, pod) || !slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) {
			continue
		}
		guarded = true
		for _, rule := range policy.Spec.Ingress {
			who := rule.From == nil || slices.ContainsFunc(rule.From, func(peer networkingv1.NetworkPolicyPeer) bool {
				return selects(peer.PodSelector, caller) || peer.IPBlock != nil && netip.MustParsePrefix(peer.IPBlock.CIDR).Contains(netip.MustParseAddr(from))
			})
			where := rule.Ports == nil || slices.ContainsFunc(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool {
				return *p.Protocol == corev1.ProtocolTCP && (p.Port.IntVal == port || p.EndPort != nil && p.Port.IntVal <= port && port <= *p.EndPort)
			})
			if who && where {
				return true
			}
		}
	}
	return !guarded
}

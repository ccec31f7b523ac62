package kube

import (
	"context"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// ControlPlaneFaults says, for each of the nodes where that is so, which of its API
// server, controller manager and scheduler are missing or not ready.
func (c *Client) ControlPlaneFaults(ctx context.Context, nodes []string) (map[string]string, error) {
	var list corev1.PodList
	if err := c.request(http.MethodGet).Namespace(systemNamespace).Resource("pods").Param("labelSelector", "tier=control-plane").Do(ctx).Into(&list); err != nil {
		return nil, err
	}
	ready := map[string]bool{}
	for _, pod := range list.Items {
		ready[pod.Name] = slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
	}
	faults := map[string]string{}
	for _, node := range nodes {
		var found []string
		for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
			// The kubelet names a static pod after its node.
			if isReady, exists := ready[component+"-"+node]; !exists {
				found = append(found, "its "+component+" is missing")
			} else if !isReady {
				found = append(found, "its "+component+" is not ready")
			}
		}
		if len(found) > 0 {
			faults[node] = strings.Join(found, ", ")
		}
	}
	return faults, nil
}

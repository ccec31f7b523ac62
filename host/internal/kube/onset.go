package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// UnreadySince returns, by name, the control plane's pods that are not ready, and
// since when. The kubelet names them like "etcd-NODE".
func (c *Client) UnreadySince(ctx context.Context) (map[string]time.Time, error) {
	var list corev1.PodList
	if err := c.request(http.MethodGet).Namespace(systemNamespace).Resource("pods").Param("labelSelector", "tier=control-plane").Do(ctx).Into(&list); err != nil {
		return nil, err
	}
	since := map[string]time.Time{}
	for _, pod := range list.Items {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status != corev1.ConditionTrue {
				since[pod.Name] = condition.LastTransitionTime.Time
			}
		}
	}
	return since, nil
}

// Term is the time for which one controller manager has led.
type Term struct {
	Began   time.Time `json:"acquireTime"`
	Renewed time.Time `json:"renewTime"`
}

// ControllerManagerTerm reads the controller manager's lease, which it gives up when
// it loses the API server. The term is zero if there is no lease.
func (c *Client) ControllerManagerTerm(ctx context.Context) (Term, error) {
	var lease struct {
		Spec Term `json:"spec"`
	}
	body, err := c.request(http.MethodGet).AbsPath("/apis/coordination.k8s.io/v1/namespaces", systemNamespace, "leases/kube-controller-manager").Do(ctx).Raw()
	if err != nil {
		return Term{}, ignoreNotFound(err)
	}
	err = json.Unmarshal(body, &lease)
	return lease.Spec, err
}

package kube

import (
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"
)

// PodRanges returns each Node's pod range, by its name.
func (c *Client) PodRanges(ctx context.Context) (map[string]string, error) {
	var nodes corev1.NodeList
	if err := c.request(http.MethodGet).Resource("nodes").Do(ctx).Into(&nodes); err != nil {
		return nil, err
	}
	ranges := map[string]string{}
	for _, node := range nodes.Items {
		ranges[node.Name] = node.Spec.PodCIDR
	}
	return ranges, nil
}

// ForgetNode deletes the Node of a machine that no longer exists, and its pods,
// which Services would otherwise send traffic to for another minute.
func (c *Client) ForgetNode(ctx context.Context, name string) error {
	if err := c.DeleteNode(ctx, name); err != nil {
		return err
	}
	var pods corev1.PodList
	if err := c.request(http.MethodGet).Resource("pods").Param("fieldSelector", "spec.nodeName="+name).Do(ctx).Into(&pods); err != nil {
		return err
	}
	for _, pod := range pods.Items {
		// If a webhook stands in the way, the controller manager deletes the pod later.
		_ = c.request(http.MethodDelete).Namespace(pod.Namespace).Resource("pods").Name(pod.Name).Param("gracePeriodSeconds", "0").Do(ctx).Error()
	}
	return ctx.Err()
}

// DeletePods deletes a namespace's pods but for the control plane's. Unlike a
// rolling restart, that is not held up by a node that is down.
func (c *Client) DeletePods(ctx context.Context, namespace string) error {
	return c.request(http.MethodDelete).Namespace(namespace).Resource("pods").Param("labelSelector", "tier!=control-plane").Do(ctx).Error()
}

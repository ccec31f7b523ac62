package kube

import (
	"context"
	"net/http"

	corev1 "k8s.io/api/core/v1"
)

// PodRange returns a Node's pod range. It is empty if there is no such Node, or
// the Node has none.
func (c *Client) PodRange(ctx context.Context, name string) (string, error) {
	node, err := c.node(ctx, name)
	return node.Spec.PodCIDR, ignoreNotFound(err)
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

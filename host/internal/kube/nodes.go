package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/host/internal/state"
)

// Node is what Slipway reports of a Node object.
type Node struct {
	Ready bool
	// Reason says why it is not ready.
	Reason string
	// Version is its kubelet's.
	Version       string
	Unschedulable bool
	// BootID changes whenever its machine starts.
	BootID      string
	Created     time.Time
	Annotations map[string]string
	Conditions  []Condition
}

// Condition is one of a Node's conditions.
type Condition struct {
	Type, Status, Message string
	// Since is when Status last changed.
	Since time.Time
}

// Amiss reports whether a condition other than Ready tells of a problem. Most are
// named for one, as DiskPressure is, and some for its absence, as KernelReady is.
func (c Condition) Amiss() bool {
	if strings.HasSuffix(c.Type, string(corev1.NodeReady)) {
		return c.Type != string(corev1.NodeReady) && c.Status == string(corev1.ConditionFalse)
	}
	return c.Status == string(corev1.ConditionTrue)
}

func summarize(node *corev1.Node) Node {
	summary := Node{
		Version: node.Status.NodeInfo.KubeletVersion, BootID: node.Status.NodeInfo.BootID, Reason: "its kubelet has not reported yet",
		Unschedulable: node.Spec.Unschedulable, Created: node.CreationTimestamp.Time, Annotations: node.Annotations,
	}
	for _, condition := range node.Status.Conditions {
		summary.Conditions = append(summary.Conditions, Condition{
			Type: string(condition.Type), Status: string(condition.Status), Message: condition.Message, Since: condition.LastTransitionTime.Time,
		})
		if condition.Type == corev1.NodeReady {
			summary.Ready, summary.Reason = condition.Status == corev1.ConditionTrue, cmp.Or(condition.Message, "its Node is not Ready")
		}
	}
	if summary.Ready {
		summary.Reason = ""
	}
	return summary
}

// Nodes returns the cluster's nodes by name.
func (c *Client) Nodes(ctx context.Context) (map[string]Node, error) {
	nodes := map[string]Node{}
	for next := ""; ; {
		var page corev1.NodeList
		if err := c.request(http.MethodGet).Resource("nodes").Param("limit", "500").Param("continue", next).Do(ctx).Into(&page); err != nil {
			return nil, err
		}
		for i := range page.Items {
			nodes[page.Items[i].Name] = summarize(&page.Items[i])
		}
		if next = page.Continue; next == "" {
			return nodes, nil
		}
	}
}

func (c *Client) node(ctx context.Context, name string) (*corev1.Node, error) {
	var node corev1.Node
	return &node, c.request(http.MethodGet).Resource("nodes").Name(name).Do(ctx).Into(&node)
}

// DeleteNode deletes a Node object, if it exists.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	return ignoreNotFound(c.request(http.MethodDelete).Resource("nodes").Name(name).Do(ctx).Error())
}

// Uncordon lets pods be scheduled on a node again, if it exists.
func (c *Client) Uncordon(ctx context.Context, node string) error {
	return ignoreNotFound(c.setUnschedulable(ctx, node, false))
}

func (c *Client) setUnschedulable(ctx context.Context, node string, to bool) error {
	return c.request(http.MethodPatch).SetHeader("Content-Type", string(types.MergePatchType)).Resource("nodes").Name(node).
		Param("fieldManager", fieldManager).Body(fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, to)).Do(ctx).Error()
}

// MarkNode changes our labels and taints from one set to another, and leaves
// those of others alone. It fails if the node changes meanwhile.
func (c *Client) MarkNode(ctx context.Context, name string, from, to state.Marks) error {
	node, err := c.node(ctx, name)
	if err != nil {
		return err
	}
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Labels          map[string]*string `json:"labels"`
		} `json:"metadata"`
		Spec struct {
			Taints []corev1.Taint `json:"taints"`
		} `json:"spec"`
	}
	patch.Metadata.ResourceVersion = node.ResourceVersion
	patch.Metadata.Labels = map[string]*string{}
	for key := range from.Labels {
		patch.Metadata.Labels[key] = nil
	}
	for key, value := range to.Labels {
		patch.Metadata.Labels[key] = &value
	}
	ours := slices.Concat(from.Taints, to.Taints)
	patch.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return slices.ContainsFunc(ours, func(t state.Taint) bool { return t.Key == taint.Key && t.Effect == string(taint.Effect) })
	})
	for _, taint := range to.Taints {
		patch.Spec.Taints = append(patch.Spec.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)})
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return c.rest.Patch(types.MergePatchType).Resource("nodes").Name(name).Param("fieldManager", fieldManager).Body(body).Do(ctx).Error()
}

package kube

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	shortestPause = 200 * time.Millisecond
	longestPause  = 5 * time.Second
	// noteEvery spaces a drain's notes, and notedPods bounds their length.
	noteEvery = 10 * time.Second
	notedPods = 3
)

// drain is one call of [Client.Drain].
type drain struct {
	*Client
	name string
	// awaited holds the pods that must go, each with the time when it was first
	// seen stopping, if it has been.
	awaited map[types.UID]time.Time
	// displaced holds the controllers of the pods that are stopping.
	displaced map[types.UID]bool
	// left is what the last whole round found.
	left []holdout
}

// Drain cordons a node, evicts its pods and waits until they are gone. It leaves
// those of DaemonSets, static pods and those that have finished. A node that does
// not exist is drained. On failure the node stays cordoned.
func (c *Client) Drain(ctx context.Context, node string, timeout time.Duration, note func(string)) error {
	d := &drain{Client: c, name: node, awaited: map[types.UID]time.Time{}, displaced: map[types.UID]bool{}}
	started := time.Now()
	// The last round may finish, so that the error tells how things stand.
	limited, cancel := context.WithTimeout(ctx, timeout+requestTimeout)
	defer cancel()
	var said string
	var saidAt time.Time
	for {
		err := d.round(limited)
		waited := time.Since(started)
		switch {
		case err == nil && len(d.left) == 0:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case waited >= timeout:
			return d.timedOut(timeout, err)
		}
		// That pods take a moment to stop is no news.
		worthSaying := waited > noteEvery || slices.ContainsFunc(d.left, func(h holdout) bool { return h.mend == mendBudget })
		if news := d.news(err); worthSaying && news != said && time.Since(saidAt) > noteEvery {
			said, saidAt = news, time.Now()
			note(news)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(max(waited/10, shortestPause), longestPause, timeout-waited)):
		}
	}
}

// round asks each pod to leave, once. Its errors are the API server's, and may pass.
func (d *drain) round(ctx context.Context) error {
	node, err := d.node(ctx, d.name)
	if err == nil && !node.Spec.Unschedulable {
		err = d.setUnschedulable(ctx, d.name, true)
	}
	if err != nil {
		if err = ignoreNotFound(err); err == nil {
			d.left = nil
		}
		return err
	}
	var pods corev1.PodList
	if err := d.request(http.MethodGet).Resource("pods").Param("fieldSelector", "spec.nodeName="+d.name).Do(ctx).Into(&pods); err != nil {
		return err
	}
	for i := range pods.Items {
		if _, known := d.awaited[pods.Items[i].UID]; !known && d.mustGo(&pods.Items[i]) {
			d.awaited[pods.Items[i].UID] = time.Time{}
		}
	}
	var left []holdout
	budgets := budgets{}
	for i := range pods.Items {
		pod := &pods.Items[i]
		since, awaited := d.awaited[pod.UID]
		if !awaited {
			continue
		}
		if pod.DeletionTimestamp == nil {
			if refusal := d.evict(ctx, pod); refusal != nil {
				held, err := d.explain(ctx, pod, refusal, budgets)
				if err != nil {
					return err
				}
				left = append(left, held)
				continue
			}
		}
		if since.IsZero() {
			since = time.Now()
			d.awaited[pod.UID], d.displaced[controller(pod)] = since, true
		}
		if !abandoned(node, pod, since) {
			left = append(left, stopping(pod))
		}
	}
	d.left = left
	return nil
}

// mustGo judges a pod that has not been awaited so far.
func (d *drain) mustGo(pod *corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	switch {
	case static, pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
		return false
	case owner == nil:
		return pod.Namespace != systemNamespace || !strings.HasPrefix(pod.Name, Check{}.podName())
	}
	// A controller that puts its pod back in spite of the cordon would do so for ever.
	return owner.Kind != "DaemonSet" && !d.displaced[owner.UID]
}

func controller(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOf(pod); owner != nil {
		return owner.UID
	}
	return ""
}

// abandoned reports whether a stopping pod is not worth waiting for. Only the
// kubelet can say that it has stopped: a silent one never will, and one that is not
// ready gets the pod's grace period.
func abandoned(node *corev1.Node, pod *corev1.Pod, since time.Time) bool {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionFalse {
			return condition.Status == corev1.ConditionUnknown
		}
	}
	grace := pod.DeletionGracePeriodSeconds
	return grace != nil && time.Since(since).Seconds() > float64(*grace)
}

func (d *drain) news(trouble error) string {
	if trouble != nil {
		return "waiting for the API server: " + trouble.Error()
	}
	// Those that are refused come first, since they may need the operator.
	var refused, others []string
	for _, held := range d.left {
		if held.mend == mendBudget {
			refused = append(refused, held.String())
		} else {
			others = append(others, held.String())
		}
	}
	all := append(refused, others...)
	if len(all) > notedPods {
		all = append(all[:notedPods], fmt.Sprintf("and %d more", len(all)-notedPods))
	}
	return "waiting: " + strings.Join(all, "; ")
}

func (d *drain) timedOut(timeout time.Duration, trouble error) error {
	lines := []string{fmt.Sprintf("the node %s was not drained within %s, so its machine is kept:", d.name, timeout)}
	var mends []string
	for _, held := range d.left {
		lines = append(lines, "  "+held.String())
		if held.mend != "" && !slices.Contains(mends, held.mend) {
			mends = append(mends, held.mend)
		}
	}
	if trouble != nil {
		lines = append(lines, "  the API server does not answer: "+trouble.Error())
		mends = append(mends, "see `slipway status`")
	}
	return fmt.Errorf("%s\n%s; then run this again", strings.Join(lines, "\n"), strings.Join(append(mends, "raise rollout.drain_timeout"), ", or "))
}

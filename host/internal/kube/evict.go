package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	mendBudget    = "loosen the budget or give its workload more ready pods"
	mendOverlap   = "leave each pod under one budget"
	mendFinalizer = "see to the finalizer's controller"
)

// holdout is a pod that is still on a node.
type holdout struct {
	pod *corev1.Pod
	// why follows the pod's name.
	why, mend string
}

func (h holdout) String() string {
	return fmt.Sprintf("the pod %s/%s %s", h.pod.Namespace, h.pod.Name, h.why)
}

func stopping(pod *corev1.Pod) holdout {
	if len(pod.Finalizers) > 0 {
		return holdout{pod, "is evicted, but has the finalizer " + strings.Join(pod.Finalizers, " and "), mendFinalizer}
	}
	return holdout{pod: pod, why: "is evicted, but has not stopped yet"}
}

// evict asks for this very pod to be deleted, and no later one of its name.
func (c *Client) evict(ctx context.Context, pod *corev1.Pod) error {
	body, err := json.Marshal(policyv1.Eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction"},
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	})
	if err != nil {
		return err
	}
	return ignoreNotFound(c.request(http.MethodPost).Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error())
}

// budgets holds the disruption budgets of the namespaces that have been asked about.
type budgets map[string][]policyv1.PodDisruptionBudget

// explain says why an eviction failed, unless the server gave no answer.
func (c *Client) explain(ctx context.Context, pod *corev1.Pod, refusal error, known budgets) (holdout, error) {
	if _, answered := errors.AsType[*apierrors.StatusError](refusal); !answered {
		return holdout{}, refusal
	}
	// The server names no budget if there are several, and else only in prose.
	covering, err := c.budgetsOf(ctx, pod, known)
	switch {
	case err != nil:
		return holdout{}, err
	case len(covering) > 1:
		var names []string
		for _, budget := range covering {
			names = append(names, budget.Namespace+"/"+budget.Name)
		}
		return holdout{pod, "is under the disruption budgets " + strings.Join(names, " and ") + ", and Kubernetes evicts no pod that has more than one", mendOverlap}, nil
	case len(covering) == 1 && apierrors.HasStatusCause(refusal, policyv1.DisruptionBudgetCause):
		budget := covering[0]
		why := fmt.Sprintf("is held by the disruption budget %s/%s", budget.Namespace, budget.Name)
		if budget.Status.ObservedGeneration < budget.Generation {
			return holdout{pod, why + ", which the controller manager has yet to work out", mendBudget}, nil
		}
		return holdout{pod, fmt.Sprintf("%s (healthy pods: %d, required: %d)", why, budget.Status.CurrentHealthy, budget.Status.DesiredHealthy), mendBudget}, nil
	}
	return holdout{pod: pod, why: "cannot be evicted: " + refusal.Error()}, nil
}

func (c *Client) budgetsOf(ctx context.Context, pod *corev1.Pod, known budgets) (covering []policyv1.PodDisruptionBudget, err error) {
	if _, asked := known[pod.Namespace]; !asked {
		data, err := send(ctx, c.request(http.MethodGet).AbsPath("/apis/policy/v1").Namespace(pod.Namespace).Resource("poddisruptionbudgets"))
		if err != nil {
			return nil, err
		}
		var list policyv1.PodDisruptionBudgetList
		if err := json.Unmarshal(data, &list); err != nil {
			return nil, err
		}
		known[pod.Namespace] = list.Items
	}
	for _, budget := range known[pod.Namespace] {
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selector.Matches(labels.Set(pod.Labels)) {
			covering = append(covering, budget)
		}
	}
	return covering, nil
}

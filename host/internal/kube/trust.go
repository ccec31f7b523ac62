package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/slipway/host/internal/pki"
	"github.com/slipway/slipway/host/internal/state"
)

// PublishTrust puts the CAs, and no others, in the two ConfigMaps that do not follow
// by themselves: nothing updates cluster-info, and API servers only ever add to the
// one by which their extensions tell clients.
func (c *Client) PublishTrust(ctx context.Context, keys *pki.PKI) error {
	if err := c.setData(ctx, systemNamespace, "extension-apiserver-authentication", map[string]string{
		"client-ca-file": keys.Kubernetes.Trusted(), "requestheader-client-ca-file": keys.FrontProxy.Trusted(),
	}); err != nil {
		return err
	}
	var info corev1.ConfigMap
	if err := c.request(http.MethodGet).Namespace(metav1.NamespacePublic).Resource("configmaps").Name("cluster-info").Do(ctx).Into(&info); err != nil {
		return ignoreNotFound(err)
	}
	config, err := clientcmd.Load([]byte(info.Data["kubeconfig"]))
	if err != nil {
		return fmt.Errorf("reading the ConfigMap kube-public/cluster-info: %w", err)
	}
	for _, cluster := range config.Clusters {
		cluster.CertificateAuthorityData = []byte(keys.Kubernetes.Trusted())
	}
	text, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	return c.setData(ctx, info.Namespace, info.Name, map[string]string{"kubeconfig": string(text)})
}

func (c *Client) setData(ctx context.Context, namespace, name string, data map[string]string) error {
	patch, _ := json.Marshal(map[string]map[string]string{"data": data}) // strings cannot fail
	return c.request(http.MethodPatch).Namespace(namespace).Resource("configmaps").Name(name).
		SetHeader("Content-Type", string(types.MergePatchType)).Body(patch).Do(ctx).Error()
}

// RootCAPublished checks that a pod that started now, in any namespace, would trust
// just this bundle.
func (c *Client) RootCAPublished(ctx context.Context, bundle string) error {
	var list corev1.ConfigMapList
	if err := c.request(http.MethodGet).Resource("configmaps").Param("fieldSelector", "metadata.name=kube-root-ca.crt").Do(ctx).Into(&list); err != nil {
		return err
	}
	for _, item := range list.Items {
		if strings.TrimSpace(item.Data["ca.crt"]) != strings.TrimSpace(bundle) {
			return fmt.Errorf("the controller manager has yet to update the ConfigMap %s/%s", item.Namespace, item.Name)
		}
	}
	return nil
}

// Restart rolls the pods of a Deployment or a DaemonSet, if it exists, once for each mark.
func (c *Client) Restart(ctx context.Context, workload state.Ref, mark string) error {
	request, err := c.requestFor(ctx, http.MethodPatch, workload)
	if err != nil {
		return err
	}
	quoted, _ := json.Marshal(mark) // a string cannot fail
	patch := fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": {"slipway/ca": %s}}}}}`, quoted)
	_, err = send(ctx, request.SetHeader("Content-Type", string(types.MergePatchType)).Body(patch))
	return ignoreNotFound(err)
}

// RolledOut checks that a Deployment or a DaemonSet, if it exists, has no pod of an
// older template, and that its pods are available.
func (c *Client) RolledOut(ctx context.Context, workload state.Ref) error {
	data, err := c.get(ctx, workload)
	if err != nil {
		return ignoreNotFound(err)
	}
	var done bool
	if workload.Kind == "DaemonSet" {
		var set appsv1.DaemonSet
		err = json.Unmarshal(data, &set)
		s := set.Status
		done = s.ObservedGeneration >= set.Generation && min(s.UpdatedNumberScheduled, s.NumberAvailable) >= s.DesiredNumberScheduled
	} else {
		var deployment appsv1.Deployment
		err = json.Unmarshal(data, &deployment)
		s, want := deployment.Status, deployment.Spec.Replicas
		done = s.ObservedGeneration >= deployment.Generation && s.UpdatedReplicas == s.Replicas && want != nil && min(s.UpdatedReplicas, s.AvailableReplicas) >= *want
	}
	if err == nil && !done {
		err = errors.New("not all the pods of " + workload.String() + " are new and available")
	}
	return err
}

// Heartbeat returns a value that changes whenever the node's kubelet reports in. It is
// empty if that never has.
func (c *Client) Heartbeat(ctx context.Context, node string) (string, error) {
	lease, err := c.Metadata(ctx, state.Ref{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Namespace: corev1.NamespaceNodeLease, Name: node})
	if err != nil || lease == nil {
		return "", err
	}
	return lease.ResourceVersion, nil
}

//go:build linux

// Package kubevirtsim makes an infrastructure cluster of a real API server. It installs
// KubeVirt's CRDs there, and stands in for what an API server lacks: KubeVirt's
// webhook and controllers, a load balancer and the garbage collector.
package kubevirtsim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/apiserver"
)

const (
	user = "tenant"
	// instanceTypes is in no namespace.
	instanceTypes = "/apis/instancetype.kubevirt.io/v1beta1/virtualmachineclusterinstancetypes"
)

// Object is a Kubernetes object, or a part of one.
type Object = map[string]any

// Infrastructure is one API server, which many tests share.
type Infrastructure struct {
	*apiserver.Server
	admin, anonymous *http.Client
	rules            []rbacv1.PolicyRule
	namespaces       atomic.Int64
	// forgotten is a resource version that etcd no longer has.
	forgotten int
}

// Start reads KubeVirt's schemas from a folder. The bearer of the token has the
// rules in each [Namespace], and may read instance types, as KubeVirt lets everyone.
func Start(t testing.TB, schemas, token string, rules []rbacv1.PolicyRule) *Infrastructure {
	t.Helper()
	server := apiserver.Start(t, apiserver.Options{Tokens: map[string]string{token: user}, Flags: []string{
		"--service-node-port-range=1024-65535", "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		// Nothing here watches, and a cache of every kind would only take time.
		"--watch-cache=false", "--enable-priority-and-fairness=false", "--etcd-compaction-interval=0",
	}})
	i := &Infrastructure{Server: server, admin: server.Client(t, server.Admin), anonymous: server.Client(t), rules: rules}
	if err := i.install(schemas); err != nil {
		t.Fatal(err)
	}
	var list metav1.List
	err := i.Do("GET", "/api/v1/namespaces", nil, &list)
	now, unread := strconv.Atoi(list.ResourceVersion)
	if err := errors.Join(err, unread); err != nil {
		t.Fatal(err)
	}
	server.Compact(t, now)
	i.forgotten = now - 1
	return i
}

func (i *Infrastructure) install(folder string) error {
	read := func(name string) (Object, error) {
		var file struct {
			Schema Object `json:"openAPIV3Schema"`
		}
		text, err := os.ReadFile(filepath.Join(folder, name+"-crd-schema.yaml"))
		err = errors.Join(err, yaml.Unmarshal(text, &file))
		return file.Schema, err
	}
	machine, err := read("virtualmachine")
	if err != nil {
		return err
	}
	instance, err := read("virtualmachineinstance")
	if err != nil {
		return err
	}
	// CDI's own CRD is not among the schemas, but a VM's has a DataVolume's spec in it.
	volume, _, err := unstructured.NestedMap(machine, "properties", "spec", "properties", "dataVolumeTemplates", "items", "properties", "spec")
	anything := Object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}
	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	viewing := rbacv1.PolicyRule{APIGroups: []string{"instancetype.kubevirt.io"}, Resources: []string{filepath.Base(instanceTypes)}, Verbs: []string{"get"}}
	err = errors.Join(err,
		i.define("kubevirt.io", "v1", "VirtualMachine", "Namespaced", machine),
		i.define("kubevirt.io", "v1", "VirtualMachineInstance", "Namespaced", instance),
		i.define("cdi.kubevirt.io", "v1beta1", "DataVolume", "Namespaced", Object{"type": "object", "properties": Object{"spec": volume, "status": anything}}),
		i.define("instancetype.kubevirt.io", "v1beta1", "VirtualMachineClusterInstancetype", "Cluster", Object{"type": "object"}),
		i.Do("POST", rbac+"clusterroles", named(user, Object{"rules": []rbacv1.PolicyRule{viewing}}), nil),
		i.Do("POST", rbac+"clusterrolebindings", binding("ClusterRole"), nil))
	for _, name := range []string{"u1.large", "u1.xlarge"} {
		err = errors.Join(err, i.Do("POST", instanceTypes, named(name, Object{"apiVersion": "instancetype.kubevirt.io/v1beta1", "kind": "VirtualMachineClusterInstancetype"}), nil))
	}
	return err
}

// define returns once the kind is served.
func (i *Infrastructure) define(group, version, kind, scope string, schema Object) error {
	plural := strings.ToLower(kind) + "s"
	served := Object{"name": version, "served": true, "storage": true, "schema": Object{"openAPIV3Schema": schema}}
	if kind == "VirtualMachine" {
		served["subresources"] = Object{"status": Object{}}
	}
	err := i.Do("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", named(plural+"."+group, Object{"spec": Object{
		"group": group, "scope": scope, "names": Object{"kind": kind, "plural": plural}, "versions": []Object{served},
	}}), nil)
	if err != nil {
		return err
	}
	return await(func() error { return i.Do("GET", "/apis/"+group+"/"+version+"/"+plural, nil, nil) })
}

func await(try func() error) error {
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func named(name string, members Object) Object {
	members["metadata"] = Object{"name": name}
	return members
}

func binding(kind string) Object {
	return named(user, Object{"roleRef": Object{"kind": kind, "name": user}, "subjects": []Object{{"kind": "User", "name": user}}})
}

// refusal is the server's answer to a request that failed.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return fmt.Sprintf("status %d: %s", r.status, r.text) }

func isMissing(err error) bool {
	r, _ := errors.AsType[refusal](err)
	return r.status == http.StatusNotFound
}

// Do sends a request as the administrator, under strict field validation. A PATCH is
// a merge patch. A string for a body is sent as it is, and out may be nil.
func (i *Infrastructure) Do(method, path string, body, out any) error {
	text, raw := body.(string)
	if !raw && body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return err
		}
		text = string(data)
	}
	if method == "POST" || method == "PATCH" {
		path += "?fieldValidation=Strict"
	}
	request, err := http.NewRequest(method, i.URL+path, strings.NewReader(text))
	if err != nil {
		return err
	}
	if request.Header.Set("Content-Type", "application/json"); method == "PATCH" {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	reply, err := exchange(i.admin, request)
	switch {
	case err != nil:
		return err
	case reply.status/100 != 2:
		return fmt.Errorf("%s %s: %w", method, path, refusal{reply.status, string(bytes.TrimSpace(reply.body))})
	case out == nil:
		return nil
	}
	return json.Unmarshal(reply.body, out)
}

// response is a reply that has been read to its end.
type response struct {
	status   int
	warnings []string
	body     []byte
}

func exchange(client *http.Client, request *http.Request) (response, error) {
	reply, err := client.Do(request)
	if err != nil {
		return response{}, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return response{reply.StatusCode, reply.Header.Values("Warning"), body}, err
}

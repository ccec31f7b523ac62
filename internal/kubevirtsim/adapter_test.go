//go:build linux && conformance

package kubevirtsim_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/slipway/internal/conformance"
	"github.com/slipway/slipway/internal/kubevirtsim"
)

type object = kubevirtsim.Object

const (
	// full has node ports, every key of a pool, and user data that is too long for a VM's own spec.
	full conformance.Variant = "full"
	// admitted is api.from and network.ssh_from of the private variant.
	admitted = "203.0.113.0/24"
)

func providerOn(infrastructure *kubevirtsim.Infrastructure) conformance.Provider {
	return conformance.Provider{
		Name: "kubevirt",
		New: func(options conformance.Options) (conformance.Cloud, error) {
			namespace, err := infrastructure.Namespace()
			if err != nil {
				return nil, err
			}
			namespace.Change(func(c *kubevirtsim.Conditions) {
				c.PageSize, c.Shuffle, c.Lag = options.PageSize, options.Shuffle, options.Lag
			})
			return &tenancy{Namespace: namespace, url: options.URL}, nil
		},
		Credentials:        map[string]string{"KUBEVIRT_KUBECONFIG": token},
		CredentialFiles:    map[string]func(string, string) string{"KUBEVIRT_KUBECONFIG": kubeconfig},
		Variants:           []conformance.Variant{conformance.Private, conformance.Shared, full},
		FormerPool:         "type = 'u1.xlarge'\nimage = 'https://images.example/debian-12.qcow2'\ndisk_gb = 33\nzones = ['old-hall']",
		UserDataLimit:      1 << 20,
		RequestsPerMachine: 12,
		Inapplicable: map[string]string{
			"01-blocker": "a cluster owns no network, nor anything else that a stranger's machine could be in",
		},
	}
}

// kubeconfig names a server that is never dialled, since the file has an endpoint.
func kubeconfig(token, url string) string {
	text, _ := json.Marshal(object{ // it always can be
		"apiVersion": "v1", "kind": "Config", "current-context": "infra",
		"clusters": []object{{"name": "infra", "cluster": object{"server": strings.Replace(url, "http:", "https:", 1)}}},
		"users":    []object{{"name": "infra", "user": object{"token": token}}},
		"contexts": []object{{"name": "infra", "context": object{"cluster": "infra", "user": "infra"}}},
	})
	return string(text)
}

// tenancy adapts a namespace to the suite.
type tenancy struct {
	*kubevirtsim.Namespace
	url string
	// failures holds the errors of methods that can return none.
	failures sync.Map
}

func (t *tenancy) note(err error) {
	if err != nil {
		t.failures.Store(err.Error(), nil)
	}
}

func (t *tenancy) Violations() []string {
	all := t.Namespace.Violations()
	for failure := range t.failures.Range {
		all = append(all, fmt.Sprint(failure))
	}
	return all
}

func (t *tenancy) IsWrite(r *http.Request, _ []byte) bool { return r.Method != http.MethodGet }

// Throttle answers as API Priority and Fairness does.
func (t *tenancy) Throttle(w http.ResponseWriter, _ *http.Request, _ []byte) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
}

func (t *tenancy) Env() map[string]string { return nil }

func (t *tenancy) File(variant conformance.Variant) (string, error) {
	least := fmt.Sprintf("cloud.namespace = %q\nendpoints.infrastructure = %q\n", t.Name, t.url)
	switch variant {
	case conformance.Default:
		return least, nil
	case conformance.Private:
		return least + fmt.Sprintf(`network = { private = true, ssh_from = %[1]q }
api.from = [%[1]q, "192.0.2.9"]
cloud.service_annotations = { "metallb.io/address-pool" = "public" }
`, admitted), nil
	case conformance.Shared:
		return least + `cloud.binding = "l2bridge"
cloud.vm_annotations = { "ovn.kubernetes.io/logical_switch" = "office" }
network = { private = true, bastion = false }
api.load_balancer = "internal"
`, nil
	case full:
		return least + fmt.Sprintf(`cloud.node_port_address = "infra.example"
cloud.storage_class = "standard"
csi.enabled = true
control_plane = { type = "u1.large", zones = ["a", "b"], image = "pvc:golden/ubuntu", cloud = { eviction_strategy = "LiveMigrate", storage_class = "fast" } }
workers.general = { type = "8cpu-32gb", disk_gb = 50, image = "datasource:ubuntu", cloud = { node_selector = { rack = "7" }, cloud_config = %q } }
network.allow = [{ port = "8000-8100", from = "0.0.0.0/0" }, { protocol = "udp", port = 53, from = "192.0.2.0/24" }]
`, longCloudConfig), nil
	}
	return "", fmt.Errorf("there is no variant %q", variant)
}

var longCloudConfig = "write_files:\n- path: /etc/motd\n  content: '" + strings.Repeat(`a "b" \c `, kubevirtsim.InlineLimit/8) + "'\n"

func (t *tenancy) list(kind string) []unstructured.Unstructured {
	all, err := t.List(kind)
	t.note(err)
	return all
}

func (t *tenancy) Inventory() (all []conformance.Resource) {
	for _, kind := range kubevirtsim.Kinds {
		for _, o := range t.list(kind) {
			o.SetManagedFields(nil)
			content, err := o.MarshalJSON()
			t.note(err)
			owner := cmp.Or(o.GetLabels()["slipway-id"], o.GetLabels()["slipway-volume"])
			all = append(all, conformance.Resource{Kind: kind, ID: string(o.GetUID()), Name: o.GetName(), Owner: owner, Content: string(content)})
		}
	}
	return all
}

func (t *tenancy) UserData() (all []string) {
	for _, secret := range t.list(kubevirtsim.Secrets) {
		if encoded, ok, _ := unstructured.NestedString(secret.Object, "data", "userdata"); ok {
			data, err := base64.StdEncoding.DecodeString(encoded)
			t.note(err)
			all = append(all, string(data))
		}
	}
	return all
}

func (t *tenancy) SetQuota(machines int) string {
	t.note(t.Namespace.SetQuota(machines))
	return "exceeded quota: vms"
}

func (t *tenancy) Withdraw() {
	t.Change(func(c *kubevirtsim.Conditions) { c.Withdrawn = "u1.xlarge" })
}

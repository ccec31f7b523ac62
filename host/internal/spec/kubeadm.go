package spec

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/host/internal/state"
)

// tunable is a table of [kubeadm].
type tunable struct {
	table, component string
	// ownArgs and ownKeys are what Slipway relies on, separated by spaces. The keys are a patch's.
	ownArgs, ownKeys string
}

const podKeys = "apiVersion kind metadata.name metadata.namespace spec.hostNetwork"

var tunables = []tunable{
	{
		table: "api_server", component: state.APIServer, ownKeys: podKeys,
		ownArgs: "advertise-address bind-address secure-port encryption-provider-config service-cluster-ip-range " +
			"etcd-servers etcd-cafile etcd-certfile etcd-keyfile etcd-prefix client-ca-file tls-cert-file tls-private-key-file " +
			"kubelet-client-certificate kubelet-client-key requestheader-client-ca-file proxy-client-cert-file proxy-client-key-file " +
			"service-account-key-file service-account-signing-key-file",
	},
	{
		table: "controller_manager", component: state.ControllerManager, ownKeys: podKeys,
		ownArgs: "secure-port kubeconfig authentication-kubeconfig authorization-kubeconfig leader-elect cloud-provider " +
			"allocate-node-cidrs cluster-cidr service-cluster-ip-range client-ca-file requestheader-client-ca-file root-ca-file " +
			"cluster-signing-cert-file cluster-signing-key-file service-account-private-key-file",
	},
	{
		table: "scheduler", component: state.Scheduler, ownKeys: podKeys,
		ownArgs: "secure-port config kubeconfig authentication-kubeconfig authorization-kubeconfig leader-elect",
	},
	{
		table: "etcd", component: state.Etcd, ownKeys: podKeys,
		ownArgs: "name data-dir wal-dir config-file force-new-cluster initial-cluster initial-cluster-state initial-cluster-token " +
			"initial-advertise-peer-urls advertise-client-urls listen-client-urls listen-peer-urls " +
			"cert-file key-file trusted-ca-file client-cert-auth peer-cert-file peer-key-file peer-trusted-ca-file peer-client-cert-auth",
	},
	{
		table: "kubelet", component: state.Kubelet,
		ownArgs: "config kubeconfig bootstrap-kubeconfig root-dir cert-dir client-ca-file rotate-certificates " +
			"node-ip hostname-override provider-id cloud-provider register-node register-with-taints " +
			"container-runtime-endpoint cgroup-driver pod-manifest-path cluster-domain healthz-port healthz-bind-address",
		ownKeys: "apiVersion kind authentication.x509 rotateCertificates providerID registerNode registerWithTaints " +
			"containerRuntimeEndpoint cgroupDriver staticPodPath clusterDomain healthzPort healthzBindAddress",
	},
	{table: "kube_proxy", component: state.KubeProxy, ownKeys: "apiVersion kind clientConnection.kubeconfig clusterCIDR hostnameOverride"},
}

func readKubeadm(top *table) map[string]state.Tuning {
	var all map[string]state.Tuning
	for _, part := range tunables {
		t := top.get(part.table).table()
		tuning := state.Tuning{Patch: t.get("patch").patch(strings.Fields(part.ownKeys))}
		// kube-proxy has a configuration file, and so ignores most flags.
		if part.component != state.KubeProxy {
			tuning.Args = mapOf(t.get("args"), part.readArg)
		}
		if tuning.Patch != "" || len(tuning.Args) > 0 {
			if all == nil {
				all = map[string]state.Tuning{}
			}
			all[part.component] = tuning
		}
	}
	return all
}

// Kubernetes would also take underscores for dashes, which would hide a flag of Slipway's.
var flagName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`)

func (t tunable) readArg(name string, v value) string {
	text, _ := v.anyString()
	switch {
	case !flagName.MatchString(name):
		v.fail("is not the name of a flag", `write it in lower case, with dashes only between its words, as in max-pods = "50"`)
	case slices.Contains(strings.Fields(t.ownArgs), name):
		v.fail("Slipway relies on its own value of this flag", "remove it")
	case strings.ContainsFunc(text, unicode.IsControl):
		v.fail("holds a line break or another control character", "write it on one line")
	case t.component == state.Etcd && name == "listen-metrics-urls" && text != "http://0.0.0.0:2381" && text != "http://127.0.0.1:2381":
		v.fail("Slipway asks for etcd's health at http://127.0.0.1:2381", `use "http://0.0.0.0:2381", or remove it`)
	case name == "bind-address" && text != "0.0.0.0" && text != "127.0.0.1":
		v.fail("Slipway asks for this component's health on loopback", `use "0.0.0.0", or remove it`)
	}
	return text
}

// patch reads a table, or a string of YAML, and returns it as JSON.
func (v value) patch(own []string) string {
	var data []byte
	var err error
	switch d := v.data.(type) {
	case map[string]any:
		data, err = json.Marshal(d)
	case string:
		if strings.Contains(strings.TrimSpace(d), "\n---") {
			v.fail("holds more than one YAML document", "merge them into one")
			return ""
		}
		data, err = yaml.YAMLToJSONStrict([]byte(d))
	default:
		v.mistyped("a table, or a string of YAML", "write ["+v.key+"] on a line of its own, with its keys below")
		return ""
	}
	var object map[string]json.RawMessage
	if err != nil {
		v.fail("cannot be read: "+strings.Join(strings.Fields(err.Error()), " "), "correct it")
	} else if json.Unmarshal(data, &object) != nil {
		v.fail("is not a mapping", "write the keys to change, with their values; a list of operations is not supported")
	}
	for _, key := range own {
		if touches(object, key) {
			v.fail("changes "+key+", and Slipway relies on its own value of that", "take it out of the patch")
		}
	}
	if len(object) == 0 || v.r.isFaulty(v.key) {
		return ""
	}
	return string(data)
}

// touches reports whether a patch sets a dotted key, or deletes or replaces what holds it.
func touches(patch map[string]json.RawMessage, key string) bool {
	first, rest, nested := strings.Cut(key, ".")
	for _, name := range slices.Sorted(maps.Keys(patch)) {
		if !strings.EqualFold(name, first) {
			continue
		}
		var inner map[string]json.RawMessage
		if !nested || json.Unmarshal(patch[name], &inner) != nil || inner == nil || touches(inner, rest) {
			return true
		}
	}
	return patch["$patch"] != nil
}

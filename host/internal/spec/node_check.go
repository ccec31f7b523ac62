package spec

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/host/internal/state"
)

// mountedPaths are those that kubeadm gives the API server and the controller manager.
var mountedPaths = []string{"/etc/kubernetes/pki", "/etc/ssl/certs", "/etc/pki", "/etc/ca-certificates", "/usr/share/ca-certificates", "/usr/local/share/ca-certificates"}

// checkNodes finds what is wrong only when [node] and other tables are seen together.
func (r *reader) checkNodes(c *Cluster) {
	for _, pool := range c.Pools {
		node := c.Node.With(pool.Node)
		// A file with a problem of its own reads as absent.
		sound := !slices.ContainsFunc(r.problems, func(p Problem) bool { return strings.Contains(p.Key, "node.files") })
		lacks := func(name string) bool {
			return sound && !slices.ContainsFunc(node.Files, func(f NodeFile) bool { return f.Path == name })
		}
		for _, unit := range node.Units {
			if i := slices.IndexFunc(unit.RestartOn, lacks); i >= 0 {
				r.add(unit.key, quote(unit.RestartOn[i])+" is not among the files of the pool "+quote(pool.Name), "list only paths that [node] files has")
			}
		}
		for _, file := range node.Files {
			if host, ok := strings.CutPrefix(path.Dir(file.Path), "/etc/containerd/certs.d/"); ok && path.Base(file.Path) == "hosts.toml" {
				if registry := c.Registries[host]; registry.PlainHTTP || len(registry.Mirrors) > 0 {
					r.add(file.Content.Key, "Slipway writes this file for [registries."+quote(host)+"]", "keep one of the two")
				}
			}
		}
		if pool.Name == controlPlanePool {
			r.checkPodPaths(c, lacks)
		}
	}
	const addressTypes = "kubelet-preferred-address-types"
	if order, set := c.Kubeadm[state.APIServer].Args[addressTypes]; set && !strings.HasPrefix(order, "InternalIP") && c.Proxy.URL != "" && len(c.Proxy.NoProxy) == 0 {
		r.add("kubeadm.api_server.args."+addressTypes, "would have the API server reach kubelets through the proxy", "put InternalIP first, or list the nodes' names or addresses in proxy.no_proxy")
	}
}

// checkPodPaths refuses flags that name a file which their static pod would not see.
func (r *reader) checkPodPaths(c *Cluster, lacks func(path string) bool) {
	for _, part := range tunables {
		tuning := c.Kubeadm[part.component]
		if part.component == state.Kubelet || strings.Contains(tuning.Patch, `"volumeMounts"`) {
			continue
		}
		for _, flag := range slices.Sorted(maps.Keys(tuning.Args)) {
			name, key := tuning.Args[flag], "kubeadm."+part.table+".args."+flag
			switch {
			case flag == state.AuditLogFlag && name != "-" && name != "" && (!isWholePath(name) || path.Dir(name) == "/" || within(name, mountedPaths...)):
				r.add(key, quote(name)+" is not in a folder that the API server can be given to write to", `write it like "/var/log/kubernetes/audit.log", or "-" for the pod's own log`)
			case strings.HasSuffix(flag, "-file") && isWholePath(name) && !within(name, mountedPaths...) && lacks(name):
				r.add(key, "the pod would not see "+name, "give the control plane that file in [node] files, or mount it with a patch")
			}
		}
	}
}

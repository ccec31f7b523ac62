package main

import (
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

type (
	sweptKind  = sdk.Kind[struct{}, outputs]
	sweptPage  = sdk.Page[struct{}, outputs]
	sweptWrite = sdk.Write[struct{}, outputs]
)

// What the CCM makes on the load balancer for a Service.
var (
	serviceBackend  = backends.leftovers()
	serviceFrontend = frontends.leftovers(serviceBackend.Name)
	serviceBind     = binds.leftovers(serviceFrontend.Name)
	serviceServer   = servers.leftovers(serviceBackend.Name)
)

// isLeftover knows the CCM's names, which end in "SERVICE.NAMESPACE.CLUSTER".
func isLeftover(cluster abi.Cluster, name string) bool {
	rest, ok := strings.CutSuffix(name, "."+ccmCluster(cluster))
	return ok && strings.Contains(rest, ".")
}

func (p part) leftovers(uses ...string) sweptKind {
	return sweptKind{
		Name: "service_" + string(p), Sweep: true, Uses: uses,
		Observe: func(cluster abi.Cluster, _ string) (sweptPage, error) {
			entries, err := p.all(cluster)
			return swept(cluster, abi.ClassLeftover, entries, isLeftover), err
		},
		Delete: func(w sweptWrite) (string, error) { return p.remove(w.Cluster, w.Actual.ID) },
		Poll: func(_ abi.Cluster, tokens []string) ([]sdk.Progress[outputs], error) {
			return pollParts(p.path(), tokens)
		},
	}
}

var volume = sweptKind{
	Name: "volume", Sweep: true,
	Observe: func(cluster abi.Cluster, _ string) (sweptPage, error) {
		entries, err := list[entry](pathVolumes, nil)
		// Volumes outlive the driver, but an account need not have the module.
		if status := sdk.Status(err); !cluster.CSI && (status == 403 || status == 404) {
			return sweptPage{}, nil
		}
		return swept(cluster, abi.ClassVolume, entries, isVolume), err
	},
	Delete: func(w sweptWrite) (string, error) { return deleteAt(pathVolumes, w.Actual.ID) },
	Poll: func(_ abi.Cluster, tokens []string) ([]sdk.Progress[outputs], error) {
		results := make([]sdk.Progress[outputs], len(tokens))
		for i, token := range tokens {
			if found, err := get[entry](below(pathVolumes, strings.TrimPrefix(token, awaitDeletion))); err != nil {
				return nil, err
			} else if found == nil {
				results[i].State = abi.PollDone
			}
		}
		return results, nil
	},
}

// isVolume wants just the claim's UID after the prefix, which spares a copy that
// someone has named after the volume.
func isVolume(cluster abi.Cluster, name string) bool {
	const uidLength = 36
	uid, ok := strings.CutPrefix(name, volumePrefix(cluster)+"-")
	return ok && len(uid) == uidLength && strings.Trim(uid, "0123456789abcdef-") == ""
}

func swept(cluster abi.Cluster, class abi.Class, entries []entry, ours func(abi.Cluster, string) bool) (page sweptPage) {
	for _, e := range entries {
		if cluster.ID != "" && ours(cluster, e.Name) {
			page.Items = append(page.Items, sdk.Item[struct{}, outputs]{Owner: sdk.Owner{Name: e.Name, Class: class, ClusterID: cluster.ID}, ID: e.ID})
		}
	}
	return page
}

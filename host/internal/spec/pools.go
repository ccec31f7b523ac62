package spec

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/state"
)

const (
	controlPlanePool = "cp"
	maxMachines      = 5000
	// maxDiskGB is 64 TiB. More is taken for a size in another unit.
	maxDiskGB = 65536
)

// Pool is a group of like machines, with what the host puts on their nodes.
type Pool struct {
	abi.Pool
	Labels map[string]string
	Taints []Taint
	Node   Node
	// Servers are its hosts, with the ways to them. They hold paths of this computer,
	// which a saved plan must not depend on.
	Servers []state.Host `json:"-"`
	// ssh is the login of [ssh], which the bastion's defaults to as well.
	ssh state.Access
}

// Taint is a node taint, written in the file as "key=value:Effect".
type Taint struct {
	Key, Value, Effect string
}

func readPools(top *table) []Pool {
	hosts := newHostReader(top)
	t := top.get("control_plane").table()
	cp := readPool(t, controlPlanePool, abi.RoleControlPlane)
	count := hosts.read(t, &cp)
	switch n, ok := count.int(); {
	case !ok:
	case n == 1 || n == 3 || n == 5:
		cp.Count = int(n)
	case n > 0 && n%2 == 0:
		count.fail(fmt.Sprintf("%d is even, and etcd survives no more failures with it than with %d", n, n-1), "use 1, 3 or 5")
	default:
		count.fail(fmt.Sprintf("a control plane cannot have %d machines", n), "use 1, 3 or 5")
	}

	pools, total := []Pool{cp}, cp.Count
	workers := top.get("workers")
	// Pools may be empty, so the limit on machines does not bound the work that they take.
	if n := len(workers.members()); n > maxMachines {
		workers.fail(fmt.Sprintf("there are %d pools, and the limit is %d", n, maxMachines), "merge some, or split the cluster")
		return pools
	}
	for name, v := range workers.entries() {
		if _, ok := v.data.(map[string]any); !ok {
			v.mistyped("a pool's table", "put each pool's keys under a name of its own, as in [workers.general]")
			continue
		}
		t := v.table()
		pool := readPool(t, name, abi.RoleWorker)
		count := hosts.read(t, &pool)
		if n, ok := count.intBetween(0, maxMachines); ok {
			pool.Count = n
		}
		if total+pool.Count > maxMachines {
			count.fail(fmt.Sprintf("this pool takes the cluster to %d machines, and the limit is %d", total+pool.Count, maxMachines),
				"lower the counts, or split the cluster")
			pool.Count = 0
		}
		total += pool.Count

		// The name comes last, since a fault in it would hide those of the keys.
		if message, mend := checkLabel(name, maxPoolName); message != "" {
			v.fail("the pool's name "+message, mend)
		} else if name == controlPlanePool {
			v.fail(`"cp" is the name of the control plane's pool`, "choose another, or use [control_plane]")
		} else {
			pools = append(pools, pool)
		}
	}
	if !slices.ContainsFunc(pools, admitsDNS) {
		t.get("taints").fail("every machine has a taint that keeps the cluster's DNS off it", "remove one pool's taints, or add a pool of workers with none")
	}
	return pools
}

// admitsDNS reports whether kubeadm's CoreDNS tolerates all of a pool's taints.
func admitsDNS(p Pool) bool {
	return p.Count > 0 && !slices.ContainsFunc(p.Taints, func(t Taint) bool {
		tolerated := t.Key == "CriticalAddonsOnly" || t == Taint{Key: "node-role.kubernetes.io/control-plane", Effect: "NoSchedule"}
		return !tolerated && t.Effect != "PreferNoSchedule"
	})
}

// readPool reads all but the count, which it leaves at its default.
func readPool(t *table, name string, role abi.Role) Pool {
	p := Pool{Pool: abi.Pool{Name: name, Role: role, Count: 1}}
	p.Settings, p.Zones = readSettings(t)
	p.Labels = mapOf(t.get("labels"), readLabel)
	p.Taints = readTaints(t.get("taints"))
	p.Node = readNode(t)
	return p
}

func readSettings(t *table) (s abi.Settings, zones []string) {
	s.Type = t.common("type", abi.KeyPoolType).string()
	s.Image = t.common("image", abi.KeyPoolImage).string()
	s.DiskGB, _ = t.common("disk_gb", abi.KeyPoolDiskGB).intBetween(1, maxDiskGB)
	zones = t.common("zones", abi.KeyPoolZones).distinct(value.string)
	s.Cloud = t.get("cloud").config(func(m *abi.Manifest) []abi.ConfigKey { return m.PoolConfig })
	return s, zones
}

func machines(pools []Pool) int {
	total := 0
	for _, p := range pools {
		total += p.Count
	}
	return total
}

func readLabel(name string, v value) string {
	s, _ := v.anyString()
	v.checkPair(name, s)
	return s
}

// checkPair holds a label's or a taint's key and value to Kubernetes' syntax.
func (v value) checkPair(key, val string) {
	const rule = `use at most 63 letters, digits and inner "-", "_" or "."`
	if len(validation.IsQualifiedName(key)) > 0 {
		v.fail("Kubernetes does not take the key "+quote(key), rule+`, after an optional prefix like "example.com/"`)
	} else if len(validation.IsValidLabelValue(val)) > 0 {
		v.fail("Kubernetes does not take the value "+quote(val), rule)
	}
}

var taintEffects = []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}

func readTaints(v value) []Taint {
	var taints []Taint
	seen := map[Taint]bool{}
	for _, item := range v.items() {
		if _, ok := item.data.(string); !ok {
			item.mistyped("a string", `write "key=value:Effect"`)
		}
		s := item.string()
		if s == "" {
			continue
		}
		pair, effect, ok := strings.Cut(s, ":")
		key, val, _ := strings.Cut(pair, "=")
		identity := Taint{Key: key, Effect: effect}
		switch {
		case !ok:
			item.fail(quote(s)+" has no effect", `write "key=value:Effect" or "key:Effect", with `+list("%s", taintEffects))
		case !slices.Contains(taintEffects, effect):
			item.fail("unknown effect "+quote(effect), chooseFrom(effect, taintEffects))
		case seen[identity]:
			item.fail("another taint has the same key and effect", "remove one")
		default:
			item.checkPair(key, val)
			seen[identity] = true
			taints = append(taints, Taint{key, val, effect})
		}
	}
	return taints
}

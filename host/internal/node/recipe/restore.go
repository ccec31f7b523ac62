package recipe

import (
	"net"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

const (
	// SnapshotPath is where [Node.Restore] expects etcd's snapshot.
	SnapshotPath = "/var/lib/slipway/snapshot.db"
	etcdutlDir   = "/var/lib/slipway/etcdutl"
)

// EtcdutlVersion is of the minor version of etcd that kubeadm runs with a version
// of Kubernetes. kubeadm's image of etcd lacks that tool.
func EtcdutlVersion(kubernetes string) string {
	if v, err := version.ParseGeneric(kubernetes); err == nil && v.Minor() < 34 {
		return "3.5.21"
	}
	return "3.6.5"
}

// seedScript fills etcd's folder, which may be a disk of its own, from the snapshot.
const seedScript = `
etcdutl=$1 snapshot=$2 name=$3 peer=$4 bump=$5
trap 'rm -f "$snapshot"' EXIT
mkdir -p /var/lib/etcd
chmod 700 /var/lib/etcd
rm -rf /var/lib/etcd/member /var/lib/etcd/restored
"$etcdutl" snapshot restore "$snapshot" --data-dir /var/lib/etcd/restored \
	--name "$name" --initial-cluster "$name=$peer" --initial-advertise-peer-urls "$peer" --initial-cluster-token "$name-$bump" \
	--bump-revision "$bump" --mark-compacted
mv /var/lib/etcd/restored/member /var/lib/etcd/member
rmdir /var/lib/etcd/restored`

// Restore turns a plan from [Node.Init] into one that starts on the data of the
// snapshot at [SnapshotPath], which it deletes. etcd's revision is raised by bump
// and all before it counts as compacted, so every client that was watching reads afresh.
func (n Node) Restore(plan protocol.Plan, etcdutl assets.Asset, bump int64) protocol.Plan {
	member := "etcd-v" + etcdutl.Version + "-linux-" + etcdutl.Arch + "/etcdutl"
	install := protocol.Step{NodeTask: task("install etcdutl"), Asset: &etcdutl, Archive: &protocol.Archive{Dir: etcdutlDir, Members: []string{member}}}

	start := &plan.Steps[slices.IndexFunc(plan.Steps, func(step protocol.Step) bool { return step.Kubeadm != nil })]
	start.After = append(start.After, install.Name)
	peer := "https://" + net.JoinHostPort(n.NodeIP, "2380")
	start.Kubeadm.Seed = []string{"sh", "-ec", seedScript, "sh", etcdutlDir + "/" + member, SnapshotPath, n.NodeName, peer, strconv.FormatInt(bump, 10)}
	// kubeadm adds this to those of its configuration.
	start.Kubeadm.Args = append(start.Kubeadm.Args, "--ignore-preflight-errors=DirAvailable--var-lib-etcd")

	// If an earlier run has finished kubeadm, nothing else takes the snapshot away.
	remove := task("remove the snapshot", start.Name)
	remove.Command = &abi.Command{Args: []string{"rm", "-f", SnapshotPath}, Unless: []string{"test", "!", "-e", SnapshotPath}}
	plan.Steps = append(plan.Steps, install, protocol.Step{NodeTask: remove})
	return plan
}

// rejoinScript is given the pod range that the worker's Node has, if any. Pods
// with addresses from another range are ended, and the kubelet starts anew those
// that it should have. The bridge goes last, since it tells a second run to do so.
const rejoinScript = `
have=$(ip -4 route show dev cni0 proto kernel 2>/dev/null | cut -d' ' -f1)
if [ -z "$1" ] || [ "${have:-$1}" != "$1" ]; then
	systemctl stop kubelet.service
	trap 'systemctl start kubelet.service' EXIT
	for task in $(ctr --namespace=k8s.io tasks list --quiet); do
		ctr --namespace=k8s.io tasks kill --all --signal=SIGKILL "$task" || true
	done
	rm -f /etc/cni/net.d/10-slipway.conflist /run/flannel/subnet.env
	ip link delete flannel.1 2>/dev/null || true
	ip link delete cni0 2>/dev/null || true
fi
if [ -f "$2" ]; then systemctl restart slipway-routes.service; fi
systemctl restart kubelet.service`

// Rejoin makes a worker forget what it knew of the cluster before a restore. Its
// kubelet registers again if its Node is missing, in which case pods is empty.
// It first imports any images.
func Rejoin(pods string, images []assets.Asset) protocol.Plan {
	restart := task("restart the kubelet")
	restart.Command = &abi.Command{Args: []string{"sh", "-ec", rejoinScript, "sh", pods, routesPath}, Unless: []string{"false"}}
	var steps []protocol.Step
	for _, image := range images {
		if name := "import " + image.Image; !slices.Contains(restart.After, name) {
			steps, restart.After = append(steps, protocol.Step{NodeTask: task(name), Asset: &image, Image: true}), append(restart.After, name)
		}
	}
	return protocol.Plan{Steps: append(steps, protocol.Step{NodeTask: restart})}
}

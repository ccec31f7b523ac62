package addons

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/host/internal/genesis"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/spec"
)

const (
	// HelmDir is where helm's archive is unpacked, apart from any helm of the user's.
	HelmDir = "/usr/local/lib/slipway"
	// PodHelm is helm's path in the pod.
	PodHelm = "/helm"

	retryPause = 10 * time.Second
)

// Job installs the groups, and then removes some releases, one after another.
func Job(owner string, groups Groups, remove []string) genesis.Job {
	job := genesis.Job{Owner: owner, Pause: retryPause}
	for _, group := range groups {
		lanes := make([][]genesis.Release, len(group.Lanes))
		for i, lane := range group.Lanes {
			for _, r := range lane {
				lanes[i] = append(lanes[i], genesis.Release{
					Namespace: r.Namespace, Name: r.Name, Chart: r.Chart.Archive, Values: r.ValuesFile(),
					Inputs: r.inputs(), Timeout: r.Timeout, NoWait: r.NoWait, Adopt: r.adopt, NoSchema: r.Chart.NoSchema,
				})
			}
		}
		job.Groups = append(job.Groups, genesis.Group{Name: group.Name, Lanes: lanes, Deadline: group.Deadline})
	}
	var lane []genesis.Release
	for _, id := range remove {
		namespace, name, _ := strings.Cut(id, "/")
		lane = append(lane, genesis.Release{Namespace: namespace, Name: name, Timeout: spec.DefaultAddonTimeout})
	}
	if lane != nil {
		job.Groups = append(job.Groups, genesis.Group{Name: "(removals)", Lanes: [][]genesis.Release{lane}, Deadline: spec.DefaultAddonDeadline})
	}
	return job
}

// Pod returns the genesis pod's manifest. It needs no image but pause, and no pod
// network. helm is that program's path on the node.
func Pod(pause, helm string) []byte {
	const agent = "/slipway-node"
	container := corev1.Container{
		Name: "genesis", Image: pause, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{agent, "genesis", "pod"},
		VolumeMounts: []corev1.VolumeMount{{Name: "scratch", MountPath: genesis.ScratchDir}},
		SecurityContext: &corev1.SecurityContext{
			RunAsUser: new(int64(0)), AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	volumes := []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}}}
	mount := func(name, from, to string, kind corev1.HostPathType) {
		volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: from, Type: &kind}}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: to, ReadOnly: from != to})
	}
	mount("agent", protocol.AgentPath, agent, corev1.HostPathFile)
	mount("helm", helm, PodHelm, corev1.HostPathFile)
	mount("order", genesis.Dir, genesis.Dir, corev1.HostPathDirectory)
	mount("manifests", genesis.ManifestDir, genesis.ManifestDir, corev1.HostPathDirectory)
	mount("log", genesis.LogPath, genesis.LogPath, corev1.HostPathFileOrCreate)

	manifest, _ := json.Marshal(corev1.Pod{ // it is plain data
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		// The kubelet would take an equal manifest for the last pod's, and back off.
		ObjectMeta: metav1.ObjectMeta{Name: "slipway-genesis", Namespace: "kube-system", Annotations: map[string]string{"slipway/run": rand.Text()}},
		Spec: corev1.PodSpec{
			HostNetwork: true, DNSPolicy: corev1.DNSDefault, EnableServiceLinks: new(false),
			PriorityClassName: "system-node-critical", Priority: new(int32(2000001000)),
			Containers: []corev1.Container{container}, Volumes: volumes,
		},
	})
	return manifest
}

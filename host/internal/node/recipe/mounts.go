package recipe

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
	"github.com/slipway/slipway/host/internal/state"
)

// copiesDir holds the files that static pods read, each named after its content. So a
// new file means a new manifest, and a pod that gets its old manifest back has its old files.
const copiesDir = "/var/lib/slipway/pod-files"

func copyOf(file state.File) string { return copiesDir + "/" + string(file.Content) }

// podFiles lists each file once, though several pods may read it.
func (n Node) podFiles() (files []state.File) {
	if !n.isControlPlane() {
		return nil
	}
	seen := map[state.Fingerprint]bool{}
	for _, component := range StaticPods {
		for _, file := range n.Tuning[component].Files {
			if !seen[file.Content] {
				files, seen[file.Content] = append(files, file), true
			}
		}
	}
	return files
}

func (n Node) copySteps() (steps []protocol.Step) {
	for _, file := range n.podFiles() {
		steps = append(steps, n.writeStep(copyOf(file), file))
	}
	return steps
}

// dropOldCopies must wait until every pod has its wanted manifest.
func (n Node) dropOldCopies() protocol.Step {
	args := []string{"find", copiesDir, "-type", "f"}
	for _, file := range n.podFiles() {
		args = append(args, "!", "-path", copyOf(file))
	}
	step := task("remove the files that no pod reads")
	step.Command = &abi.Command{Args: append(args, "-delete"), Unless: []string{"test", "!", "-d", copiesDir}}
	return protocol.Step{NodeTask: step}
}

// mountsPatch shows a static pod what its flags name, and is empty if that is nothing.
// It is a patch since kubeadm has no extraVolumes for etcd.
func (n Node) mountsPatch(component string) string {
	type container struct {
		Name   string               `json:"name"`
		Mounts []corev1.VolumeMount `json:"volumeMounts"`
	}
	var patch struct {
		Metadata struct {
			Annotations map[string]string `json:"annotations,omitempty"`
		} `json:"metadata,omitzero"`
		Spec struct {
			Containers []container     `json:"containers"`
			Volumes    []corev1.Volume `json:"volumes"`
		} `json:"spec,omitzero"`
	}
	var mounts []corev1.VolumeMount
	mount := func(from, to string, kind corev1.HostPathType) {
		name := fmt.Sprint("slipway-", len(mounts))
		mounts = append(mounts, corev1.VolumeMount{Name: name, MountPath: to, ReadOnly: kind == corev1.HostPathFile})
		patch.Spec.Containers = []container{{component, mounts}}
		patch.Spec.Volumes = append(patch.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: from, Type: &kind}}})
	}
	tuning := n.Tuning[component]
	// The server renames its log when it is full, which takes the folder.
	if log := tuning.Args[state.AuditLogFlag]; path.IsAbs(log) && !strings.HasPrefix(log, "/dev/") {
		mount(path.Dir(log), path.Dir(log), corev1.HostPathDirectoryOrCreate)
	}
	for _, file := range tuning.Files {
		mount(copyOf(file), file.Path, corev1.HostPathFile)
	}
	// kubeadm mounts the system's CAs into these two, which read them once.
	if cas := n.Settings.TrustedCAs; len(cas) > 0 && (component == state.APIServer || component == state.ControllerManager) {
		sum := sha256.Sum256([]byte(strings.Join(cas, "")))
		patch.Metadata.Annotations = map[string]string{"slipway/trusted-cas": fmt.Sprintf("%x", sum[:8])}
	} else if mounts == nil {
		return ""
	}
	return document(patch)
}

package assets

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/bundle"
)

// DefaultVersions returns the version that a new cluster gets of each program that is not part of Kubernetes.
func DefaultVersions() map[string]string {
	return map[string]string{"containerd": "2.3.4", "runc": "1.4.3", "cni-plugins": "1.9.1", "helm": "4.2.0"}
}

// KubernetesSource names the archive of a release's source as if it were a program, of no architecture.
const KubernetesSource = "the source of Kubernetes"

// Archs are the architectures that nodes may have.
func Archs() []string { return []string{"amd64", "arm64"} }

// HasArch reports whether arch is among [Archs].
func HasArch(arch string) bool { return slices.Contains(Archs(), arch) }

// IsArchive tells a program that comes as a tar from one that is a plain binary.
func IsArchive(name string) bool { return !partOfKubernetes(name) && name != "runc" }

// release is where a project publishes one program. The folder has no scheme, since a mirror uses it as a path.
type release struct {
	folder, file, checksums string
}

// versionPattern keeps a version from adding to, or leaving, the path of a URL.
var versionPattern = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

func partOfKubernetes(name string) bool {
	return name == "kubeadm" || name == "kubelet" || name == "kubectl"
}

// serves reports whether a bundle's version of a program will do for the one wanted.
func serves(name, have, want string) bool {
	if name == "etcdutl" { // it must write the files of that minor version of etcd
		return strings.HasPrefix(have, want[:strings.LastIndex(want, ".")+1])
	}
	return have == want || !partOfKubernetes(name)
}

func findRelease(name, version, arch string) (release, error) {
	if !versionPattern.MatchString(version) {
		return release{}, fmt.Errorf("%q is not a version of %s; give all three numbers, such as 1.2.3", version, name)
	}
	if name == KubernetesSource {
		return release{"dl.k8s.io/release/v" + version, "kubernetes-src.tar.gz", "kubernetes-src.tar.gz.sha256"}, nil
	}
	if name == "helm" {
		// Helm also runs on the operator's machine, for which arch may start with a system, as in "darwin-arm64".
		if !strings.Contains(arch, "-") {
			arch = "linux-" + arch
		}
		file := "helm-v" + version + "-" + arch + ".tar.gz"
		return release{"get.helm.sh", file, file + ".sha256sum"}, nil
	}
	if !HasArch(arch) {
		return release{}, fmt.Errorf("there is no %s for the architecture %q; use amd64 or arm64 machines", name, arch)
	}
	github := func(repo string) string { return "github.com/" + repo + "/releases/download/v" + version }
	switch {
	case partOfKubernetes(name):
		return release{"dl.k8s.io/release/v" + version + "/bin/linux/" + arch, name, name + ".sha256"}, nil
	case name == "containerd":
		file := "containerd-" + version + "-linux-" + arch + ".tar.gz"
		return release{github("containerd/containerd"), file, file + ".sha256sum"}, nil
	case name == "runc":
		return release{github("opencontainers/runc"), "runc." + arch, "runc.sha256sum"}, nil
	case name == "cni-plugins":
		file := "cni-plugins-linux-" + arch + "-v" + version + ".tgz"
		return release{github("containernetworking/plugins"), file, file + ".sha256"}, nil
	case name == "etcdutl":
		return release{github("etcd-io/etcd"), "etcd-v" + version + "-linux-" + arch + ".tar.gz", "SHA256SUMS"}, nil
	}
	return release{}, fmt.Errorf("unknown program %q; use kubeadm, kubelet, kubectl, containerd, runc, cni-plugins, etcdutl or helm", name)
}

// findChecksum returns the SHA-256 that a checksum file gives for file. The text is a bare digest, or has lines as
// sha256sum writes them. Other lines, such as those of a PGP envelope, are passed over: no signature is checked.
func findChecksum(text, file string) (string, bool) {
	if digest := strings.ToLower(strings.TrimSpace(text)); bundle.IsSHA256(digest) {
		return digest, true
	}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) != 2 {
			continue
		}
		digest, name := strings.ToLower(fields[0]), strings.TrimPrefix(fields[1], "*")
		if bundle.IsSHA256(digest) && (name == file || strings.HasSuffix(name, "/"+file)) {
			return digest, true
		}
	}
	return "", false
}

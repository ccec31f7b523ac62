package collect

import (
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/slipway/slipway/host/internal/assets"
)

// KubernetesRegistry is the one that [assets] image_registry stands in for.
const KubernetesRegistry = "registry.k8s.io"

// KubeadmImages returns the images that kubeadm runs for a version of Kubernetes, as paths below [KubernetesRegistry].
//
// They change between patch releases, so that very kubeadm is asked. It is published only for Linux, and
// elsewhere the answer comes from the source that it was built of.
func KubeadmImages(ctx context.Context, source *assets.Source, version string, pinned func(name, version, arch string) string) ([]string, error) {
	name, arch, ask := "kubeadm", runtime.GOARCH, askKubeadm
	if runtime.GOOS != "linux" || !assets.HasArch(arch) {
		name, arch, ask = assets.KubernetesSource, "", readKubeadm
	}
	asset, err := source.Program(ctx, name, version, arch, pinned(name, version, arch))
	if err != nil {
		return nil, err
	}
	file, err := source.File(ctx, asset)
	if err != nil {
		return nil, err
	}
	return ask(ctx, file, version)
}

func askKubeadm(ctx context.Context, kubeadm, version string) (images []string, err error) {
	output, err := run(ctx, nil, kubeadm, "config", "images", "list", "--kubernetes-version", "v"+version)
	if err != nil {
		return nil, fmt.Errorf("`kubeadm config images list` failed: %w; it runs from the cache, so XDG_CACHE_HOME must be on a disk that may hold programs", err)
	}
	for image := range strings.FieldsSeq(string(output)) {
		if below, ok := strings.CutPrefix(image, KubernetesRegistry+"/"); ok {
			images = append(images, below)
		}
	}
	if len(images) == 0 || len(images) != len(strings.Fields(string(output))) {
		return nil, fmt.Errorf("kubeadm %s lists %q, which are not images of %s; check that the mirror serves upstream's kubeadm", version, output, KubernetesRegistry)
	}
	return images, nil
}

const constantsFile = "cmd/kubeadm/app/constants/constants.go"

func readKubeadm(_ context.Context, archive, version string) ([]string, error) {
	dir, err := os.MkdirTemp("", "slipway-bundle-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	// Whether the archive has a folder at its top depends on how it was built.
	found, err := assets.Unpack(archive, dir, func(member string) bool { return strings.HasSuffix("/"+member, "/"+constantsFile) })
	if err != nil {
		return nil, err
	}
	tags := map[string]string{}
	if len(found) == 1 {
		tags = stringConstants(found[0])
	}
	images := []string{"kube-apiserver:v" + version, "kube-controller-manager:v" + version, "kube-scheduler:v" + version, "kube-proxy:v" + version}
	for _, image := range [][2]string{{"coredns/coredns", "CoreDNSVersion"}, {"pause", "PauseVersion"}, {"etcd", "DefaultEtcdVersion"}} {
		if tags[image[1]] == "" {
			return nil, fmt.Errorf("the source of Kubernetes %s has no %s in %s; make the bundle on Linux, where kubeadm itself can be asked", version, image[1], constantsFile)
		}
		images = append(images, image[0]+":"+tags[image[1]])
	}
	return images, nil
}

// stringConstants is empty for a file that is not Go.
func stringConstants(path string) map[string]string {
	constants := map[string]string{}
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
	if err != nil {
		return constants
	}
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok && literal.Kind == token.STRING {
				constants[spec.Names[0].Name], _ = strconv.Unquote(literal.Value) // the parser has checked it
			}
		}
	}
	return constants
}

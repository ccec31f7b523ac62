package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

var (
	nodePrograms  = []string{"kubeadm", "kubelet", "kubectl"}
	imagePrograms = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"}
)

// fetchKubernetes returns the programs of one version of Kubernetes.
func fetchKubernetes(ctx context.Context, c *cache, version string) (map[string]artifact, error) {
	programs := slices.Concat(nodePrograms, imagePrograms)
	return c.step("kubernetes-"+version, append([]string{runtime.GOARCH}, programs...), func(w workshop) error {
		return w.fromCondaForge(ctx, programs, "kubernetes-server=="+version, "kubernetes-node=="+version, "kubernetes-client=="+version)
	})
}

// fromCondaForge leaves programs of the given packages in w.out.
func (w workshop) fromCondaForge(ctx context.Context, programs []string, packages ...string) error {
	if _, err := exec.LookPath("micromamba"); err != nil {
		return errors.New("micromamba, which fetches Kubernetes and helm from conda-forge, is not on PATH; " +
			"it is one file, and https://mamba.readthedocs.io has it under Micromamba Installation")
	}
	prefix := filepath.Join(w.scratch, "prefix")
	create := []string{"micromamba", "create", "--yes", "--no-deps", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	if err := w.run(ctx, nil, append(create, packages...)...); err != nil {
		return err
	}
	for _, name := range programs {
		// A link would let a change to the bundle reach micromamba's own cache.
		if err := copyFile(filepath.Join(prefix, "bin", name), filepath.Join(w.out, name), 0o755); err != nil {
			return err
		}
	}
	return nil
}

// imageReferences asks kubeadm which images it wants, and returns them by short name, such as "etcd".
func imageReferences(ctx context.Context, kubeadm, version string) (map[string]string, error) {
	out, err := exec.CommandContext(ctx, kubeadm, "config", "images", "list", "--kubernetes-version", version).Output()
	if err != nil {
		return nil, fmt.Errorf("%s config images list: %w", kubeadm, err)
	}
	references := map[string]string{}
	for reference := range strings.FieldsSeq(string(out)) {
		name, _, _ := strings.Cut(path.Base(reference), ":")
		references[name] = reference
	}
	return references, nil
}

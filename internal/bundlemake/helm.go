package main

import (
	"context"
	"runtime"

	"github.com/slipway/slipway/internal/bundle"
)

// addHelm adds helm twice: for nodes, laid out as upstream's archive, and as bin/helm.
func (r *recipe) addHelm(ctx context.Context) (err error) {
	r.built["helm"], err = r.cache.step("helm", []string{runtime.GOARCH, helmVersion}, func(w workshop) error {
		return w.fromCondaForge(ctx, []string{"helm"}, "kubernetes-helm=="+helmVersion)
	})
	if err != nil {
		return err
	}
	r.add(bundle.File{Kind: bundle.Tool, Name: "helm", Version: helmVersion, Path: "bin/helm"}, r.built["helm"]["helm"])
	return r.addArchive(goProgram{name: "helm", version: helmVersion}, "helm", "linux-"+runtime.GOARCH)
}

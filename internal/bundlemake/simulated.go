package main

import (
	"context"
	"io"
	"path/filepath"
	"slices"

	"github.com/slipway/slipway/internal/bundle"
)

// cloudPackages are what a cloud's image has beyond the local one. Debootstrap cannot
// find the second by itself, since it is depended on under a virtual name.
var cloudPackages = []string{"cloud-init", "python3-cffi-backend", "systemd-resolved"}

// standInKubeVIP holds no election: the node "a" takes the address, and never gives it up.
const standInKubeVIP = `#!/bin/sh -e
grep -q client-key-data /etc/kubernetes/admin.conf
until nc kubernetes "$port" </dev/null; do sleep 1; done
[ "$vip_nodename" != a ] || ip address add "$address/$vip_subnet" dev "$vip_interface" || true
trap exit TERM
sleep 86400 & wait
`

// addSimulated turns the bundle into that of testscripts/e2e's simulated clouds:
// its machine image has cloud-init, and it has the stand-ins for Hetzner's CCM and kube-vip.
func (r *recipe) addSimulated(ctx context.Context) error {
	machine, err := makeMachineImage(ctx, r.cache, cloudPackages...)
	if err != nil {
		return err
	}
	r.parts[slices.IndexFunc(r.parts, func(p part) bool { return p.Kind == bundle.MachineImage })].from = machine

	// Go knows best whether the program is up to date, so this is no step of the cache.
	file := filepath.Join(r.cache.dir, "stand-in-ccm")
	err = r.cache.logged("the stand-in CCM", func(log io.Writer) error {
		module := workshop{scratch: "testscripts/standin", log: log}
		return module.run(ctx, []string{"CGO_ENABLED=0"}, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", file, ".")
	})
	if err != nil {
		return err
	}
	program, err := hashed(file)
	if err != nil {
		return err
	}
	err = r.addImage(ctx, "", image{
		name: "stand-in-kube-vip", version: "1", reference: "slipway.test/stand-in-kube-vip:1",
		extras: func(ctx context.Context, w workshop, root, debian tree) error {
			root["bin/manager"] = node{data: []byte(standInKubeVIP), mode: 0o755}
			return addBusybox(ctx, w, root, debian)
		},
	})
	if err != nil {
		return err
	}
	return r.addImage(ctx, "", image{
		name: "stand-in-ccm", version: "1", reference: "slipway.test/stand-in-ccm:1", program: program,
		env: []string{"HCLOUD_ENDPOINT=http://api.hetzner.test/v1"},
		extras: func(_ context.Context, _ workshop, root, _ tree) error {
			root["bin/hcloud-cloud-controller-manager"] = node{link: "/usr/local/bin/stand-in-ccm"}
			return nil
		},
	})
}

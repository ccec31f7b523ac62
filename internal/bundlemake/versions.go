package main

import _ "embed"

// release is a version of Kubernetes, which is taken from conda-forge.
type release struct {
	kubernetes string
	// etcd is of the minor version that kubeadm asks for, so that an upgrade moves etcd as it would upstream.
	etcd string
}

// releases are the bundle's. The kubectl of the first becomes bin/kubectl.
var releases = []release{{"1.34.3", "3.6.17"}, {"1.33.4", "3.5.21"}}

// helmVersion is taken from conda-forge too.
const helmVersion = "4.2.0"

const busyboxImage = "slipway.test/busybox:1"

//go:embed pause/main.go
var pauseSource string

var (
	containerd = goProgram{
		name: "containerd", version: "2.1.4",
		packages: under("github.com/containerd/containerd/v2/cmd", "containerd containerd-shim-runc-v2 ctr"),
		tags:     "no_btrfs,no_devmapper,no_zfs",
	}

	// Like upstream's release, this runc is static. The packaged ones are old, or need a libseccomp that nodes lack.
	runc = goProgram{
		name: "runc", version: "1.4.3",
		packages: []string{"github.com/opencontainers/runc"},
		tags:     "seccomp,netgo,osusergo,urfave_cli_no_docs", ldflags: "-linkmode=external -extldflags=-static", cgo: true,
	}

	cniPlugins = goProgram{
		name: "cni-plugins", version: "1.9.1",
		packages: under("github.com/containernetworking/plugins/plugins", "main/bridge main/loopback ipam/host-local meta/portmap"),
	}

	// This CoreDNS has just the plugins that kubeadm's Corefile names.
	coreDNS = goProgram{
		name: "coredns", version: "1.12.1",
		packages: append([]string{"github.com/coredns/coredns/coremain"},
			under("github.com/coredns/coredns/plugin", "errors health ready kubernetes metrics forward cache loop reload loadbalance")...),
	}.withMain("func main() { coremain.Run() }")

	pause = goProgram{name: "pause", version: "1", main: pauseSource}
)

func etcd(version string) goProgram {
	return goProgram{name: "etcd", version: version, packages: []string{"go.etcd.io/etcd/server/v3/etcdmain"}}.
		withMain("import \"os\"\n\nfunc main() { etcdmain.Main(os.Args) }")
}

func etcdutl(version string) goProgram {
	return goProgram{name: "etcdutl", version: version, packages: []string{"go.etcd.io/etcd/etcdutl/v3"}}
}

// Package localcloud is a cloud on one Linux host: networks, machines and load
// balancers made of namespaces, behind the HTTP API of package localapi.
//
// A resource is a folder with a record in it. While it runs, it is also one
// helper process, in cgroups of its own and in its network's namespace, the
// hub. A network's helper is the gateway, a load balancer's is the proxy, and a
// machine's is the parent of its PID 1. The hub lasts as long as any of them.
//
// Helpers are the running program, executed again and taken over by this
// package's init function.
package localcloud

import (
	"cmp"
	"context"
	"net/http"
	"os"

	"github.com/slipway/slipway/internal/localapi"
)

// Options say where a cloud keeps its things. The zero value is usable.
type Options struct {
	// Dir holds records and disks. The default is $SLIPWAY_LOCAL_DIR, or else
	// /var/lib/slipway-local.
	Dir string
	// Image gives the machines' root file system as a tar. It is called only
	// when a machine needs it, and the file is checked as it is unpacked. If it
	// is nil, the image is built once, with debootstrap.
	Image func(ctx context.Context) (tarPath, sha256 string, err error)
	// ImageCache holds unpacked images, by hash, and may be shared between
	// clouds. The default is /var/cache/slipway-local.
	ImageCache string
	// Shared is a folder that the machines made from now on can read, as /mnt/assets.
	Shared string
	// Progress is told of slow work, from any goroutine.
	Progress func(message string)
}

// New returns the cloud's API. It does nothing until it gets a request, and a
// host that cannot run the cloud is reported in the answers.
func New(options Options) http.Handler {
	options.Dir = cmp.Or(options.Dir, os.Getenv("SLIPWAY_LOCAL_DIR"), "/var/lib/slipway-local")
	options.ImageCache = cmp.Or(options.ImageCache, "/var/cache/slipway-local")
	if options.Progress == nil {
		options.Progress = func(string) {}
	}
	return localapi.Handler(newBackend(options))
}

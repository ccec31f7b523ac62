// Package chart turns a reference to a Helm chart into an archive on this machine, known by its SHA-256.
//
// It reads folders, archives, repositories and registries as helm does, without linking helm, whose module would
// decide the versions of the Kubernetes libraries.
package chart

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/oci"
)

// Ref says where a chart is: at Path, at OCI, or in Repo under Name.
type Ref struct {
	// Path is absolute, and names a folder or a .tgz. A tenant's is a key of its Secret.
	Path string
	// OCI is oci://host/repository, and may end in :tag, @digest or both.
	OCI string
	// Repo is the URL of a repository, which may hold a login.
	Repo, Name string
	// Version is exact, a range, or empty for the newest that is no pre-release.
	Version string
	// Username and Password are the login to Repo. Without them, that of the Fetcher's Registries for its host is used.
	Username, Password string
	// Upstream says that Repo is not of the user's choosing, so that [assets] mirror stands in for it.
	Upstream bool
}

// String says where the chart is, without its version or any login. A bundle knows a chart by it.
func (r Ref) String() string {
	if r.Repo == "" {
		return r.Path + r.OCI
	}
	return strings.TrimRight(public(r.Repo), "/") + "/" + r.Name
}

// public drops the parts of a URL that may hold credentials.
func public(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "a malformed URL"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// Archive is a packed chart on this machine. Name and Version are those of its Chart.yaml.
type Archive struct {
	Path, SHA256, Name, Version string
	// RemoteSchema says that helm may need the network to check values against the chart's schema.
	RemoteSchema bool
}

// Asset names the archive to [assets.Source.File], so that it can be sent to a node. It has no URL.
func (a Archive) Asset() assets.Asset {
	return assets.Asset{Name: "the chart " + a.Name, Version: a.Version, SHA256: a.SHA256}
}

// Pin returns what makes a later fetch give the same archive.
func (a Archive) Pin() Pin { return Pin{a.Version, a.SHA256} }

// Pin is what an earlier fetch of a [Ref] gave, and zero at first.
type Pin struct{ Version, SHA256 string }

// Fetcher gets charts. It is safe for concurrent use.
type Fetcher struct {
	// Assets gives the cache that archives are kept in, the mirror and the bundle.
	Assets *assets.Source
	// Registries, if set, gives logins, mirrors and certificate authorities.
	Registries *oci.Client

	plain   oci.Client
	indexes sync.Map // of *indexOnce, by URL
}

// Fetch returns the chart's archive.
//
// A chart at a Path is read afresh, whatever the pin. Any other is the pinned one, unless Version rules that out. It
// comes from the bundle if there is one, else from the cache, and only then from the network.
func (f *Fetcher) Fetch(ctx context.Context, ref Ref, pin Pin) (Archive, error) {
	archive, err := f.fetch(ctx, ref, pin)
	if err != nil {
		return Archive{}, fmt.Errorf("the chart %s: %w", ref, err)
	}
	f.Assets.Offer(archive.SHA256, archive.Path)
	return archive, nil
}

func (f *Fetcher) fetch(ctx context.Context, ref Ref, pin Pin) (Archive, error) {
	if err := CheckVersion(ref.Version); err != nil {
		return Archive{}, err
	}
	if ref.Path != "" {
		read := readLocal
		if world := f.client().Outside(); !world.IsComputer() {
			read = world.ReadFile
		}
		data, err := read(ref.Path)
		if err != nil {
			return Archive{}, err
		}
		return f.keep(data, ref.Version)
	}
	want := ref.Version
	if pin.SHA256 != "" && allows(want, pin.Version) {
		want = pin.Version
	} else {
		pin = Pin{}
	}
	if f.Assets.Bundled() {
		return f.bundled(ctx, ref, want, pin)
	}
	if pin.SHA256 != "" {
		if path, err := f.Assets.File(ctx, assets.Asset{SHA256: pin.SHA256}); err == nil {
			return open(path)
		}
	}
	download := f.fromRepository
	if ref.OCI != "" {
		download = f.fromRegistry
	}
	data, err := download(ctx, ref, want)
	if err == nil {
		err = pin.check(hash(data))
	}
	if err != nil {
		return Archive{}, err
	}
	return f.keep(data, ref.Version)
}

func (p Pin) check(got string) error {
	if p.SHA256 == "" || got == p.SHA256 {
		return nil
	}
	return fmt.Errorf("it has changed since the cluster got version %s: its SHA-256 is %s, and was %s; "+
		"find out why, and then put the old one back or ask for another version", p.Version, got, p.SHA256)
}

func (f *Fetcher) bundled(ctx context.Context, ref Ref, want string, pin Pin) (Archive, error) {
	held := f.Assets.Charts(ref.String())
	if len(held) == 0 {
		return Archive{}, fmt.Errorf("it is not in the bundle; %s", assets.MendMissing)
	}
	var versions []string
	for _, a := range held {
		versions = append(versions, a.Version)
	}
	if want == "" && namesOne(ref.OCI) {
		want = ">=0.0.0-0" // a tag or a digest may name a pre-release
	}
	i := choose(versions, want)
	if i < 0 && pin.SHA256 != "" && ref.Version != want {
		return Archive{}, fmt.Errorf("the cluster is pinned to version %s, and the bundle has only %s; set version to one that it has, "+
			"or run `slipway bundle` again with the cluster's state beside the file", want, some(versions))
	} else if i < 0 {
		return Archive{}, fmt.Errorf("the bundle has no %s, only %s; set version to one that it has, or %s", describe(want), some(versions), assets.MendMissing)
	}
	if err := pin.check(held[i].SHA256); err != nil {
		return Archive{}, err
	}
	path, err := f.Assets.File(ctx, held[i])
	if err != nil {
		return Archive{}, err
	}
	return open(path)
}

// keep checks a packed chart, and puts it in the cache, where nobody edits it between a plan and its apply.
func (f *Fetcher) keep(data []byte, want string) (Archive, error) {
	archive, err := inspect(data)
	if err != nil {
		return Archive{}, err
	}
	if !allows(want, archive.Version) {
		return Archive{}, fmt.Errorf("its Chart.yaml has version %s, and %s was asked for; make the two agree", archive.Version, want)
	}
	cache, err := f.Assets.Cache()
	if err == nil {
		archive.Path, err = cache.Put(archive.Asset(), bytes.NewReader(data))
	}
	return archive, err
}

func open(path string) (Archive, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Archive{}, err
	}
	archive, err := inspect(data)
	archive.Path = path
	return archive, err
}

func (f *Fetcher) client() *oci.Client {
	if f.Registries != nil {
		return f.Registries
	}
	return &f.plain
}

func hash(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

package assets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/slipway/slipway/internal/bundle"
)

// Options says where assets come from. With neither Bundle nor Mirror, they come from upstream.
type Options struct {
	// Bundle is a bundle's folder. With one, nothing is downloaded and Mirror has no effect.
	Bundle string
	// Mirror is a URL under which MIRROR/<upstream host>/<upstream path> is served.
	Mirror string
	// CacheDir is the folder of the [Store] for downloads; by default slipway/assets in the user's cache folder.
	CacheDir string
	// CAs are PEM certificates to trust beside the machine's own.
	CAs []string
	// Guard, if set, adjusts the transport of the downloads.
	Guard func(*http.Transport)
}

// Source finds assets. It is safe for concurrent use.
type Source struct {
	base     string // what goes before an upstream host and path
	cacheDir string
	bundle   string // absolute; empty without one
	listed   []bundle.File
	client   *http.Client

	checksums, files once
	offered          sync.Map // the paths that [Source.Offer] was given, by hash
}

// Open checks the options and reads the bundle's manifest. It uses no network and writes nothing.
func Open(o Options) (*Source, error) {
	s := &Source{base: "https://", cacheDir: o.CacheDir}
	if len(o.CAs) > 0 || o.Guard != nil {
		s.client = NewClient(o.CAs)
	}
	if o.Guard != nil {
		o.Guard(s.client.Transport.(*http.Transport))
	}
	if o.Mirror != "" {
		// A URL that does not parse cannot be redacted either, so the message leaves it out.
		u, err := url.Parse(o.Mirror)
		if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" ||
			strings.ContainsAny(o.Mirror, "?#") || strings.Contains(u.EscapedPath(), "@") {
			return nil, errors.New("the asset mirror is not an http or https URL without a query; " +
				"write it as https://[user:password@]host[/path], with special characters percent-encoded")
		}
		s.base = strings.TrimRight(u.String(), "/") + "/"
	}
	if o.Bundle != "" {
		manifest, err := bundle.Read(o.Bundle)
		if err != nil {
			return nil, err
		}
		s.listed = manifest.Files
		if s.bundle, err = filepath.Abs(o.Bundle); err != nil {
			return nil, fmt.Errorf("locate the bundle: %w", err)
		}
	}
	return s, nil
}

// Program returns kubeadm, kubelet, kubectl or runc, each a plain binary, or containerd, cni-plugins, etcdutl or
// helm, each a tar. Helm's holds the binary as linux-ARCH/helm.
//
// Without a bundle, the hash is pinnedSHA256 or, if that is empty, what the checksum file beside the program says.
// A bundle has its own hashes, so the pin is ignored, as is the version of all but Kubernetes's own programs.
func (s *Source) Program(ctx context.Context, name, version, arch, pinnedSHA256 string) (Asset, error) {
	a := Asset{Name: name, Version: strings.TrimPrefix(version, "v"), Arch: arch, SHA256: pinnedSHA256}
	if s.Bundled() {
		return s.bundledProgram(a)
	}
	r, err := findRelease(name, a.Version, arch)
	if err != nil {
		return Asset{}, err
	}
	folder := s.base + r.folder + "/"
	a.URLs = []string{folder + r.file}
	if a.SHA256 == "" {
		a.SHA256, err = s.checksums.do(ctx, a.URLs[0], func() (string, error) {
			return s.readChecksum(ctx, a, folder+r.checksums, r.file)
		})
	} else {
		err = a.checkHash()
	}
	if err != nil {
		return Asset{}, err
	}
	return a, nil
}

// File returns the path of a local file that has the asset's hash: the one in the bundle, or else the one in the
// cache, which it downloads if need be. Each file is verified once in the life of the Source.
func (s *Source) File(ctx context.Context, a Asset) (string, error) {
	if path, ok := s.offered.Load(a.SHA256); ok {
		return path.(string), nil
	}
	if s.Bundled() {
		return s.bundledFile(ctx, a)
	}
	return s.files.do(ctx, a.SHA256, func() (string, error) {
		cache, err := s.Cache()
		if err != nil {
			return "", err
		}
		return cache.Fetch(ctx, a)
	})
}

// Cache returns the store that downloads are kept in.
func (s *Source) Cache() (Store, error) {
	if s.cacheDir != "" {
		return Store{Dir: s.cacheDir, client: s.client}, nil
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return Store{}, fmt.Errorf("there is no folder to keep downloads in: %w; set XDG_CACHE_HOME", err)
	}
	return Store{Dir: filepath.Join(dir, "slipway", "assets"), client: s.client}, nil
}

// Scratch makes a folder for the caller to remove. It is in the cache, since the system's temporary
// folder may be small, or may forbid programs. After a kill, a later writer to the cache removes it.
func (s *Source) Scratch() (dir string, remove func(), err error) {
	cache, err := s.Cache()
	if err != nil {
		return "", nil, err
	}
	lock, err := cache.beginWrite()
	if err != nil {
		return "", nil, err
	}
	if dir, err = os.MkdirTemp(cache.Dir, partialPrefix); err != nil {
		return "", nil, errors.Join(err, lock.Close())
	}
	return dir, func() { _, _ = os.RemoveAll(dir), lock.Close() }, nil
}

// Offer has [Source.File] answer with a file that the caller has verified, with or without a bundle.
func (s *Source) Offer(sha256, path string) { s.offered.Store(sha256, path) }

// Mirrored returns where to get the file that upstream has at an https URL. The result may hold credentials.
func (s *Source) Mirrored(upstream string) string {
	// An index that was made for the mirror may name the mirror itself.
	if rest, ok := strings.CutPrefix(upstream, "https://"); ok && !strings.HasPrefix(upstream, s.base) {
		return s.base + rest
	}
	return upstream
}

func (s *Source) readChecksum(ctx context.Context, a Asset, from, file string) (string, error) {
	var text []byte
	err := download(ctx, s.client, from, func(body io.Reader) (err error) {
		text, err = io.ReadAll(io.LimitReader(body, 1<<20))
		return err
	})
	if err != nil {
		return "", fmt.Errorf("read the checksum of %s: %w", a, err)
	}
	digest, ok := findChecksum(string(text), file)
	if !ok {
		return "", fmt.Errorf("read the checksum of %s: %s has no SHA-256 for %s; "+
			"check that a mirror or proxy serves upstream's file unchanged", a, redact(from), file)
	}
	return digest, nil
}

package gobuild

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

type result struct {
	content []byte
	// sources are the folders that a test's outcome depends on.
	sources []string
}

var results sync.Map // Target → func() (result, error)

// Build builds the target from [Root], once in a process. Callers share the
// bytes, and must not modify them.
//
// go test reuses a passed result unless a file that the test itself opened has
// changed, so in a test Build lists the target's source folders. That counts
// only inside a test function: not in TestMain, and not in a child process.
func (t Target) Build() ([]byte, error) {
	once, _ := results.LoadOrStore(t, sync.OnceValues(t.build))
	built, err := once.(func() (result, error))()
	if err != nil {
		return nil, err
	}
	for _, dir := range built.sources {
		if _, err := os.ReadDir(dir); err != nil {
			return nil, err
		}
	}
	return built.content, nil
}

func (t Target) build() (built result, err error) {
	root, err := Root()
	if err != nil {
		return built, err
	}
	if built.content, err = t.buildCached(root, version() != ""); err == nil && testing.Testing() {
		built.sources, err = t.sourceDirs(root)
	}
	return built, err
}

// buildCached keeps the result in the user's cache, where it can. If the source
// is immutable, a finished result is used without asking Go.
func (t Target) buildCached(root string, immutable bool) ([]byte, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return t.buildOnce(root)
	}
	sum := sha256.Sum256([]byte(root))
	dir := filepath.Join(cache, "slipway", "builtin", fmt.Sprintf("%x", sum[:8]))
	out := filepath.Join(dir, t.File)
	lock := flock.New(out + ".lock")
	if os.MkdirAll(dir, 0o700) != nil || lock.Lock() != nil {
		return t.buildOnce(root)
	}
	defer func() { _ = lock.Unlock() }()

	// The checksum tells a finished result from one that was cut short.
	content, err := os.ReadFile(out)
	recorded, _ := os.ReadFile(out + ".sha256")
	if err != nil || string(recorded) != checksum(content) {
		if err := os.RemoveAll(out); err != nil {
			return nil, err
		}
	} else if immutable {
		return content, nil
	}
	if immutable {
		fmt.Fprintf(os.Stderr, "Building %s with Go. This is done once, and may take a minute.\n", strings.TrimPrefix(t.Package, "./"))
	}
	if content, err = t.BuildIn(root, dir); err != nil {
		return nil, err
	}
	_ = os.WriteFile(out+".sha256", []byte(checksum(content)), 0o600) // without it the next run links again
	return content, nil
}

func (t Target) buildOnce(root string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "slipway-build-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	return t.BuildIn(root, dir)
}

func checksum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

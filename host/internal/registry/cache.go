package registry

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"github.com/slipway/slipway/host/internal/atomicfile"
)

// maxModule is the sandbox's limit, which a download is held to before it is read.
const maxModule = 64 << 20

// ReadFile reads a local module.
func ReadFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	wasm, err := io.ReadAll(io.LimitReader(file, maxModule+1))
	if len(wasm) > maxModule {
		return nil, fmt.Errorf("%s is over the limit of 64 MiB", path)
	}
	return wasm, err
}

// Cache is a folder of modules, named by digest. Each is hashed when it is read, and the empty one keeps nothing.
type Cache string

func (c Cache) path(module digest.Digest) string {
	return filepath.Join(string(c), module.Encoded()+".wasm")
}

// Get returns nil unless it has a module, undamaged.
func (c Cache) Get(module digest.Digest) []byte {
	if c == "" || !isSHA256(module) {
		return nil
	}
	if wasm, err := ReadFile(c.path(module)); err == nil && digest.FromBytes(wasm) == module {
		return wasm
	}
	return nil
}

// Verified reports whether a pin has no signer, or was [Cache.Put] here just as it is. A lock can name
// any signer beside any digest, and the module may have been cached with no key at hand.
func (c Cache) Verified(pin Pin) bool {
	if pin.Signer == "" {
		return true
	}
	_, err := os.Stat(c.receipt(pin))
	return c != "" && err == nil
}

// receipt is an empty file.
func (c Cache) receipt(pin Pin) string {
	return filepath.Join(string(c), digest.FromString(identify(pin)).Encoded()+".signed")
}

// Put keeps a module, and the pin that [Fetcher.Fetch] gave with it.
func (c Cache) Put(wasm []byte, pin Pin) error {
	if c == "" {
		return errors.New("there is no cache folder")
	}
	if err := os.MkdirAll(string(c), 0o700); err != nil {
		return err
	}
	if err := atomicfile.Write(c.path(digest.FromBytes(wasm)), wasm, 0o600); err != nil || pin.Signer == "" {
		return err
	}
	return os.WriteFile(c.receipt(pin), nil, 0o600)
}

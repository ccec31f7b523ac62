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

var errTooLarge = errors.New("the module is over the limit of 64 MiB")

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
		return nil, errTooLarge
	}
	return wasm, err
}

// Cache is a folder of modules, named by digest. It is never trusted, and the empty one keeps nothing.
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

// Put keeps a module.
func (c Cache) Put(wasm []byte) error {
	if c == "" {
		return errors.New("there is no cache folder")
	}
	if err := os.MkdirAll(string(c), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(c.path(digest.FromBytes(wasm)), wasm, 0o600)
}

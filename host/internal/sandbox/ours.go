package sandbox

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/slipway/slipway/host/internal/atomicfile"
)

// CompileOurs is [Compile] for a module that was built with this program, so that it is enough to [meter] it.
// The metered module is cached under the stamp, which no other module may have, and read is called only on a miss.
// An empty stamp does without that.
func CompileOurs(ctx context.Context, name string, stamp []byte, read func() ([]byte, error), options Options) (*Module, error) {
	m := newModule(name, options)
	path := meteredPath(options.CacheDir, stamp)
	if wasm := readMetered(path); wasm != nil {
		m.metered = true
		return m.load(ctx, wasm)
	}
	wasm, err := read()
	if err != nil {
		return nil, err
	}
	if metered, ok := meter(wasm); ok {
		wasm, m.metered = metered, true
		if path != "" { // if it cannot be saved, the next load meters again
			_ = atomicfile.Write(path, binary.BigEndian.AppendUint32(wasm, crc32.ChecksumIEEE(wasm)), 0o600)
		}
	}
	return m.load(ctx, wasm)
}

// meteredPath is empty if there is no cache that can be trusted.
func meteredPath(dir string, stamp []byte) string {
	folder := filepath.Join(dir, fmt.Sprintf("%smetered%d-%x", cachePrefix, meterVersion, stamp))
	if dir == "" || len(stamp) == 0 || !prepare(dir, folder) {
		return ""
	}
	return filepath.Join(folder, "module")
}

// readMetered is nil unless the file ends in the checksum of the rest.
func readMetered(path string) []byte {
	content, err := os.ReadFile(path)
	end := len(content) - crc32.Size
	if err != nil || end <= 0 || binary.BigEndian.Uint32(content[end:]) != crc32.ChecksumIEEE(content[:end]) {
		return nil
	}
	return content[:end]
}

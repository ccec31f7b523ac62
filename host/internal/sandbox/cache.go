package sandbox

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
)

const (
	cachePrefix = "compiled-"
	cacheLife   = 30 * 24 * time.Hour
)

// withCache runs compile with the best cache that works. wazero fails for good
// on a damaged entry, and does not say that the cache was at fault, so a failure
// is tried again with the entry removed, and then with no folder at all.
//
// Processes need no lock: wazero renames entries into place, and one that loses
// its folder to another merely takes the next attempt.
func withCache(dir string, wasm []byte, compile func(wazero.CompilationCache) error) error {
	// The folder only keeps modules apart. Inside it wazero goes by SHA-256.
	folder := filepath.Join(dir, fmt.Sprintf("%s%08x-%d", cachePrefix, crc32.ChecksumIEEE(wasm), len(wasm)))
	if _, err := os.Stat(folder); dir != "" && err != nil {
		// Compiling leaves over 100 MiB of garbage, and the instances' memory would come on top of it.
		defer debug.FreeOSMemory()
	}
	for range 2 {
		if dir == "" || !prepare(dir, folder) {
			break
		}
		cache, err := wazero.NewCompilationCacheWithDir(folder)
		if err == nil {
			err = compile(cache)
		}
		if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		_ = os.RemoveAll(folder) // if it stays, the last attempt does without it
	}
	return compile(wazero.NewCompilationCache())
}

// prepare makes a module's folder, and reports whether native code from it can
// be trusted.
func prepare(dir, folder string) bool {
	if os.MkdirAll(dir, 0o700) != nil {
		return false
	}
	if info, err := os.Stat(dir); err != nil || !guarded(info) {
		return false
	}
	if os.Mkdir(folder, 0o700) == nil {
		prune(dir)
	}
	if info, err := os.Lstat(folder); err != nil || !info.IsDir() || !guarded(info) {
		return false
	}
	_ = os.Chtimes(folder, time.Time{}, time.Now()) // at worst it is pruned early
	return true
}

// prune removes, as far as it can, the code of modules that are no longer used.
func prune(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasPrefix(entry.Name(), cachePrefix) && time.Since(info.ModTime()) > cacheLife {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

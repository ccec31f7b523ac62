//go:build unix

package sandbox

import (
	"io/fs"
	"os"
	"syscall"
)

func mapMemory(size int) ([]byte, error) {
	return syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
}

func unmapMemory(mapping []byte) error { return syscall.Munmap(mapping) }

// guarded reports whether a folder is ours, and closed to writing by others.
func guarded(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid() && info.Mode().Perm()&0o022 == 0
}

//go:build unix

package atomicfile

import (
	"os"
	"syscall"
)

// keepOwner keeps a run under sudo from taking a file away from its user.
func keepOwner(path string, successor *os.File) {
	if info, err := os.Stat(path); err == nil {
		if old, ok := info.Sys().(*syscall.Stat_t); ok {
			_ = successor.Chown(int(old.Uid), int(old.Gid))
		}
	}
}

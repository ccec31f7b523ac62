//go:build unix

package steps

import (
	"io/fs"
	"syscall"
)

func ownerOf(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// resetUmask drops the login's, which sudo hands on. A strict one would shut others out of every new folder.
func resetUmask() { syscall.Umask(0o022) }

//go:build !unix

package steps

import "io/fs"

// ownerOf is there so that the CLI, which imports this package, builds on every system.
func ownerOf(fs.FileInfo) (uid, gid int) { return -1, -1 }

func resetUmask() {}

// Package reset is the agent's part in giving a server back: it removes the pods, the
// units, the files and the network state of a node.
package reset

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// disk is a file system from which to delete. Its root is "/", except in tests.
type disk struct {
	root, mountInfo string
	unmount         func(path string) error
}

// clear deletes all that the patterns match. A folder that is a disk of its own, or a
// link to another, is emptied and stays.
func (d disk) clear(patterns []string) (failures error) {
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(d.root, pattern))
		for _, path := range paths {
			err = errors.Join(err, d.remove(path))
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

func (d disk) remove(path string) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		// The file that names a network namespace is a mount.
		if os.Remove(path) == nil {
			return nil
		}
		_ = d.unmount(path)
		return os.RemoveAll(path)
	}
	folder, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	// What is mounted below it is a pod's volume, whose data must not go with it.
	inner, _, err := d.mounts(folder)
	for _, mount := range slices.Backward(inner) {
		_ = d.unmount(mount) // it may have gone with another, and what is left is counted next
	}
	inner, isDisk, err2 := d.mounts(folder)
	if err := errors.Join(err, err2); err != nil {
		return err
	} else if len(inner) > 0 {
		return fmt.Errorf("%s cannot be unmounted, so %s is left as it is; unmount it, or reboot the server", inner[0], path)
	}
	if link, err := os.Lstat(path); err == nil && link.IsDir() && !isDisk {
		return os.RemoveAll(path)
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.Name() != "lost+found" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(folder, entry.Name())))
		}
	}
	return err
}

var unescapeMount = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// mounts lists those below a folder, the oldest first, and reports whether it is one itself.
func (d disk) mounts(folder string) (inner []string, itself bool, err error) {
	table, err := os.ReadFile(d.mountInfo)
	for line := range strings.Lines(string(table)) {
		fields := strings.Split(line, " ")
		if len(fields) < 5 {
			continue
		}
		if target := unescapeMount.Replace(fields[4]); target == folder {
			itself = true
		} else if strings.HasPrefix(target, folder+"/") {
			inner = append(inner, target)
		}
	}
	return inner, itself, err
}

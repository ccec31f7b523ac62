package capability

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/slipway/slipway/abi"
)

const (
	maxFolderBytes   = 16 << 20
	maxFolderEntries = 1000
	// scratchName is the file being written. It is always the same, so that a
	// crash leaves at most one behind.
	scratchName = ".slipway-scratch"
)

// ownFolder is the plugin's own. Its methods take paths that pass plainPath.
type ownFolder interface {
	read(ctx context.Context, name string) ([]byte, error)
	list(ctx context.Context, name string) ([]abi.FSEntry, error)
	write(name string, content []byte) error
	remove(name string) error
}

func newFolder(config Config) ownFolder {
	if config.Kept != nil {
		return keptFolder{config.Kept}
	}
	return &folder{dir: config.Dir}
}

// folder is an ownFolder on this machine.
type folder struct {
	dir string
	mu  sync.Mutex
}

// enter runs use on the folder, once no part of name has proved to be a link.
// A plugin cannot make one, so none has a reason to be there. [os.Root] holds
// even if one appears after the check.
func (f *folder) enter(name string, use func(*os.Root) error) error {
	if f.dir == "" {
		return fs.ErrNotExist
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	walked := ""
	for part := range strings.SplitSeq(name, "/") {
		walked = path.Join(walked, part)
		info, err := root.Lstat(walked)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return use(root)
		case err != nil:
			return err
		case info.Mode()&fs.ModeSymlink != 0:
			return breach("%q is a symbolic link, which could lead out of the plugin's folder", walked)
		case !info.IsDir() && !info.Mode().IsRegular():
			return breach("%q is neither a file nor a folder", walked)
		}
	}
	return use(root)
}

func (f *folder) read(_ context.Context, name string) (data []byte, err error) {
	err = f.enter(name, func(root *os.Root) error {
		file, err := root.Open(name)
		if err == nil {
			data, err = readAndClose(file)
		}
		return err
	})
	return data, err
}

func (f *folder) list(_ context.Context, name string) (entries []abi.FSEntry, err error) {
	err = f.enter(name, func(root *os.Root) error {
		found, err := fs.ReadDir(root.FS(), name)
		for _, entry := range found {
			if path.Join(name, entry.Name()) != scratchName {
				entries = append(entries, abi.FSEntry{Name: entry.Name(), Dir: entry.IsDir()})
			}
		}
		return err
	})
	return entries, err
}

func (f *folder) remove(name string) error {
	return f.enter(name, func(root *os.Root) error { return root.Remove(name) })
}

func (f *folder) write(name string, content []byte) error {
	if f.dir == "" {
		return errors.New("the plugin has no folder, since the cluster has no state")
	}
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	return f.enter(name, func(root *os.Root) error {
		if err := checkRoom(root, name, int64(len(content))); err != nil {
			return err
		}
		if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
			return err
		}
		if err := root.RemoveAll(scratchName); err != nil {
			return err
		}
		file, err := root.OpenFile(scratchName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = file.Write(content)
		if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
			err = root.Rename(scratchName, name)
		}
		if err != nil {
			_ = root.Remove(scratchName)
		}
		return err
	})
}

// checkRoom measures the folder as it would be after the write.
func checkRoom(root *os.Root, name string, size int64) error {
	entries := strings.Count(name, "/") + 1
	err := fs.WalkDir(root.FS(), ".", func(other string, entry fs.DirEntry, err error) error {
		if err != nil || other == "." || other == scratchName || strings.HasPrefix(name+"/", other+"/") {
			return err
		}
		entries++
		info, err := entry.Info()
		if err == nil && !entry.IsDir() {
			size += info.Size()
		}
		return err
	})
	if err != nil {
		return err
	}
	return checkLimits(size, entries)
}

func checkLimits(size int64, entries int) error {
	if size > maxFolderBytes || entries > maxFolderEntries {
		return breach("the plugin's folder would be over its limit of %d MiB and %d entries", maxFolderBytes>>20, maxFolderEntries)
	}
	return nil
}

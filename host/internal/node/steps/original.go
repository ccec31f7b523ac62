package steps

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/slipway/slipway/host/internal/atomicfile"
)

// original is a file, or a symbolic link, as it was found. Nil is that there was none.
type original struct {
	Link    string      `json:"link,omitempty"`
	Content []byte      `json:"content,omitempty"`
	Mode    fs.FileMode `json:"mode"`
	UID     int         `json:"uid"`
	GID     int         `json:"gid"`
}

func (r *runner) readOriginal(path string) (*original, error) {
	info, err := os.Lstat(r.path(path))
	if isAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	found := &original{Mode: info.Mode()}
	found.UID, found.GID = ownerOf(info)
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		found.Link, err = os.Readlink(r.path(path))
	case info.Mode().IsRegular():
		found.Content, err = os.ReadFile(r.path(path))
	default:
		err = fmt.Errorf("%s is a folder, or something else that is no file; choose another path", path)
	}
	return found, err
}

// isAbsent also holds for a path that leads through a file.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (r *runner) putBack(path string, file *original) error {
	target := r.path(path)
	if file == nil || file.Link != "" {
		if err := os.Remove(target); err != nil && !isAbsent(err) {
			return err
		}
	}
	if file == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	if file.Link != "" {
		return os.Symlink(file.Link, target)
	}
	if err := atomicfile.Write(target, file.Content, file.Mode); err != nil {
		return err
	}
	// A change of owner clears the set-user-ID bit.
	return errors.Join(os.Chown(target, file.UID, file.GID), os.Chmod(target, file.Mode))
}

package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Stream makes a private file of what write produces, and returns its size. It
// first removes what killed calls left in the folder, so none may be at work there.
func Stream(path string, write func(io.Writer) error) (size int64, err error) {
	scratch := filepath.Join(filepath.Dir(path), "stream")
	Sweep(scratch)
	file, err := os.CreateTemp(filepath.Dir(path), scratchPrefix(scratch))
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if err = write(file); err == nil {
		size, err = file.Seek(0, io.SeekCurrent)
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return 0, err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return 0, err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // not every system can
		_ = dir.Close()
	}
	return size, nil
}

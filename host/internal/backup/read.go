package backup

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/storage"
)

// File is a backup that is open.
type File struct {
	Manifest Manifest

	file  io.ReadCloser
	path  string
	keys  state.Keyring
	state []byte
	rest  *bufio.Reader
}

// Open reads the start of a backup. Only [File.Snapshot] tells whether the rest
// is whole. The caller must call [File.Close].
func Open(ctx context.Context, shelf storage.Shelf, fileName string, keys state.Keyring) (*File, error) {
	path := shelf.Path(fileName)
	file, err := shelf.Open(ctx, fileName)
	if err != nil {
		return nil, fmt.Errorf("reading the backup %s: %w", path, err)
	}
	f := &File{file: file, path: path, keys: keys}
	if err := f.readStart(); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) readStart() error {
	plain, err := f.keys.Decrypt(f.file)
	if _, badKey := errors.AsType[state.KeyError](err); badKey {
		return fmt.Errorf("cannot open the backup %s: %w", f.path, err)
	} else if err != nil {
		return f.damaged(err)
	}
	f.rest = bufio.NewReader(plain)
	first, err := f.rest.ReadSlice('\n')
	if err != nil {
		return f.damaged(err)
	}
	number, isBackup := strings.CutPrefix(strings.TrimSpace(string(first)), magic)
	version, err := strconv.Atoi(number)
	if !isBackup || err != nil || version < 1 {
		return f.damaged(errors.New("it does not start as one"))
	}
	if version > format {
		return fmt.Errorf("the backup %s has format %d, and this Slipway reads only up to %d; use the newer Slipway that wrote it", f.path, version, format)
	}
	manifest, err := f.rest.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(manifest, &f.Manifest)
	}
	if err == nil {
		f.state, err = f.rest.ReadBytes('\n')
	}
	if err != nil {
		return f.damaged(err)
	}
	return nil
}

// State returns the cluster's state as it was, unsealed.
func (f *File) State() (*state.State, error) {
	s, err := state.Parse(f.state, "the state in the backup "+f.path)
	if err != nil {
		return nil, err
	}
	return s, s.Unseal(f.keys)
}

// Snapshot calls use with etcd's snapshot, and then reads whatever that has left.
// It fails unless the backup is whole to its last byte. It can be called once.
func (f *File) Snapshot(use func(io.Reader) error) error {
	unpacked, err := gzip.NewReader(f.rest)
	if err != nil {
		return f.damaged(err)
	}
	sum := newChecksum()
	snapshot := io.TeeReader(unpacked, sum)
	if err := use(snapshot); err != nil {
		return err
	}
	if _, err = io.Copy(io.Discard, snapshot); err == nil {
		err = sum.check()
	}
	if err != nil {
		return f.damaged(err)
	}
	return nil
}

// Verify reads the rest of the backup, in place of [File.Snapshot].
func (f *File) Verify() error { return f.Snapshot(func(io.Reader) error { return nil }) }

// Close closes the file.
func (f *File) Close() { _ = f.file.Close() }

func (f *File) damaged(cause error) error {
	if _, broken := errors.AsType[storage.BrokenDownload](cause); broken {
		return fmt.Errorf("the download of %s broke off: %w; try again", f.path, cause)
	}
	// age quotes the first line of a file that is not its own.
	return fmt.Errorf("%s is damaged, cut short or not a backup (%.120s); use another copy of it, or another backup", f.path, cause.Error())
}

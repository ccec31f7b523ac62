package capability

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/state"
)

var (
	errIsFolder = errors.New("it is a folder")
	errNotEmpty = errors.New("the folder is not empty")
)

// keptFolder is an ownFolder inside the state. A folder in it exists for as long as it has a file.
type keptFolder struct{ kept state.KeptFiles }

// entriesOf returns what is directly in a folder, and whether each is a folder.
func entriesOf(files map[string][]byte, dir string) map[string]bool {
	entries := map[string]bool{}
	for name := range files {
		if rest, inside := strings.CutPrefix(name, dir+"/"); inside || dir == "." {
			first, _, isDir := strings.Cut(rest, "/")
			entries[first] = isDir
		}
	}
	return entries
}

// checkFolder fails if a file has the name of a folder, or of one above it.
func checkFolder(files map[string][]byte, dir string) error {
	for ; dir != "."; dir = path.Dir(dir) {
		if _, isFile := files[dir]; isFile {
			return fmt.Errorf("%q is a file, and not a folder", dir)
		}
	}
	return nil
}

func (k keptFolder) read(ctx context.Context, name string) ([]byte, error) {
	files, err := k.kept.Files(ctx)
	switch data, found := files[name]; {
	case err != nil || found:
		return data, err
	case len(entriesOf(files, name)) > 0:
		return nil, errIsFolder
	}
	return nil, cmp.Or(checkFolder(files, name), fs.ErrNotExist)
}

func (k keptFolder) list(ctx context.Context, name string) (list []abi.FSEntry, err error) {
	files, err := k.kept.Files(ctx)
	if err == nil {
		err = checkFolder(files, name)
	}
	entries := entriesOf(files, name)
	if err == nil && len(entries) == 0 {
		err = fs.ErrNotExist
	}
	for _, entry := range slices.Sorted(maps.Keys(entries)) {
		list = append(list, abi.FSEntry{Name: entry, Dir: entries[entry]})
	}
	return list, err
}

func (k keptFolder) write(name string, content []byte) error {
	return k.kept.Change(func(files map[string][]byte) error {
		if len(entriesOf(files, name)) > 0 {
			return errIsFolder
		}
		if err := checkFolder(files, path.Dir(name)); err != nil {
			return err
		}
		files[name] = slices.Clone(content)
		var size int64
		entries := map[string]bool{}
		for other, data := range files {
			for size += int64(len(data)); other != "." && !entries[other]; other = path.Dir(other) {
				entries[other] = true
			}
		}
		return checkLimits(size, len(entries))
	})
}

func (k keptFolder) remove(name string) error {
	return k.kept.Change(func(files map[string][]byte) error {
		if _, found := files[name]; found {
			delete(files, name)
			return nil
		}
		if len(entriesOf(files, name)) > 0 {
			return errNotEmpty
		}
		return cmp.Or(checkFolder(files, name), fs.ErrNotExist)
	})
}

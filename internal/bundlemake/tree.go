package main

import (
	"archive/tar"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"time"
)

// tree is a set of files in memory, by path without a leading slash. Folders are implied.
type tree map[string]node

// node is a file, a symbolic link if link is set, or a folder that has a mode of its own.
type node struct {
	data   []byte
	link   string
	mode   int64
	folder bool
}

// addProgram adds a file of this machine.
func (t tree) addProgram(name string, from artifact) error {
	data, err := os.ReadFile(from.path)
	t[name] = node{data: data, mode: 0o755}
	return err
}

// writeTar writes t with no owners or times, so that the same files always give the same bytes.
func (t tree) writeTar(w io.Writer) error {
	all := maps.Clone(t)
	for name := range t {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if _, ok := all[dir]; !ok {
				all[dir] = node{folder: true, mode: 0o755}
			}
		}
	}
	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		n := all[name]
		h := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: n.mode, Size: int64(len(n.data)), ModTime: time.Unix(0, 0)}
		switch {
		case n.folder:
			h.Typeflag, h.Name = tar.TypeDir, name+"/"
		case n.link != "":
			h.Typeflag, h.Linkname, h.Mode = tar.TypeSymlink, n.link, 0o777
		}
		if err := archive.WriteHeader(h); err != nil {
			return err
		}
		if _, err := archive.Write(n.data); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (t tree) save(file string) error {
	f, err := os.Create(file)
	if err != nil {
		return err
	}
	return errors.Join(t.writeTar(f), f.Close())
}

// readTree loads the files and links of a tar.
func readTree(file string) (tree, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	t := tree{}
	for archive := tar.NewReader(f); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return t, nil
		}
		if err != nil {
			return nil, err
		}
		switch name := path.Clean(h.Name); h.Typeflag {
		case tar.TypeSymlink:
			t[name] = node{link: h.Linkname}
		case tar.TypeLink:
			t[name] = t[path.Clean(h.Linkname)]
		case tar.TypeReg:
			n := node{data: make([]byte, h.Size), mode: h.Mode}
			if _, err := io.ReadFull(archive, n.data); err != nil {
				return nil, err
			}
			t[name] = n
		}
	}
}

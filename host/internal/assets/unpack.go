package assets

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Unpack writes members of a tar, gzipped or not, under dir, and returns the paths of the files and links that it
// wrote, also when it fails. want is given each member's cleaned name, such as "bin/ctr" or "bridge"; nil takes all.
//
// Each file replaces its forerunner atomically, so that may be a running program. Owners, and mode bits beyond
// 0755, are dropped. An archive is refused if it holds more than 4 GiB, or a path or link that leaves dir.
// Two calls must not write the same file at once.
func Unpack(archive, dir string, want func(member string) bool) ([]string, error) {
	written, err := unpack(archive, dir, want, MaxBytes)
	if err != nil {
		err = fmt.Errorf("unpack %s into %s: %w", archive, dir, err)
	}
	return written, err
}

const mendArchive = "get the archive from a source that you trust"

func unpack(archive, dir string, want func(string) bool, limit int64) (written []string, err error) {
	f, err := os.Open(archive)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	plain, err := decompressed(f)
	if err != nil {
		return nil, err
	}
	// Headers and unwanted members count too, since they take as long to decompress. The tar reader
	// passes over any number of extended headers by itself, so only the stream can count them.
	stream := &io.LimitedReader{R: plain, N: limit}
	members := tar.NewReader(stream)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	// The files are counted apart from that, since a sparse one is larger than it is in the stream.
	for room := limit; ; {
		h, err := members.Next()
		if stream.N == 0 || err == nil && h.Size > min(room, stream.N) {
			return written, fmt.Errorf("it holds more than the limit of %d GiB; %s", limit>>30, mendArchive)
		}
		if errors.Is(err, io.EOF) {
			return written, nil
		}
		if err != nil {
			return written, fmt.Errorf("it is not a sound tar or tar.gz: %w; %s", err, mendArchive)
		}
		room -= max(h.Size, 0)
		if h.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if leaves(h) {
			return written, fmt.Errorf("its member %q leaves the folder; %s", h.Name, mendArchive)
		}
		name := path.Clean(h.Name)
		if name == "." || want != nil && !want(name) {
			continue
		}
		if err := extract(root, filepath.FromSlash(name), h, members); err != nil {
			return written, fmt.Errorf("member %q: %w", h.Name, err)
		}
		if h.Typeflag != tar.TypeDir {
			written = append(written, filepath.Join(dir, name))
		}
	}
}

func decompressed(f io.Reader) (io.Reader, error) {
	r := bufio.NewReaderSize(f, 1<<16)
	if magic, _ := r.Peek(2); string(magic) != "\x1f\x8b" {
		return r, nil
	}
	z, err := gzip.NewReader(r)
	if err != nil {
		return nil, fmt.Errorf("it is not a sound tar.gz: %w; %s", err, mendArchive)
	}
	return z, nil
}

// leaves reports whether a member's name, or the target of its link, reads as outside the folder.
func leaves(h *tar.Header) bool {
	inside := func(name string) bool { return filepath.IsLocal(filepath.FromSlash(name)) }
	switch h.Typeflag {
	case tar.TypeLink:
		return !inside(h.Name) || !inside(h.Linkname)
	case tar.TypeSymlink:
		return !inside(h.Name) || path.IsAbs(h.Linkname) || !inside(path.Join(path.Dir(path.Clean(h.Name)), h.Linkname))
	}
	return !inside(h.Name)
}

func extract(root *os.Root, name string, h *tar.Header, content io.Reader) error {
	if h.Typeflag == tar.TypeDir {
		return root.MkdirAll(name, 0o755)
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	// The name is fixed, so that a rerun clears what a killed run left.
	partial := filepath.Join(filepath.Dir(name), partialPrefix+filepath.Base(name))
	_ = root.Remove(partial)
	defer func() { _ = root.Remove(partial) }()

	var err error
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		err = writeFile(root, partial, fs.FileMode(h.Mode)&0o755, content)
	case tar.TypeSymlink:
		err = writeSymlink(root, partial, h.Linkname)
	case tar.TypeLink:
		err = writeHardLink(root, partial, filepath.FromSlash(h.Linkname))
	default:
		err = errors.New("it is not a file, folder or link; " + mendArchive)
	}
	if err != nil {
		return err
	}
	return root.Rename(partial, name)
}

func writeFile(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// The struct hides the file's ReadFrom, which would bring its own small buffer.
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, content, make([]byte, 1<<18))
	return errors.Join(err, f.Chmod(mode), f.Close())
}

// writeSymlink makes a link lead where leaves read it to lead. That holds if no folder above the link is itself a
// link, and if ".." comes only at the start of its target, which cleaning sees to.
func writeSymlink(root *os.Root, name, target string) error {
	for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
		info, err := root.Lstat(dir)
		if err != nil {
			return err
		}
		if !info.IsDir() {
			return errors.New("it is a link under another link, and may leave the folder; " + mendArchive)
		}
	}
	return root.Symlink(filepath.FromSlash(path.Clean(target)), name)
}

func writeHardLink(root *os.Root, name, target string) error {
	info, err := root.Lstat(target)
	if err != nil {
		return err
	}
	// A second name for a symbolic link would resolve from another depth.
	if !info.Mode().IsRegular() {
		return errors.New("it is a hard link to something other than a file, and may leave the folder; " + mendArchive)
	}
	return root.Link(target, name)
}

// Package collect finds out which files a cluster needs, and writes them into a bundle.
package collect

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/slipway/slipway/host/internal/assets"
	"github.com/slipway/slipway/host/internal/atomicfile"
	"github.com/slipway/slipway/internal/bundle"
)

// Folder is a bundle that is being made, or added to. It is safe for concurrent use.
//
// The bundle's manifest changes once, in [Folder.Finish], and no file that it lists changes before. So the bundle
// stays what it was until then. Progress is kept in a draft of the manifest, in the folder [bundle.WorkName].
type Folder struct {
	dir  string
	lock *flock.Flock

	mu    sync.Mutex
	files []bundle.File
	// before are the files that the bundle had.
	before []bundle.File
	// added has the paths of the files that this run has written, or found sound.
	added map[string]bool
}

// Open takes a folder that is absent, empty or a bundle, and goes on from where an earlier run ended.
func Open(dir string) (*Folder, error) {
	f := &Folder{dir: dir, added: map[string]bool{}}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; name a new folder, or a bundle's", err)
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	// A disk that was just formatted has the one, and a folder that macOS has shown the other.
	foreign := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return e.Name() != "lost+found" && e.Name() != ".DS_Store" })
	if has(bundle.ManifestName) {
		if _, err := bundle.Read(dir); err != nil {
			return nil, err
		}
	} else if !has(bundle.WorkName) && foreign >= 0 {
		return nil, fmt.Errorf("%s is not a bundle and has other files, such as %q, so it is left as it is; name a new or empty folder", dir, entries[foreign].Name())
	}
	if err := os.MkdirAll(f.work(), 0o755); err != nil {
		return nil, fmt.Errorf("%w; name a folder that you can write to", err)
	}
	// The lock is on the folder, so that it leaves no file behind.
	f.lock = flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w; make the bundle on a disk of this machine, and copy it", dir, err)
	} else if !locked {
		return nil, fmt.Errorf("another `slipway bundle` is writing to %s; wait for it to end", dir)
	}
	if err := f.resume(); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Folder) work() string { return filepath.Join(f.dir, bundle.WorkName) }

func (f *Folder) resume() error {
	if was, err := bundle.Read(f.dir); err == nil {
		f.before, f.files = was.Files, slices.Clone(was.Files)
	}
	if draft, err := bundle.Read(f.work()); err == nil {
		f.files = draft.Files
	}
	// A run that held the lock until just now has removed the folder.
	if err := os.MkdirAll(f.work(), 0o755); err != nil {
		return err
	}
	leftovers, err := os.ReadDir(f.work())
	for _, entry := range leftovers {
		if entry.Name() != bundle.ManifestName {
			err = errors.Join(err, os.RemoveAll(filepath.Join(f.work(), entry.Name())))
		}
	}
	return err
}

// Close lets another run have the folder.
func (f *Folder) Close() { _ = f.lock.Close() }

// Files lists what the folder holds so far.
func (f *Folder) Files() []bundle.File {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.files)
}

// sameContent reports whether two entries are for one file. An image may be listed for several uses.
func sameContent(a, b bundle.File) bool {
	if a.Kind == bundle.Image {
		return b.Kind == a.Kind && a.Image == b.Image && a.Arch == b.Arch
	}
	return a.Kind == b.Kind && a.Name == b.Name && a.Version == b.Version && a.Arch == b.Arch && a.From == b.From
}

// Fill writes a file's content. It calls create for each attempt, to get an empty file.
type Fill func(create func() (io.Writer, error)) error

// Copy fills a file with that at the path which find gives.
func Copy(find func() (string, error)) Fill {
	return func(create func() (io.Writer, error)) error {
		path, err := find()
		if err != nil {
			return err
		}
		from, err := os.Open(path)
		if err != nil {
			return err
		}
		defer from.Close()
		to, err := create()
		if err == nil {
			_, err = io.Copy(to, from)
		}
		return err
	}
}

// Add lists a file, whose Path is ignored. It calls fill unless the folder has a sound
// copy already, which must have the entry's SHA256 if that is set.
func (f *Folder) Add(entry bundle.File, fill Fill) error {
	for _, held := range f.Files() {
		if sameContent(held, entry) && cmp.Or(entry.SHA256, held.SHA256) == held.SHA256 && f.sound(held) {
			entry.Path, entry.SHA256 = held.Path, held.SHA256
			return f.record(entry)
		}
	}
	scratch, err := os.CreateTemp(f.work(), "file-")
	if err != nil {
		return err
	}
	defer os.Remove(scratch.Name())
	hash, buffer := sha256.New(), bufio.NewWriterSize(nil, 1<<20)
	err = fill(func() (io.Writer, error) {
		hash.Reset()
		buffer.Reset(io.MultiWriter(scratch, hash))
		_, err := scratch.Seek(0, io.SeekStart)
		return buffer, errors.Join(err, scratch.Truncate(0))
	})
	if err == nil {
		err = cmp.Or(buffer.Flush(), scratch.Chmod(modeOf(entry)), scratch.Sync(), checkSize(scratch))
	}
	if err := cmp.Or(err, scratch.Close()); err != nil {
		return err
	}
	got := fmt.Sprintf("%x", hash.Sum(nil))
	if entry.SHA256 != "" && got != entry.SHA256 {
		return fmt.Errorf("its SHA-256 is %s, but should be %s; try again", got, entry.SHA256)
	}
	entry.SHA256 = got
	entry.Path = pathOf(entry)
	target := f.path(entry)
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	if err := os.Rename(scratch.Name(), target); err != nil {
		return err
	}
	return f.record(entry)
}

func checkSize(file *os.File) error {
	info, err := file.Stat()
	if err == nil && info.Size() > assets.MaxBytes {
		err = fmt.Errorf("it is larger than the limit of %d GiB for one file; leave it out with --skip-image, and serve it from a registry", assets.MaxBytes>>30)
	}
	return err
}

func (f *Folder) path(entry bundle.File) string {
	return filepath.Join(f.dir, filepath.FromSlash(entry.Path))
}

func (f *Folder) sound(entry bundle.File) bool {
	got, err := assets.HashFile(f.path(entry))
	return err == nil && got == entry.SHA256
}

func modeOf(entry bundle.File) fs.FileMode {
	if entry.Kind == bundle.Program && extension(entry) == "" {
		return 0o755
	}
	return 0o644
}

func extension(entry bundle.File) string {
	if entry.Kind == bundle.Program && assets.IsArchive(entry.Name) {
		return ".tar.gz"
	}
	return map[bundle.Kind]string{bundle.Image: ".tar", bundle.MachineImage: ".tar", bundle.Chart: ".tgz", bundle.Plugin: ".wasm"}[entry.Kind]
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9.]+`)

// pathOf has the start of the hash, so that other content never takes a listed file's place. Any file system can hold it.
func pathOf(entry bundle.File) string {
	clean := func(text string, most int) string {
		text = unsafeInName.ReplaceAllString(text, "-")
		return text[:min(len(text), most)]
	}
	name := clean(path.Base(entry.Name), 60) + "-" + clean(entry.Version, 24) + "-" + entry.SHA256[:12] + extension(entry)
	return path.Join(string(entry.Kind)+"s", entry.Arch, name)
}

func (f *Folder) record(entry bundle.File) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.added[entry.Path] = true; slices.Contains(f.files, entry) {
		return nil
	}
	for i, other := range f.files {
		if sameContent(other, entry) {
			f.files[i].Path, f.files[i].SHA256 = entry.Path, entry.SHA256
		}
	}
	if !slices.Contains(f.files, entry) {
		f.files = append(f.files, entry)
	}
	return f.save(f.work())
}

// Damaged lists the files that have not been added in this run, and are not as they were. No Add may be at work.
func (f *Folder) Damaged() []bundle.File {
	return slices.DeleteFunc(f.Files(), func(entry bundle.File) bool { return f.added[entry.Path] || f.sound(entry) })
}

// Drop takes an entry off the list.
func (f *Folder) Drop(entry bundle.File) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.files = slices.DeleteFunc(f.files, func(other bundle.File) bool { return other == entry })
}

func (f *Folder) save(dir string) error {
	data, err := json.MarshalIndent(bundle.Manifest{Format: bundle.Format, Files: f.files}, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, bundle.ManifestName), append(data, '\n'), 0o644)
}

// Finish makes the folder a bundle of all that it holds, and returns its size in bytes.
func (f *Folder) Finish() (size int64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// What the bundle had keeps its place, and the rest does not depend on which download ended first.
	slices.SortFunc(f.files[min(len(f.before), len(f.files)):], func(a, b bundle.File) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(a.Kubernetes, b.Kubernetes), strings.Compare(a.From, b.From))
	})
	if err := f.save(f.work()); err != nil {
		return 0, err
	}
	if err := os.Rename(filepath.Join(f.work(), bundle.ManifestName), filepath.Join(f.dir, bundle.ManifestName)); err != nil {
		return 0, err
	}
	listed := map[string]bool{}
	for _, entry := range f.files {
		if info, err := os.Stat(f.path(entry)); err == nil && !listed[entry.Path] {
			size += info.Size()
		}
		listed[entry.Path] = true
	}
	for _, old := range f.before {
		if !listed[old.Path] {
			_ = os.Remove(f.path(old)) // it has been replaced, and only wastes space
		}
	}
	return size, os.RemoveAll(f.work())
}

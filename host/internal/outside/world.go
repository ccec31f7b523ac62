// Package outside is all that a cluster finds beyond its own file: variables, files and the network.
// The CLI's cluster has those of this computer. A tenant's has one Secret, and the addresses that an
// administrator allows.
package outside

import (
	"bytes"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"time"
)

// World is what one cluster may see. The zero World has no variable, no file and no endpoint.
// It is safe for concurrent use.
type World struct {
	computer bool
	secret   Secret
	rules    Rules
	refusals *refusals
}

// Secret looks up a key of a tenant's Secret, which is wanted as a file or as a variable.
type Secret func(key string, file bool) (data []byte, ok bool)

func (s Secret) get(key string, file bool) ([]byte, bool) {
	if s == nil {
		return nil, false
	}
	return s(key, file)
}

// Computer returns the world of this process, in which nothing is refused.
func Computer() World { return World{computer: true} }

// Confined returns a tenant's world. Each key of the Secret is both a variable and a file.
func Confined(secret Secret, rules Rules) World {
	return World{secret: secret, rules: rules, refusals: new(refusals)}
}

// IsComputer reports whether programs may be run, and libraries left to look around by themselves.
func (w World) IsComputer() bool { return w.computer }

// Getenv returns a variable, which is empty if it is not set.
func (w World) Getenv(name string) string {
	if w.computer {
		return os.Getenv(name)
	}
	data, _ := w.secret.get(name, false)
	return string(data)
}

// Setting is [World.Getenv] for a name, an address or a path. A Secret's key that was made from a
// file has a final line break, which is dropped.
func (w World) Setting(name string) string {
	if w.computer {
		return os.Getenv(name)
	}
	return strings.TrimRight(w.Getenv(name), "\r\n")
}

// Home is the user's home folder, and empty if there is none, as for a tenant.
func (w World) Home() string {
	if !w.computer {
		return ""
	}
	home, _ := os.UserHomeDir() // its failure is the empty string
	return home
}

var secretKey = regexp.MustCompile(`^\.?[\w-][\w.-]*$`)

// Key returns the key of the Secret that a tenant's path means, whether or not the Secret has it.
// setting is where the path was written, if that is known.
func (w World) Key(setting, path string) (string, error) {
	if key := strings.TrimPrefix(path, "./"); secretKey.MatchString(key) {
		return key, nil
	}
	// A slip may put a secret where its path belongs.
	shown := "this"
	if strings.HasPrefix(path, "/") || strings.HasPrefix(path, "~") || strings.HasPrefix(path, ".") {
		shown = fmt.Sprintf("%.80q", path)
	}
	return "", w.Refuse(Refusal{
		Reason: FileNotAllowed, Key: setting,
		Message: shown + " is not a key of the cluster's Secret, and the controller's files are closed to clusters",
		Mend:    "put the file in the Secret, and give the name of its key",
	})
}

// Open opens a file for reading.
func (w World) Open(path string) (fs.File, error) {
	if w.computer {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		return file, nil
	}
	key, err := w.Key("", path)
	if err != nil {
		return nil, err
	}
	data, ok := w.secret.get(key, true)
	if !ok {
		return nil, &fs.PathError{Op: "open", Path: key, Err: noSuchKey{}}
	}
	return secretFile{bytes.NewReader(data), key}, nil
}

// ReadFile returns the whole of a file.
func (w World) ReadFile(path string) ([]byte, error) { return w.ReadStart(path, 1<<62) }

// ReadStart returns no more than the first bytes of a file.
func (w World) ReadStart(path string, most int64) ([]byte, error) {
	file, err := w.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, most))
}

// Stat describes a file. A tenant has no folders.
func (w World) Stat(path string) (fs.FileInfo, error) {
	if w.computer {
		return os.Stat(path)
	}
	file, err := w.Open(path)
	if err != nil {
		return nil, err
	}
	return file.Stat()
}

// Lease returns a path at which a library that takes nothing else can read a file, once. The caller must call done.
func (w World) Lease(path string) (readable string, done func(), err error) {
	if w.computer {
		return path, func() {}, nil
	}
	data, err := w.ReadFile(path)
	if err != nil {
		return "", nil, err
	}
	// A pipe needs no disk, and leaves nothing behind after a kill.
	out, in, err := os.Pipe()
	if err != nil {
		return "", nil, err
	}
	go func() {
		_, _ = in.Write(data) // it fails only if the reader has given up
		_ = in.Close()
	}()
	return fmt.Sprintf("/dev/fd/%d", out.Fd()), func() { _ = out.Close() }, nil
}

// Folder returns the files below a folder, of which a tenant has none.
func (w World) Folder(path string) fs.FS {
	if w.computer {
		return os.DirFS(path)
	}
	return embed.FS{}
}

// Has reports whether a file is there. Text that could not name one is not refused, so
// it serves for a setting that may be either a path or a value.
func (w World) Has(path string) bool {
	if w.computer {
		_, err := os.Stat(path)
		return err == nil
	}
	key := strings.TrimPrefix(path, "./")
	if !secretKey.MatchString(key) {
		return false
	}
	_, ok := w.secret.get(key, true)
	return ok
}

type noSuchKey struct{}

func (noSuchKey) Error() string        { return "the cluster's Secret has no such key" }
func (noSuchKey) Is(target error) bool { return target == fs.ErrNotExist }

// secretFile is a key of the Secret, and its own [fs.FileInfo].
type secretFile struct {
	*bytes.Reader
	key string
}

func (f secretFile) Stat() (fs.FileInfo, error) { return f, nil }
func (f secretFile) Name() string               { return f.key }
func (secretFile) Close() error                 { return nil }
func (secretFile) Mode() fs.FileMode            { return 0o400 }
func (secretFile) ModTime() time.Time           { return time.Time{} }
func (secretFile) IsDir() bool                  { return false }
func (secretFile) Sys() any                     { return nil }

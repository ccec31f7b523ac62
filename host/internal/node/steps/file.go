package steps

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/atomicfile"
)

type file struct{ job }

func (f file) wanted() abi.File {
	file := *f.step.File
	if f.step.Data != nil {
		file.Content = string(f.step.Data)
	}
	return file
}

func (f file) satisfied(context.Context) bool { return f.hasFile(f.wanted()) }

func (f file) apply(context.Context, string) error { return f.writeFile(f.wanted()) }

func modeOf(file abi.File) fs.FileMode { return fs.FileMode(cmp.Or(file.Mode, 0o644)).Perm() }

func (r *runner) hasFile(file abi.File) bool {
	info, err := os.Lstat(r.path(file.Path))
	if err != nil || info.Mode() != modeOf(file) {
		return false
	}
	content, err := os.ReadFile(r.path(file.Path))
	return err == nil && string(content) == file.Content
}

func (r *runner) writeFile(file abi.File) error {
	if !path.IsAbs(file.Path) {
		return fmt.Errorf("the path %q is not absolute", file.Path)
	}
	if r.hasFile(file) {
		return nil
	}
	target := r.path(file.Path)
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	if err := atomicfile.Write(target, []byte(file.Content), modeOf(file)); err != nil {
		return err
	}
	return os.Chown(target, os.Geteuid(), os.Getegid())
}

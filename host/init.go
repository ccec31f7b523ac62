package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/slipway/slipway/host/internal/registry"
	"github.com/slipway/slipway/host/internal/spec"
)

// Init writes a commented cluster file, and never replaces one. A plugin that it had to download
// is recorded in the lock, so that the file can be validated. No plugin is granted anything, not even
// what an earlier file of that name had: the user has yet to see what the example sets.
func Init(ctx context.Context, path, provider, name string, options Options) (_ *PluginInfo, err error) {
	f, err := findByName(filepath.Dir(path), provider, options)
	defer func() { err = f.safe(err) }()
	if err != nil {
		return nil, err
	}
	module, err := f.load(ctx, registry.Pin{})
	if err != nil {
		return nil, err
	}
	defer module.close()
	text, err := spec.Example(name, provider, module.Manifest())
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists already, and is left as it is; name another file with -f", path)
	} else if err != nil {
		return nil, fmt.Errorf("%w; name a file in a folder that you can write to", err)
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err == nil && (f.ref.Remote() || f.ref.Kind == registry.File && hasGrant(path)) {
		err = registry.Record(ctx, path, module.entry())
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return f.describe(module, nil)
}

// hasGrant is false for a lock that cannot be read, which grants nothing.
func hasGrant(path string) bool {
	entry, _ := registry.Locked(path)
	return entry.Granted != nil
}

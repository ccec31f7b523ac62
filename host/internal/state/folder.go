package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/slipway/slipway/host/internal/storage"
)

const (
	stateName   = "state.json"
	backupsName = "backups"
)

// folder is a store on this machine.
type folder string

// InFolder returns the store in a folder, which is made when it is first locked.
func InFolder(dir string) Store { return folder(dir) }

func (f folder) String() string { return string(f) }

func (f folder) path() string       { return filepath.Join(string(f), stateName) }
func (f folder) pluginDir() string  { return filepath.Join(string(f), "plugin-data") }
func (f folder) lockPath() string   { return filepath.Join(string(f), "state.lock") }
func (f folder) holderPath() string { return filepath.Join(string(f), "state.holder") }

func (f folder) Backups() storage.Shelf      { return storage.Folder(filepath.Join(string(f), backupsName)) }
func (f folder) PluginData(*Lock) PluginData { return PluginData{Dir: f.pluginDir()} }
func (f folder) WithKeys(Keyring) Store      { return f }

func (f folder) Load(context.Context) (*State, error) {
	data, err := os.ReadFile(f.path())
	if err != nil {
		return nil, explainRead(err)
	}
	return Parse(data, f.path())
}

func (f folder) stored(context.Context) ([]byte, error) {
	data, err := os.ReadFile(f.path())
	if err != nil {
		return nil, explainRead(err)
	}
	return data, checkFormat(data, f.path())
}

func (f folder) Revision(context.Context) (string, error) {
	info, err := os.Stat(f.path())
	if err != nil {
		return "", explainRead(err)
	}
	return fmt.Sprint(info.ModTime().UnixNano(), info.Size()), nil
}

func explainRead(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return ErrNone
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("reading the state: %w; run Slipway as the user who made the cluster (with sudo, if that was root)", err)
	case err != nil:
		return fmt.Errorf("reading the state: %w", err)
	}
	return nil
}

// Siblings returns the readable states in the folders beside a store, if that is a folder.
func Siblings(ctx context.Context, store Store) map[string]*State {
	own, ok := store.(folder)
	if !ok {
		return nil
	}
	parent := filepath.Dir(string(own))
	entries, _ := os.ReadDir(parent) // a folder that cannot be read has none
	found := map[string]*State{}
	for _, entry := range entries {
		other := folder(filepath.Join(parent, entry.Name()))
		if !entry.IsDir() || other == own {
			continue
		}
		if state, err := other.Load(ctx); err == nil {
			found[string(other)] = state
		}
	}
	return found
}

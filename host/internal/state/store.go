package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway/slipway/host/internal/atomicfile"
)

// ErrNone means that a store holds no state.
var ErrNone = errors.New("no state")

// Store is a folder that holds one cluster's state.
type Store struct {
	Dir string
}

// Path is the state file.
func (s Store) Path() string { return filepath.Join(s.Dir, "state.json") }

// PluginDir is the folder that the cluster's plugin may use.
func (s Store) PluginDir() string { return filepath.Join(s.Dir, "plugin-data") }

// BackupDir is the folder of the cluster's backups, which outlives its state.
func (s Store) BackupDir() string { return filepath.Join(s.Dir, "backups") }

// Load reads the state, leaving its secrets sealed. It needs no lock.
func (s Store) Load() (*State, error) {
	data, err := os.ReadFile(s.Path())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, ErrNone
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("reading the state: %w; run Slipway as the user who made the cluster (with sudo, if that was root)", err)
	case err != nil:
		return nil, fmt.Errorf("reading the state: %w", err)
	}
	return Parse(data, s.Path())
}

// Parse reads a state's stored form. Its errors call that by the given name.
func Parse(data []byte, name string) (*State, error) {
	// The format comes first, since a later one may have any shape.
	var head struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, damaged(name, err)
	}
	if head.Format > Format {
		return nil, fmt.Errorf("%s has format %d, and this Slipway reads only up to %d; use the newer Slipway that wrote it", name, head.Format, Format)
	}
	if err := checkMoved(data, name); err != nil {
		return nil, err
	}
	var state State
	if err := json.Unmarshal(data, &state); err != nil {
		return nil, damaged(name, err)
	}
	if err := state.check(); err != nil {
		return nil, damaged(name, err)
	}
	return &state, nil
}

func (s *State) check() error {
	if s.Format < 1 || s.Cluster.ID == "" || s.Cluster.Name == "" || len(s.Sealed) == 0 {
		return errors.New("it lacks its format, the cluster's identity or its secrets")
	}
	for _, list := range [][]*Machine{s.Roster.Machines, s.Roster.Retired} {
		for _, machine := range list {
			if machine == nil || machine.Name == "" {
				return errors.New("a machine on its roster has no name")
			}
			// A stage that is misread would have kubeadm run again on a live node.
			if !slices.Contains([]Stage{Named, Created, Joined, Checked}, machine.Stage) {
				return fmt.Errorf("the machine %q has the unknown stage %q", machine.Name, machine.Stage)
			}
		}
	}
	return nil
}

func damaged(name string, cause error) error {
	return fmt.Errorf("%s is damaged: %w; restore it from a backup, or move it away and remove the cluster with `slipway destroy --id`", name, cause)
}

func (s Store) write(data []byte) error {
	if err := atomicfile.Write(s.Path(), data, 0o600); err != nil {
		return fmt.Errorf("saving the state: %w", err)
	}
	return nil
}

// Siblings returns the readable states in the folders beside this one.
func (s Store) Siblings() map[string]*State {
	parent := filepath.Dir(s.Dir)
	entries, _ := os.ReadDir(parent) // a folder that cannot be read has none
	found := map[string]*State{}
	for _, entry := range entries {
		dir := filepath.Join(parent, entry.Name())
		if !entry.IsDir() || dir == s.Dir {
			continue
		}
		if state, err := (Store{Dir: dir}).Load(); err == nil {
			found[dir] = state
		}
	}
	return found
}

package state

import (
	"fmt"
	"path/filepath"
)

// checkVacant lets only this cluster's markers be overwritten.
func (m *mover) checkVacant(s *State) error {
	place := m.to.store
	if inside(place.PluginData(nil).Dir, m.from.store.PluginData(nil).Dir) {
		return fmt.Errorf("%s is inside the plugin's folder, which moves with the state; choose another place", place)
	}
	found := markerIn(m.target)
	switch {
	case m.target == nil:
		if place.PluginData(nil).Dir == "" {
			return nil
		}
		all, err := m.to.unpack([]byte("{}"))
		if err == nil && len(all.files) > 0 {
			err = fmt.Errorf("%s has files, which the move would replace; move them away, or choose another place", place.PluginData(nil).Dir)
		}
		return err
	case found == nil:
		switch other, err := place.Load(m.to.ctx); {
		case err != nil:
			return fmt.Errorf("%s already holds a state, which you cannot read and which is left alone; choose another place", place)
		case other.Cluster.ID != s.Cluster.ID:
			return fmt.Errorf("%s holds the state of another cluster (%q, ID %s), which is left alone; choose another place", place, other.Cluster.Name, other.Cluster.ID)
		}
		return fmt.Errorf("both %s and %s hold a state of this cluster, and two copies are two locks; see which is the newer with `slipway plan`, and delete the other", m.from.store, place)
	case found.Move.ClusterID != s.Cluster.ID:
		return fmt.Errorf("%s is one end of a move of another cluster's state (%q, ID %s, from %s to %s); choose another place or, once that move is finished, delete its marker here",
			place, found.Move.Cluster, found.Move.ClusterID, found.Move.From, found.Move.To)
	case found.arriving() && found.Move.From != m.report.From && found.Move.Count > s.Moves:
		// Ours has not moved since, so it is a stray copy, and the marker may have the only true one.
		return checkMoved(m.target, place.String())
	case !found.arriving() && found.Move.Count > s.Moves:
		// The true state has been here since ours was copied, and the marker is how the team finds it.
		return fmt.Errorf("the state in %s is an old copy, since a later one has moved from %s to %s; put that in the cluster file's `state` key or, if that one is lost, delete the marker in %[2]s",
			m.from.store, place, found.Move.To)
	}
	return nil
}

// inside reports whether the folder that holds path is dir, or is under it.
func inside(path, dir string) bool {
	if path == "" || dir == "" {
		return false
	}
	path, _ = filepath.EvalSymlinks(filepath.Dir(path))
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return false
	}
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

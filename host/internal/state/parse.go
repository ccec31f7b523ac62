package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Parse reads a state's stored form. Its errors call that by the given name.
func Parse(data []byte, name string) (*State, error) {
	if err := checkFormat(data, name); err != nil {
		return nil, err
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

// checkFormat comes before any other look at a stored form, since a later one may have any shape.
// It passes what is damaged, which `destroy --id` goes on without.
func checkFormat(stored []byte, name string) error {
	var head struct {
		Format int `json:"format"`
	}
	if json.Unmarshal(stored, &head) == nil && head.Format > Format {
		return newer(name, head.Format, Format)
	}
	return nil
}

func newer(name string, format, most int) error {
	return fmt.Errorf("%s has format %d, and this Slipway reads only up to %d; use the newer Slipway that wrote it", name, format, most)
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

package spec

import (
	"path/filepath"

	"github.com/slipway/slipway/host/internal/state"
)

// Head says which cluster a file is for.
type Head struct {
	Name  string
	State state.Location
	// Text is the whole file, as UTF-8 with LF line ends.
	Text string
}

// LoadHead needs no plugin, and checks no other key.
func LoadHead(path string) (*Head, error) {
	r, top, c, err := begin(path)
	if err != nil {
		return nil, err
	}
	c.Name = top.get("name").require(`add name = "..." at the top`).label(maxClusterName)
	readStores(top, c, filepath.Join(r.dir, ".slipway", c.Name))
	text, problem := readText(path)
	if problem != nil {
		r.addAt(*problem)
	}
	if len(r.problems) > 0 {
		return nil, r.problems.sorted()
	}
	return &Head{Name: c.Name, State: c.State, Text: text}, nil
}

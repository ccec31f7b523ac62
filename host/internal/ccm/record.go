package ccm

import (
	"github.com/slipway/slipway/host/internal/state"
)

// The names under which a state records the CCM.
const (
	Component      = "ccm"
	HomeFact       = "management_cluster"
	AgentImageFact = "agent_image"
)

// Rehome gives a hosted CCM's records another way to the same management cluster.
// It reports whether they needed that.
func Rehome(s *state.State, home state.Home) (changed bool) {
	record := s.Components[Component]
	for i, object := range record.Objects {
		if object.Home != (state.Home{}) && object.Home.Server != home.Server {
			record.Objects[i].Home, changed = home, true
		}
	}
	if changed && record.Facts[HomeFact] != "" {
		record.Facts[HomeFact] = home.Server
	}
	return changed
}

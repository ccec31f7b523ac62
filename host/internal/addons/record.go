package addons

import (
	"slices"

	"github.com/slipway/slipway/host/internal/state"
)

// Intend records the releases before the genesis pod is told of them. One that is
// about to change loses its digest, since it may be left either way.
func Intend(s *state.State, groups Groups) {
	record := &s.Addons
	known := World{Record: *record}
	var wanted []state.Release
	for _, release := range groups.Releases() {
		entry := known.recorded(release.ID())
		if entry.ID = release.ID(); entry.Digest != release.Digest(s.Cluster.ID) {
			entry.Digest = ""
		}
		entry.Hidden = slices.Compact(slices.Sorted(slices.Values(slices.Concat(entry.Hidden, release.Hidden()))))
		wanted = append(wanted, entry)
	}
	others := slices.DeleteFunc(slices.Clone(record.Releases), func(old state.Release) bool {
		return slices.ContainsFunc(wanted, func(entry state.Release) bool { return entry.ID == old.ID })
	})
	record.Releases = append(wanted, others...)
}

// Settle records that the groups are in. If they are all that is wanted, it forgets every other release.
func Settle(s *state.State, groups Groups, all bool) {
	Intend(s, groups)
	record, n := &s.Addons, 0
	for _, release := range groups.Releases() {
		record.Releases[n].Digest = release.Digest(s.Cluster.ID)
		n++
	}
	if all {
		record.Releases = record.Releases[:n]
	}
}

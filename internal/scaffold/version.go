package scaffold

import (
	"regexp"
	"runtime/debug"
)

var (
	tag = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
	// untagged is how git describe, or Go, ends the version of a commit that has no tag.
	untagged = regexp.MustCompile(`(-dirty|-\d+-g[0-9a-f]+|\d{14}-[0-9a-f]{12})$`)
)

// SDKVersion returns the version of [SDKModule] that goes with a CLI: that which `go install`
// downloaded, or else the CLI's own if it is a release's. A build from any other commit
// gives none, since Go may be unable to fetch that commit. Info may be nil.
func SDKVersion(cli string, info *debug.BuildInfo) string {
	switch {
	case info != nil && info.Main.Path == SDKModule && info.Main.Sum != "":
		return info.Main.Version
	case tag.MatchString(cli) && !untagged.MatchString(cli):
		return cli
	}
	return ""
}

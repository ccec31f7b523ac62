package chart

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// CheckVersion refuses what cannot be a [Ref]'s Version.
func CheckVersion(want string) error {
	if _, err := semver.NewConstraint(cmp.Or(want, "*")); err != nil {
		return fmt.Errorf("%q is neither a version nor a range; write it as 1.2.3, ~1.2 or \">=1.2 <2\"", want)
	}
	return nil
}

// allows reports whether a version that is at hand will do. With no wish, any will.
func allows(want, version string) bool { return want == "" || choose([]string{version}, want) == 0 }

// choose returns the index of the version that is spelt as wanted, or else of the newest in that range, or else -1.
func choose(versions []string, want string) int {
	if i := slices.Index(versions, want); i >= 0 && want != "" {
		return i
	}
	wanted, err := semver.NewConstraint(cmp.Or(want, "*"))
	if err != nil {
		return -1
	}
	best, newest := -1, (*semver.Version)(nil)
	for i, text := range versions {
		if v, err := semver.NewVersion(text); err == nil && wanted.Check(v) && (best < 0 || v.GreaterThan(newest)) {
			best, newest = i, v
		}
	}
	return best
}

func describe(want string) string {
	if want == "" {
		return "version that is not a pre-release"
	}
	return "version " + want
}

// some lists the newest few of the versions, for a message.
func some(versions []string) string {
	var valid []*semver.Version
	for _, text := range versions {
		if v, err := semver.NewVersion(text); err == nil {
			valid = append(valid, v)
		}
	}
	slices.SortFunc(valid, func(a, b *semver.Version) int { return b.Compare(a) })
	const most = 5
	var shown []string
	for _, v := range valid[:min(most, len(valid))] {
		shown = append(shown, v.Original())
	}
	if len(valid) > most {
		shown = append(shown, "older ones")
	}
	return cmp.Or(strings.Join(shown, ", "), "names that are no versions")
}

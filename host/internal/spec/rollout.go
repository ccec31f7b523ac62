package spec

import (
	"fmt"
	"strings"
	"time"
)

const (
	defaultSurge        = 1
	defaultDrainTimeout = 10 * time.Minute
	// maxDuration is a year, so that adding one to a time cannot overflow.
	maxDuration = 365 * 24 * time.Hour
)

// Rollout is the [rollout] table.
type Rollout struct {
	// Surge is how many machines beyond its count a pool of workers may have in a roll.
	Surge int
	// DrainTimeout is how long a machine's pods may take to leave it.
	DrainTimeout time.Duration
}

func readRollout(t *table) Rollout {
	r := Rollout{Surge: defaultSurge, DrainTimeout: t.get("drain_timeout").duration(defaultDrainTimeout, time.Second)}
	surge := t.get("surge")
	if n, ok := surge.intBetween(0, maxMachines); ok {
		r.Surge = n
	}
	if t.r.hasHosts() {
		if surge.data != nil && r.Surge > 0 {
			surge.fail("there is no machine to add, since the servers are those in hosts", "remove it")
		}
		r.Surge = 0
	}
	return r
}

// duration reads a length of time, such as "5m". A bare 0 needs no unit.
func (v value) duration(fallback, least time.Duration) time.Duration {
	const mend = `write a number and a unit, in quotes, like "90s", "5m" or "1h30m"`
	text, ok := v.data.(string)
	if n, isNumber := v.data.(int64); isNumber {
		text = fmt.Sprint(n)
	} else if !ok {
		v.mistyped("a length of time", mend)
		return fallback
	}
	text = strings.TrimSpace(text)
	d, err := time.ParseDuration(text)
	switch {
	case err != nil && text != "" && len(text) < 7 && strings.Trim(text, "0123456789") == "":
		v.fail(text+" has no unit", fmt.Sprintf(`write "%ss" for seconds, or "%[1]sm" for minutes`, text))
	case err != nil:
		v.fail(quote(text)+" is not a length of time", mend)
	case d < least:
		v.fail(quote(text)+" is too short", fmt.Sprintf("use at least %q", least))
	case d > maxDuration:
		v.fail(quote(text)+" is longer than a year", `use at most "8760h"`)
	default:
		return d
	}
	return fallback
}

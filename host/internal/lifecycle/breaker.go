package lifecycle

import (
	"fmt"
	"strings"
	"time"
)

const defaultPercent = 40

// Breaker says with how many unhealthy machines a pool is still repaired. When many
// fail together, the cause is seldom one that new machines would escape. The zero
// value allows 40% of a pool, and at least one.
type Breaker struct {
	Kind BreakerKind
	// Least belongs to [ByRange]. Both are inclusive.
	Least, Most int
}

// BreakerKind says how [Breaker.Most] is read.
type BreakerKind int

// The kinds of breaker.
const (
	ByDefault BreakerKind = iota
	ByNumber
	ByPercent // rounds down
	ByRange
)

// open returns why a pool is left alone, or "" if it is repaired.
func (b Breaker) open(pool string, unhealthy, size int) string {
	most, limit, key := b.Most, "", "max_unhealthy"
	switch b.Kind {
	case ByDefault:
		most = max(size*defaultPercent/100, 1)
		limit = fmt.Sprintf("max_unhealthy allows %d (by default %d%%, and at least 1)", most, defaultPercent)
	case ByNumber:
		limit = fmt.Sprintf("max_unhealthy allows %d", most)
	case ByPercent:
		most = size * b.Most / 100
		limit = fmt.Sprintf("max_unhealthy allows %d (%d%%, rounded down)", most, b.Most)
	case ByRange:
		limit, key = fmt.Sprintf("unhealthy_range allows %d to %d", b.Least, b.Most), "unhealthy_range"
	}
	if b.Least <= unhealthy && unhealthy <= most {
		return ""
	}
	return fmt.Sprintf("the pool %s is left alone, since it has %d of %d machines unhealthy and %s; mend the cause, use `slipway replace`, or change health.%s",
		pool, unhealthy, size, limit, key)
}

// Span writes a duration to the second, as a person would: "5m", and not "5m0s".
func Span(d time.Duration) string {
	s := d.Round(time.Second).String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

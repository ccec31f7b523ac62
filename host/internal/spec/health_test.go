package spec

import (
	"testing"

	"github.com/slipway/slipway/host/internal/lifecycle"
)

func TestBreaker(t *testing.T) {
	inEmptyFolder(t)
	for text, want := range map[string]lifecycle.Breaker{
		"":                          {},
		"max_unhealthy = 0":         {Kind: lifecycle.ByNumber},
		"max_unhealthy = 2":         {Kind: lifecycle.ByNumber, Most: 2},
		"max_unhealthy = '100 %'":   {Kind: lifecycle.ByPercent, Most: 100},
		"unhealthy_range = '2 - 2'": {Kind: lifecycle.ByRange, Least: 2, Most: 2},
		"max_unhealthy = 1\nunhealthy_range = '[3-5]'": {Kind: lifecycle.ByRange, Least: 3, Most: 5},
	} {
		equal(t, mustLoad(t, head+"[health]\n"+text).Health.Breaker, want)
	}
}

func TestProblemsOfHealthAndRollout(t *testing.T) {
	inEmptyFolder(t)
	for _, c := range [][2]string{
		{"rollout.surge = -1", "3: rollout.surge: -1 is out of range"},
		{"rollout.surge = '25%'", "3: rollout.surge: must be a whole number"},
		{"rollout.drain_timeout = 300", `3: rollout.drain_timeout: 300 has no unit; write "300s" for seconds, or "300m"`},
		{"rollout.drain_timeout = '300'", "3: rollout.drain_timeout: 300 has no unit"},
		{"rollout.drain_timeout = 0", `3: rollout.drain_timeout: ...too short; use at least "1s"`},
		{"rollout.drain_timeout = 5m", `3: rollout.drain_timeout: ..."5m"`},
		{"rollout.drain_timeout = 1.5", "3: rollout.drain_timeout: must be a length of time"},
		{"rollout.drain_timeout = '2d'", "3: rollout.drain_timeout: ...not a length of time"},
		{"rollout.drain_timeout = '9000h'", "3: rollout.drain_timeout: ...longer than a year"},
		{"[health]\nsurge = 1", "4: health.surge: ...move it to [rollout]"},
		{"health.unhealthy_after = ''", "3: health.unhealthy_after: ...not a length of time"},
		{"health.startup_timeout = '-1m'", "3: health.startup_timeout: ...too short"},
		{"health.max_unhealthy = -1", "3: health.max_unhealthy: -1 is out of range"},
		{"health.max_unhealthy = '101%'", `3: health.max_unhealthy: ..."0%" to "100%"`},
		{"health.max_unhealthy = 0.4", "3: health.max_unhealthy: must be a whole number or a percentage"},
		{"health.max_unhealthy = '2'", "3: health.max_unhealthy: ...write 2, without quotes"},
		{"health.max_unhealthy = 40%", `3: health.max_unhealthy: ..."40%"`},
		{"health.unhealthy_range = [3, 5]", `3: health.unhealthy_range: ..."[3-5]"`},
		{"health.unhealthy_range = '[3-5'", "3: health.unhealthy_range: ...not a range"},
		{"health.unhealthy_range = '[5-3]'", `3: health.unhealthy_range: ...write "[3-5]"`},
		{"health.conditions = ['DiskPressure']", "3: health.conditions[0]: must be a table"},
		{"health.conditions = [{ status = 'True' }]", "3: health.conditions[0].type: this key is required"},
		{"[[health.conditions]]\ntype = 'A'", "3: health.conditions[0].status: this key is required"},
		{"health.conditions = [{ type = 'A', status = 'Yes' }]", `3: health.conditions[0].status: unknown value "Yes"`},
		{"health.conditions = [{ type = 'diskpressure', status = 'True' }]", `3: ...did you mean "DiskPressure"?`},
		{"health.conditions = [{ type = 'a b', status = 'True' }]", "3: ...not the name of a condition"},
		{"health.conditions = [{ type = 'Ready', status = 'True' }]", "3: ...every healthy Node has Ready=True"},
		{"health.conditions = [{ type = 'PIDPressure', status = false }]", "3: ...every healthy Node has PIDPressure=False"},
		{"health.conditions = [{ type = 'A', status = 'True' },\n{ type = 'A', status = true }]", "4: health.conditions[1]: ...same type and status"},
	} {
		_, err := loadAt(t, "cluster.toml", head+c[0])
		expect(t, err, c[1])
	}
}

package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/slipway/host/internal/lifecycle"
)

const (
	defaultUnhealthyAfter = 5 * time.Minute
	defaultStartupTimeout = 10 * time.Minute
	readyCondition        = "Ready"
)

// troubles are the conditions of Kubernetes' own that a healthy Node has as False.
var troubles = []string{"MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"}

func readHealth(t *table) lifecycle.Policy {
	p := lifecycle.Policy{
		UnhealthyAfter: t.get("unhealthy_after").duration(defaultUnhealthyAfter, time.Second),
		StartupTimeout: t.get("startup_timeout").duration(defaultStartupTimeout, 0),
		Breaker:        t.get("max_unhealthy").maxUnhealthy(),
	}
	if breaker, ok := t.get("unhealthy_range").unhealthyRange(); ok {
		p.Breaker = breaker
	}
	for _, item := range t.get("conditions").tables() {
		if rule, ok := readRule(item, p.UnhealthyAfter); !ok {
			continue
		} else if hasRule(p.Rules, rule) {
			item.fail("another condition has the same type and status", "remove one")
		} else {
			p.Rules = append(p.Rules, rule)
		}
	}
	for _, status := range []string{"False", "Unknown"} {
		if rule := (lifecycle.Rule{Type: readyCondition, Status: status, Timeout: p.UnhealthyAfter}); !hasRule(p.Rules, rule) {
			p.Rules = append(p.Rules, rule)
		}
	}
	return p
}

func hasRule(rules []lifecycle.Rule, rule lifecycle.Rule) bool {
	return slices.ContainsFunc(rules, func(r lifecycle.Rule) bool { return r.Type == rule.Type && r.Status == rule.Status })
}

func readRule(item value, timeout time.Duration) (rule lifecycle.Rule, ok bool) {
	if _, ok := item.data.(map[string]any); !ok {
		item.mistyped("a table", `write each like { type = "DiskPressure", status = "True", timeout = "10m" }`)
		return rule, false
	}
	t := item.table()
	kind := t.get("type").require(`name one of a Node's conditions, like type = "DiskPressure"`)
	status := t.get("status").require(`add status = "True", "False" or "Unknown"`)
	if b, isBool := status.data.(bool); isBool {
		status.data = strconv.FormatBool(b)
	}
	rule = lifecycle.Rule{Type: kind.string(), Status: status.choice([]string{"True", "False", "Unknown"}), Timeout: t.get("timeout").duration(timeout, time.Second)}
	known := append([]string{readyCondition}, troubles...)
	meant := slices.IndexFunc(known, func(name string) bool { return name != rule.Type && fold(name) == fold(rule.Type) })
	switch {
	case rule.Type == "":
	case meant >= 0:
		kind.fail("no Node has the condition "+quote(rule.Type), fmt.Sprintf("did you mean %q?", known[meant]))
	case len(validation.IsQualifiedName(rule.Type)) > 0:
		kind.fail(quote(rule.Type)+" is not the name of a condition", "write it as `kubectl describe node` shows it")
	case rule.Type == readyCondition && rule.Status == "True", slices.Contains(troubles, rule.Type) && rule.Status == "False":
		status.fail(fmt.Sprintf("every healthy Node has %s=%s", rule.Type, rule.Status), "give the status that an unhealthy one has")
	default:
		return rule, rule.Status != ""
	}
	return rule, false
}

var (
	percentage  = regexp.MustCompile(`^\s*(\d{1,3})\s*%\s*$`)
	numberRange = regexp.MustCompile(`^(\d{1,4})-(\d{1,4})$`)
)

func (v value) maxUnhealthy() lifecycle.Breaker {
	const mend = `write a number of machines, like 2, or a share of each pool from "0%" to "100%"`
	switch data := v.data.(type) {
	case string:
		if m := percentage.FindStringSubmatch(data); m != nil {
			if n, _ := strconv.Atoi(m[1]); n <= 100 {
				return lifecycle.Breaker{Kind: lifecycle.ByPercent, Most: n}
			}
		}
		if _, err := strconv.Atoi(data); err == nil {
			v.int() // it says to drop the quotes
		}
		v.fail(quote(data)+" is not a number or a percentage", mend)
	case int64:
		n, _ := v.intBetween(0, maxMachines)
		return lifecycle.Breaker{Kind: lifecycle.ByNumber, Most: n}
	default:
		v.mistyped("a whole number or a percentage", mend)
	}
	return lifecycle.Breaker{}
}

func (v value) unhealthyRange() (b lifecycle.Breaker, ok bool) {
	const mend = `write the least and the most, in quotes, like "[3-5]"`
	text, ok := v.data.(string)
	if !ok {
		v.mistyped("a string", mend)
		return b, false
	}
	bare := strings.ReplaceAll(text, " ", "")
	if strings.HasPrefix(bare, "[") && strings.HasSuffix(bare, "]") {
		bare = bare[1 : len(bare)-1]
	}
	m := numberRange.FindStringSubmatch(bare)
	if m == nil {
		v.fail(quote(text)+" is not a range", mend)
		return b, false
	}
	b.Kind = lifecycle.ByRange
	b.Least, _ = strconv.Atoi(m[1]) // both are a few digits
	b.Most, _ = strconv.Atoi(m[2])
	if b.Least > b.Most {
		v.fail(quote(text)+" runs backwards", fmt.Sprintf(`write "[%d-%d]"`, b.Most, b.Least))
	}
	return b, b.Least <= b.Most
}

package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Requirement is a rule that every plugin must keep.
type Requirement struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

var (
	ruleOwner     = Requirement{"owner-tag", "the first write of a create marks the resource with the cluster's name and ID, and observe classes it by that mark"}
	rulePages     = Requirement{"all-pages", "observe returns a cursor in `next` until the cloud's list has ended"}
	ruleConverges = Requirement{"converges", "observe reports each field as the task's spec has it, so that the plan after an apply is empty"}
	ruleListed    = Requirement{"lists-what-it-made", "observe reports what create made as managed, under the name of its task"}
	ruleDestroy   = Requirement{"destroys-all", "observe and delete remove all that a cluster made, also with no state and no pins"}
	ruleOnce      = Requirement{"makes-once", "a write whose answer is lost shows in observe, and a failure that may pass is of the class retry"}
	ruleLifecycle = Requirement{"lifecycle", "a cluster can be made, grown, shrunk and destroyed, and an apply with nothing to do writes nothing"}
	ruleErrors    = Requirement{"clear-errors", "what cannot work fails before any write, with the cause and a mend"}
	ruleSecrets   = Requirement{"keeps-secrets", "a machine gets its own throwaway host key, and no secret goes anywhere else"}
)

// rules has the one that a scenario is about. A diagnosis may find another.
var rules = map[string]Requirement{
	"02-neighbours":       ruleOwner,
	"04-kill":             ruleOnce,
	"04-kill-destroy":     ruleDestroy,
	"04-dropped-replies":  ruleOnce,
	"04-server-errors":    ruleOnce,
	"05-lifecycle":        ruleLifecycle,
	"10-hundred-machines": {"few-requests", "a plan's requests do not grow with the number of machines"},
	"10-throttling":       {"backs-off", "a 429 is an error of the class retry"},
	"11-credentials":      ruleErrors,
	"11-unknown-type":     ruleErrors,
	"12-user-data":        ruleSecrets,
	"13-canaries":         ruleSecrets,
	"15-ccm":              {"ccm-contract", "the cloud controller manager meets its contract, offline"},
	"19-pages":            rulePages,
	"offline":             {"offline", "the manifest's example is a valid file, with no credentials and no request"},
	"shrink":              ruleLifecycle,
}

// diagnose looks, after a failure, for a mistake that would fail any scenario.
func (r *relay) diagnose(c *testCase) {
	for _, m := range r.clusters {
		if rule, evidence := r.examine(m); evidence != "" {
			c.explain(rule, evidence)
			return
		}
	}
}

func (r *relay) examine(m *member) (Requirement, string) {
	if len(m.last.args) == 0 {
		return Requirement{}, ""
	}
	if m.last.args[0] == "destroy" && m.last.status == 0 && len(r.clusters) == 1 {
		if left := r.existing(); len(left) > 0 {
			return ruleDestroy, fmt.Sprintf("destroy succeeded, but the cloud still has %s", left[0].url())
		}
	}
	s, err := m.readState()
	if err != nil || m.last.args[0] != "apply" {
		return Requirement{}, ""
	}
	listed, err := r.survey(m.cluster, s.Cluster.ID)
	if err != nil {
		return Requirement{}, ""
	}
	var landed, reads []exchange
	r.locked(func() { landed, reads = slices.Clone(r.landed), slices.Clone(r.surveyed) })

	// unlisted says why something that a write has made is not among the listed.
	unlisted := func(name string, made exchange, othersListed bool) (Requirement, string) {
		switch shown := slices.ContainsFunc(reads, func(e exchange) bool { return hasWord(string(e.reply), name) }); {
		case !bytes.Contains(bytes.Join(decodings([]byte(made.key())), nil), []byte(s.Cluster.ID)):
			return ruleOwner, fmt.Sprintf("observe does not find %s, which %s %s made without the cluster's ID, %s", name, made.method, made.uri, s.Cluster.ID)
		case othersListed && !shown:
			return rulePages, fmt.Sprintf("observe finds only some of a kind: %s is on none of the pages that it read", name)
		}
		return ruleListed, fmt.Sprintf("observe does not find %s, which %s %s made", name, made.method, made.uri)
	}
	for _, machine := range s.Roster.Machines {
		made := slices.IndexFunc(landed, func(e exchange) bool { return makesMachine(e) && strings.Contains(e.key(), machine.Name) })
		if made >= 0 && !slices.ContainsFunc(listed, func(key string) bool { return r.isMachine(key) && strings.HasSuffix(key, "/"+machine.Name) }) {
			return unlisted(machine.Name, landed[made], slices.ContainsFunc(listed, r.isMachine))
		}
	}

	// Without the key, the scenarios cannot tell which requests make machines.
	if m.last.status == 0 && !slices.ContainsFunc(landed, makesMachine) {
		return ruleSecrets, "no request gave a machine its host key, so Slipway could log in to none; pass on access.user_data, or access.host_key"
	}

	var p plan
	if m.last.status != 0 || json.Unmarshal([]byte(m.run(faults{}, planning()...).stdout), &p) != nil {
		return Requirement{}, ""
	}
	for _, change := range p.Changes {
		made := slices.IndexFunc(landed, func(e exchange) bool { return strings.Contains(e.key(), change.Name) })
		switch {
		case change.Action == "create" && made >= 0:
			return unlisted(change.Name, landed[made], slices.ContainsFunc(listed, func(key string) bool { return strings.HasPrefix(key, change.Kind+"/") }))
		case (change.Action == "update" || change.Action == "replace") && len(change.Fields) > 0:
			field := change.Fields[0]
			return ruleConverges, fmt.Sprintf("right after apply, the plan would %s the %s %s: its %s is observed as %s, and wanted as %s",
				change.Action, change.Kind, change.Name, field.Name, compact(field.Old), compact(field.New))
		}
	}
	return Requirement{}, ""
}

func compact(value json.RawMessage) string {
	var out bytes.Buffer
	if json.Compact(&out, value) != nil {
		return "(not shown)"
	}
	return out.String()
}

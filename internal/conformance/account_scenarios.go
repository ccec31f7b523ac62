package conformance

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
)

// basicScenario has no faults. In an account, all others that write wait for it.
const basicScenario = "05-lifecycle"

// shortestCanary keeps a token such as "test" from being found everywhere.
const shortestCanary = 12

func scenarioNames() (names []string) {
	for _, c := range slices.Concat(scenarios...) {
		names = append(names, c.name)
	}
	slices.Sort(names)
	return names
}

// waves are the chosen scenarios: the basic one and those that write nothing, and then the rest.
func (a *Account) waves() (first, rest []scenario) {
	for _, c := range slices.Concat(scenarios...) {
		if c.name == "19-pages" {
			c.run = growPastAPage // the size of a page is the cloud's to choose
		}
		switch {
		case len(a.options.Scenarios) > 0 && !slices.Contains(a.options.Scenarios, c.name):
		case slices.Contains([]string{basicScenario, "15-ccm", "offline"}, c.name):
			first = append(first, c)
		default:
			rest = append(rest, c)
		}
	}
	return first, rest
}

// unjudgeable gives the reason for each scenario that cannot be judged from outside.
func (a *Account) unjudgeable(s *session) map[string]string {
	reasons := map[string]string{
		"01-sweep":          "the suite cannot plant leftovers and volumes in this cloud",
		"01-blocker":        "the suite cannot plant a stranger's machine in this cloud",
		"02-shared-network": "the suite cannot make a network of the user's in this cloud",
		"11-quota":          "the suite cannot set this cloud's quota",
		"21-lag":            "the suite cannot make this cloud's lists lag",
		"22-foreign-tag":    "the suite cannot add a tag behind the plugin's back",
		"22-foreign-rule":   "the suite cannot add a firewall rule behind the plugin's back",
		"drift":             "the suite cannot change a resource behind the plugin's back",
		"roll":              "the suite cannot withdraw a type or an image in this cloud",
		"size":              "its limit is for the plugins that are built in",
	}
	if a.options.Machines < 100 {
		reasons["10-hundred-machines"] = "it makes 100 machines; allow that with --machines 100"
	}
	if !s.supports(abi.KeyPoolType) {
		reasons["11-unknown-type"] = "the plugin has no machine types"
	}
	if !slices.Contains(s.manifest.Interfaces, abi.InterfaceCCM) {
		reasons["15-ccm"] = "the plugin has no cloud controller manager"
	}
	elsewhere := slices.ContainsFunc(s.manifest.Permissions.Credentials, func(c abi.Credential) bool {
		return len(c.Env) == 0 || c.Tool != "" || a.file.cloud()[c.FileKey] != nil
	})
	values := slices.Collect(maps.Values(s.Provider.Credentials))
	reason := ""
	switch {
	case len(s.manifest.Permissions.Credentials) == 0:
		reasons["11-credentials"] = "the plugin has no credential"
	case elsewhere || len(values) == 0:
		reason = "a credential may come from elsewhere than the manifest's variables, so the suite does not know it"
	case slices.ContainsFunc(values, func(value string) bool { return len(value) < shortestCanary }):
		reason = fmt.Sprintf("a credential has fewer than %d characters, too few to search for", shortestCanary)
		reasons["12-user-data"] = reason
	}
	if reason != "" {
		reasons["11-credentials"], reasons["13-canaries"] = reason, reason
	}
	return reasons
}

// growPastAPage passes only if the traffic shows that the machines filled more than a page.
func growPastAPage(s *session, r Reporter) {
	s.try(r, Options{}, func(t *trial) {
		machines := s.account.options.Machines
		c := t.cluster("prod", Default).resize(1, machines-1)
		before := t.inventory()
		c.apply()
		o := c.requireEmptyPlan(fmt.Sprintf("with %d machines", machines))
		paged := o.pagedThrough(c.state())
		c.destroy(before)
		if !paged {
			t.Skipf("no list of %d machines took a second page; raise --machines, or make the cloud's pages smaller", machines)
		}
	})
}

// pagedThrough reports whether it took several replies from one path to name all the machines.
func (o outcome) pagedThrough(s stored) bool {
	named := map[string]map[string]bool{}
	whole := map[string]bool{}
	for _, e := range o.exchanges {
		path, _, _ := strings.Cut(e.uri, "?")
		if named[path] == nil {
			named[path] = map[string]bool{}
		}
		n := 0
		for _, machine := range s.Roster.Machines {
			if bytes.Contains(e.reply, []byte(machine.Name)) {
				named[path][machine.Name] = true
				n++
			}
		}
		whole[path] = whole[path] || n == len(s.Roster.Machines)
	}
	for path, names := range named {
		if len(names) == len(s.Roster.Machines) && !whole[path] {
			return true
		}
	}
	return false
}

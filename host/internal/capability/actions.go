package capability

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
)

// actions is what the host knows of an API whose requests name what they do. Its lists are for [listed].
type actions struct {
	name  *regexp.Regexp
	reads []string
	// closed are the actions that mint or reveal a credential.
	closed []string
	// onlyReads closes everything else as well.
	onlyReads bool
}

// listed ignores case. In a pattern a "*" at either end stands for any text.
func listed(patterns []string, name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		start, end, open := strings.Cut(strings.ToLower(pattern), "*")
		return name == start || open && strings.HasPrefix(name, start) && strings.HasSuffix(name, end)
	})
}

// permit says whether a plugin may ever send an action.
func (a actions) permit(action string) error {
	switch {
	case !a.name.MatchString(action):
		return fmt.Errorf("%.63q is not the name of an action", action)
	case listed(a.closed, action), a.onlyReads && !listed(a.reads, action):
		return fmt.Errorf("%s could mint or reveal a credential", action)
	}
	return nil
}

func (a actions) checkRule(rule abi.Rule) error {
	if len(rule.Actions) == 0 || len(rule.Methods) > 0 || rule.Path != "" || rule.Read {
		return errors.New("it needs actions, and can have no methods, path or read")
	}
	for _, action := range rule.Actions {
		if err := a.permit(action); err != nil {
			return err
		}
	}
	return nil
}

// useAction finds the rule of a request whose action is known, and notes it there.
func (e *endpoint) useAction(r *request, action string, read bool, level access) error {
	r.action, r.write = action, !read
	i := slices.IndexFunc(e.rules, func(rule rule) bool { return slices.Contains(rule.Actions, action) })
	switch {
	case i < 0:
		return errNoRule
	case r.write && level < useWrites:
		return errors.New(onlyInWrites)
	}
	r.rule = e.rules[i]
	return nil
}

// onlyHeaders refuses all but the plainest, and those that are named in their canonical form.
func onlyHeaders(r *request, more ...string) error {
	for name := range r.header {
		if name != "Accept" && name != "Content-Type" && name != "User-Agent" && !slices.Contains(more, name) {
			return fmt.Errorf("only the host may set the header %s", name)
		}
	}
	return nil
}

package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/node/protocol"
)

// claimsPath lists what can be taken back. A claim is in it from before its change until after that is undone.
const claimsPath = workDir + "/claims.json"

// The kinds of things that are claimed, in the order in which they are given up.
const (
	claimKeys         = "the keys of"
	claimUnit         = "the unit"
	claimFile         = "the file"
	claimSysctl       = "the sysctl"
	claimCommand      = "the step"
	claimTrust        = "the trusted CAs"
	claimPackageProxy = "the package manager's proxy"
)

var claimOrder = []string{claimKeys, claimUnit, claimFile, claimSysctl, claimCommand, claimTrust, claimPackageProxy}

// claim is something that a revocable step changes, with how it was before.
type claim struct {
	Kind string `json:"kind"`
	Name string `json:"name,omitempty"`

	File *original `json:"file,omitempty"`
	// Value is nil for a sysctl that the kernel did not have yet.
	Value   *string `json:"value,omitempty"`
	Enabled bool    `json:"enabled,omitempty"`
	Active  bool    `json:"active,omitempty"`
}

func (c claim) is(other claim) bool { return c.Kind == other.Kind && c.Name == other.Name }

// claims keeps the record on the machine, so that it is right whichever plans reached their end there.
type claims struct{ job }

func (c claims) wanted() (all []claim) {
	add := func(kind string, names ...string) {
		for _, name := range names {
			all = append(all, claim{Kind: kind, Name: name})
		}
	}
	for _, step := range c.plan.Steps {
		switch {
		case !step.Revocable:
		case step.File != nil:
			add(claimFile, step.File.Path)
		case step.Unit != nil:
			add(claimUnit, step.Unit.Name)
		case step.Kernel != nil:
			modules, sysctls := kernel{job{c.runner, step}}.files()
			add(claimFile, modules, sysctls)
			add(claimSysctl, slices.Sorted(maps.Keys(step.Kernel.Sysctls))...)
		case step.Command != nil:
			add(claimCommand, step.Name)
		case step.Keys != nil:
			add(claimKeys, step.Keys.User)
		case step.Trust != nil:
			add(claimTrust, "")
		case step.PackageProxy != nil:
			add(claimPackageProxy, "")
		}
	}
	return all
}

// compare returns the claims that stay, those that are to be given up, and those to be made.
func (c claims) compare() (kept, dropped, fresh []claim, err error) {
	var held []claim
	data, err := os.ReadFile(c.path(claimsPath))
	if err == nil {
		err = json.Unmarshal(data, &held)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil, fmt.Errorf("reading %s: %w", claimsPath, err)
	}
	wanted := c.wanted()
	for _, one := range held {
		if slices.ContainsFunc(wanted, one.is) {
			kept = append(kept, one)
		} else {
			dropped = append(dropped, one)
		}
	}
	return kept, dropped, slices.DeleteFunc(wanted, func(one claim) bool { return slices.ContainsFunc(held, one.is) }), nil
}

func (c claims) satisfied(context.Context) bool {
	_, dropped, fresh, err := c.compare()
	return err == nil && len(dropped)+len(fresh) == 0
}

func (c claims) apply(ctx context.Context, _ string) error {
	kept, dropped, fresh, err := c.compare()
	if err != nil {
		return err
	}
	slices.SortStableFunc(dropped, func(a, b claim) int {
		return cmp.Compare(slices.Index(claimOrder, a.Kind), slices.Index(claimOrder, b.Kind))
	})
	for _, one := range dropped {
		what := strings.TrimSpace(one.Kind + " " + one.Name)
		c.log.Printf("%s: taking back %s", c.step.Name, what)
		if err := c.giveUp(ctx, one); err != nil {
			return fmt.Errorf("taking back %s: %w", what, err)
		}
	}
	if err := c.reload(ctx, dropped); err != nil {
		return err
	}
	for _, one := range fresh {
		if err := c.inspect(ctx, &one); err != nil {
			return err
		}
		kept = append(kept, one)
	}
	data, err := json.Marshal(kept)
	if err != nil {
		return err
	}
	return c.writeFile(abi.File{Path: claimsPath, Content: string(data), Mode: 0o600})
}

func (c claims) inspect(ctx context.Context, one *claim) (err error) {
	switch one.Kind {
	case claimFile:
		one.File, err = c.readOriginal(one.Name)
	case claimSysctl:
		if value, err := os.ReadFile(c.sysctlPath(one.Name)); err == nil {
			one.Value = new(string(value))
		}
	case claimUnit:
		one.Enabled, one.Active = unitIs(ctx, "enabled", one.Name), unitIs(ctx, "active", one.Name)
	}
	return err
}

// giveUp can be repeated, and allows for a change that was never made.
func (c claims) giveUp(ctx context.Context, one claim) error {
	switch one.Kind {
	case claimKeys:
		return c.setKeys(ctx, protocol.Keys{User: one.Name})
	case claimUnit:
		return errors.Join(c.switchOff(ctx, one.Active, "stop", "active", one.Name), c.switchOff(ctx, one.Enabled, "disable", "enabled", one.Name))
	case claimFile:
		return c.putBack(one.Name, one.File)
	case claimSysctl:
		// A setting goes with its interface.
		if now, err := os.ReadFile(c.sysctlPath(one.Name)); err == nil && one.Value != nil && string(now) != *one.Value {
			// Some, once set, stay so until a reboot.
			if err := os.WriteFile(c.sysctlPath(one.Name), []byte(*one.Value), 0o644); err != nil {
				c.log.Printf("%s: it keeps its value until the next boot: %v", c.step.Name, err)
			}
		}
		// The value may be from before the node was set up, and forwarding has more than one name.
		return c.keepNodeSysctls()
	case claimCommand:
		return job{c.runner, protocol.Step{NodeTask: abi.NodeTask{Name: one.Name}}}.forget()
	case claimTrust:
		return c.setTrust(ctx, nil)
	case claimPackageProxy:
		return c.setPackageProxy(nil)
	}
	return nil
}

// switchOff leaves a unit that was on before. systemctl fails on one that does not exist, which is off too.
func (c claims) switchOff(ctx context.Context, wasOn bool, verb, condition, unit string) error {
	if wasOn {
		return nil
	}
	if err := c.exec(ctx, "systemctl", verb, "--quiet", unit); err != nil && unitIs(ctx, condition, unit) {
		return err
	}
	return nil
}

// reload has systemd forget the files that went, and the system's own units run without them.
func (c claims) reload(ctx context.Context, dropped []claim) error {
	if !slices.ContainsFunc(dropped, func(one claim) bool { return one.Kind == claimFile && strings.Contains(one.Name, "/systemd/") }) {
		return nil
	}
	if err := c.exec(ctx, "systemctl", "daemon-reload"); err != nil {
		return err
	}
	for _, one := range dropped {
		if one.Kind == claimUnit && one.Active {
			if err := c.exec(ctx, "systemctl", "try-restart", one.Name); err != nil {
				return fmt.Errorf("%w%s", err, journal(ctx, one.Name))
			}
		}
	}
	return nil
}

package steps

import (
	"context"
	"fmt"
	"os"
	"regexp"

	"github.com/slipway/slipway/abi"
)

var unitName = regexp.MustCompile(`^\w[\w@:.\\-]*\.[a-z]+$`)

type unit struct{ job }

func (u unit) file() abi.File {
	return abi.File{Path: "/etc/systemd/system/" + u.step.Unit.Name, Content: u.step.Unit.Content}
}

func (u unit) unchanged() bool {
	return u.stamped() && (u.step.Unit.Content == "" || u.hasFile(u.file()))
}

func (u unit) satisfied(ctx context.Context) bool {
	return u.unchanged() && unitIs(ctx, "active", u.step.Unit.Name) && unitIs(ctx, "enabled", u.step.Unit.Name)
}

func unitIs(ctx context.Context, condition, name string) bool {
	_, is := query(ctx, "systemctl", "is-"+condition, "--quiet", name)
	return is
}

func (u unit) apply(ctx context.Context, _ string) error {
	name := u.step.Unit.Name
	if !unitName.MatchString(name) {
		return fmt.Errorf("%q is not the name of a systemd unit", name)
	}
	_, err := os.Stat(u.path(u.file().Path))
	isNew := err != nil && u.step.Unit.Content != ""
	if u.step.Unit.Content != "" {
		if err := u.writeFile(u.file()); err != nil {
			return err
		}
	}
	if err := u.exec(ctx, "systemctl", "enable", "--quiet", "--no-reload", name); err != nil {
		return err
	}
	// A reload is slow, and systemd finds a unit that is new to it without one.
	if !isNew || u.shadowsAnother(name) {
		if err := u.exec(ctx, "systemctl", "daemon-reload"); err != nil {
			return err
		}
	}
	if err := u.exec(ctx, "systemctl", "restart", name); err != nil {
		return fmt.Errorf("%w%s", err, journal(ctx, name))
	}
	return u.writeStamp()
}

// shadowsAnother reports whether the image came with a unit of this name.
func (u unit) shadowsAnother(name string) bool {
	_, err := os.Stat(u.path("/lib/systemd/system", name))
	return err == nil
}

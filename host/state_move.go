package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/slipway/slipway/host/internal/state"
)

// MoveStateOptions are optional settings for [Cluster.MoveState].
type MoveStateOptions struct {
	// Confirm is as in [ChangeOptions].
	Confirm func(*Plan) error
}

// MoveState carries the state to a folder, to s3://bucket/prefix or to kubernetes://namespace/name,
// with the plugin's files and a copy of the backups. The old place is left with a marker that
// points to the new. The cluster file is not changed: an [EventNotice] says what to put in it.
func (c *Cluster) MoveState(ctx context.Context, destination string, options MoveStateOptions) (*Plan, error) {
	report, err := c.moveState(ctx, destination, options)
	return report, c.safe(err)
}

func (c *Cluster) moveState(ctx context.Context, destination string, options MoveStateOptions) (report *Plan, err error) {
	at, err := state.ParseLocation(destination)
	if err != nil {
		return nil, fmt.Errorf("that is no place for the state: %w; name %s", err, state.Forms)
	}
	if scheme, _, found := strings.Cut(destination, ":"); found && at.Dir != "" && (strings.EqualFold(scheme, "s3") || strings.EqualFold(scheme, "kubernetes")) {
		return nil, fmt.Errorf("that would be a folder, since it lacks the two slashes after %s:; name %s", scheme, state.Forms)
	}
	to, err := c.openStore(at)
	if err != nil {
		return nil, err
	}
	from, err := c.origin(ctx, to)
	if err != nil {
		return nil, err
	}
	_, err = state.Move(ctx, from, to, state.MoveOptions{Command: "state move", Keys: c.keyring(), Cluster: c.spec.Name, Confirm: func(moved *state.Moved) error {
		if report = c.planMove(moved, from, at); options.Confirm == nil {
			return nil
		}
		return options.Confirm(report)
	}})
	if err != nil {
		return report, err
	}
	if at != c.spec.State {
		c.notice("Put this in %s, above its first table, and in your team's copies:\n%s", filepath.Base(c.spec.Path), c.keysAfterMove(from, at))
	}
	return report, nil
}

// origin is the file's store, unless the file was changed before the move to that store was finished.
func (c *Cluster) origin(ctx context.Context, to state.Store) (state.Store, error) {
	if c.store.String() != to.String() {
		return c.store, nil
	}
	_, err := c.store.Load(ctx)
	if moved, ok := errors.AsType[*state.MovedError](err); ok && moved.Arriving {
		at, err := state.ParseLocation(moved.From)
		if err != nil {
			return nil, fmt.Errorf("the marker in %s does not say where the state came from: %w; name the old place in the cluster file, and run this again", to, err)
		}
		return c.openStore(at)
	}
	return c.store, nil
}

func (c *Cluster) planMove(moved *state.Moved, from state.Store, at state.Location) *Plan {
	report := &Plan{Changes: []Change{}}
	if moved.Already {
		return report
	}
	was, _ := json.Marshal(moved.From) // a string has no way to fail
	now, _ := json.Marshal(moved.To)
	change := Change{Action: ActionUpdate, Kind: "state", Name: c.spec.Name, Fields: []Field{{Name: "location", Old: printableJSON(was), New: printableJSON(now)}}}
	if moved.Resumed {
		change.Reason = "an earlier move began it"
	}
	report.Changes = append(report.Changes, change)
	if moved.Backups > 0 {
		report.warn("the backups are copied, and stay in %s too; delete those when you no longer want them", from.Backups())
	}
	if moved.BackupsLeft > 0 {
		report.warn("the backups stay in %s, since a Secret has no room for them", from.Backups())
	}
	if at.Namespace != "" && at.Context == "" {
		report.warn("%s is in whichever cluster is the kubeconfig's current context; ?context=NAME after it pins that", at)
	}
	return report
}

func (p *Plan) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, printable(fmt.Sprintf(format, args...)))
}

// keysAfterMove returns lines for the cluster file.
func (c *Cluster) keysAfterMove(from state.Store, at state.Location) string {
	var keys struct {
		State   string `toml:"state"`
		Backups string `toml:"backups,omitempty"`
	}
	keys.State = c.asInFile(at.String())
	if at.Namespace != "" && c.spec.Backups == (state.Location{}) && from.Backups() != nil {
		keys.Backups = c.asInFile(from.Backups().String())
	}
	lines, _ := toml.Marshal(keys) // strings have no way to fail
	return strings.TrimSpace(string(lines))
}

// asInFile makes a path under the cluster file's folder relative, so that the two can be copied together.
func (c *Cluster) asInFile(place string) string {
	dir, err := filepath.Abs(filepath.Dir(c.spec.Path))
	if err != nil || state.IsURL(place) {
		return place
	}
	if relative, err := filepath.Rel(dir, place); err == nil && filepath.IsLocal(relative) && !strings.HasPrefix(relative, "~") {
		return filepath.ToSlash(relative)
	}
	return place
}

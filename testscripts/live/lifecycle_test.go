// Package live takes a small cluster through its life on a real account. That
// costs money, so it needs the build tag live and a provider named on purpose.
// Without the tag, the same steps are rehearsed on a simulator.
package live

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/BurntSushi/toml"
)

const (
	buildTime, destroyTime = 40 * time.Minute, 30 * time.Minute
	// stopTime is how long an interrupted command gets to record its writes.
	stopTime     = time.Minute
	destroyTries = 3

	fileVariable = "SLIPWAY_LIVE_FILE"
)

// places gives, for each provider that needs no more, its key for where the cluster is and a default.
var places = map[string]struct{ key, value string }{
	"hetzner": {"location", "fsn1"},
	"aws":     {"region", "us-east-1"},
}

// lifecycle is one cluster's, from nothing to nothing.
type lifecycle struct {
	provider string
	// place is empty for the default.
	place string
	// file, in place of that, is a cluster file whose [cloud] and [network] are taken.
	file    string
	private bool
	// infraOnly is for a simulator, whose machines do not boot.
	infraOnly bool

	cli string
	env []string
	// parent gets the cluster's folder, which is kept if anything fails.
	parent string
	log    io.Writer

	name, dir string
}

// run always ends with a destroy, also if ctx is cancelled.
func (l *lifecycle) run(ctx context.Context) error {
	if err := l.prepare(); err != nil {
		return err
	}
	byHand := fmt.Sprintf("%s destroy --delete-volumes -f %s", l.cli, filepath.Join(l.dir, "cluster.toml"))
	_, _ = fmt.Fprintf(l.log, "Making the cluster %s on %s. If this test is killed, run:\n  %s\n", l.name, l.provider, byHand)

	building, cancel := context.WithTimeout(ctx, buildTime)
	defer cancel()
	err := l.build(building)

	destroying, cancel := context.WithTimeout(context.WithoutCancel(ctx), destroyTime)
	defer cancel()
	if failure := l.destroy(destroying); failure != nil {
		err = errors.Join(err, fmt.Errorf("%w; the cluster %s may still cost money, so run `%s`", failure, l.name, byHand))
	}
	if err != nil {
		return fmt.Errorf("%w\nthe cluster file and a trace are in %s", err, l.dir)
	}
	return os.RemoveAll(l.dir)
}

func (l *lifecycle) prepare() error {
	type table = map[string]any
	l.name = "live-" + strings.ToLower(rand.Text()[:10])
	settings := table{"name": l.name, "provider": l.provider, "workers": table{"general": table{"count": 1}}}
	switch place, known := places[l.provider]; {
	case l.provider == "":
		return errors.New("this test makes machines that cost money; name the cloud, as in `make live PROVIDER=hetzner`")
	case l.file != "" && l.place == "":
		var given table
		if _, err := toml.DecodeFile(l.file, &given); err != nil {
			return fmt.Errorf("%s: %w", fileVariable, err)
		}
		settings["cloud"], settings["network"] = given["cloud"], given["network"]
	case known && l.file == "":
		settings["cloud"] = table{place.key: cmp.Or(l.place, place.value)}
	default:
		return fmt.Errorf("for %s, set %s to the absolute path of a cluster file, and leave PLACE out", l.provider, fileVariable)
	}
	if l.private {
		network := table{"private": true}
		given, _ := settings["network"].(table)
		maps.Copy(network, given)
		settings["network"] = network
	}
	file, err := toml.Marshal(settings)
	if err != nil {
		return err
	}
	// The user's own key is neither read nor made, and destroy needs none.
	key, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	l.env = append(slices.Clone(l.env), "SLIPWAY_KEY="+key.String())
	if l.dir, err = os.MkdirTemp(l.parent, "slipway-"+l.name+"-"); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(l.dir, "cluster.toml"), file, 0o600)
}

func (l *lifecycle) build(ctx context.Context) error {
	var until []string
	if l.infraOnly {
		until = []string{"--until", "infra"}
	}
	// apply succeeds only once a pod has run on each node, and DNS has answered it.
	if made, err := l.changes(ctx, append([]string{"apply", "--yes", "--wait", "15m"}, until...)...); err != nil {
		return err
	} else if len(made) == 0 {
		return errors.New("apply made nothing")
	}
	if left, err := l.changes(ctx, append([]string{"plan"}, until...)...); err != nil {
		return err
	} else if len(left) > 0 {
		return fmt.Errorf("the plan after apply is not empty: %s", left)
	}
	if l.infraOnly {
		return nil
	}
	var status struct {
		Machines []struct {
			Role  string
			Ready bool
		}
	}
	if err := l.slipway(ctx, &status, "status"); err != nil {
		return err
	}
	ready := 0
	for _, machine := range status.Machines {
		if machine.Ready && machine.Role != "bastion" {
			ready++
		}
	}
	if ready != 2 {
		return fmt.Errorf("%d nodes are ready, not 2: %+v", ready, status.Machines)
	}
	return nil
}

func (l *lifecycle) destroy(ctx context.Context) error {
	// The state is saved before the first write, so with none nothing was made.
	text, err := os.ReadFile(filepath.Join(l.dir, ".slipway", l.name, "state.json"))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var state struct{ Cluster struct{ ID string } }
	if err := json.Unmarshal(text, &state); err != nil {
		return err
	}
	args := []string{"destroy", "--yes", "--delete-volumes", "--id", state.Cluster.ID}
	for range destroyTries {
		if _, err = l.changes(ctx, args...); err == nil {
			break
		}
	}
	if err != nil {
		return err
	}
	// With the state gone, this one judges by the cloud alone.
	left, err := l.changes(ctx, args...)
	if err == nil && len(left) > 0 {
		err = fmt.Errorf("a second destroy found more: %s", left)
	}
	return err
}

// changes runs a command that prints a plan.
func (l *lifecycle) changes(ctx context.Context, args ...string) ([]json.RawMessage, error) {
	var plan struct{ Changes []json.RawMessage }
	err := l.slipway(ctx, &plan, append(slices.Clone(args), "--trace", "trace.log")...)
	if err == nil && plan.Changes == nil {
		err = fmt.Errorf("slipway %s printed no plan", args[0])
	}
	return plan.Changes, err
}

func (l *lifecycle) slipway(ctx context.Context, result any, args ...string) error {
	_, _ = fmt.Fprintln(l.log, "$ slipway", strings.Join(args, " "))
	var stdout bytes.Buffer
	cmd := exec.CommandContext(ctx, l.cli, append(args, "-o", "json")...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = l.dir, l.env, &stdout, l.log
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, stopTime
	err := cmd.Run()
	if err == nil {
		err = json.Unmarshal(stdout.Bytes(), result)
	}
	if err != nil {
		return fmt.Errorf("slipway %s: %w", args[0], err)
	}
	return nil
}

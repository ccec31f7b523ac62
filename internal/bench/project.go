package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// project is a folder with a cluster file, which is also the CLI's home. Its caches start empty.
type project struct {
	slipway, dir string
	env          []string
}

func newProject(slipway string, env ...string) (*project, error) {
	slipway, err1 := filepath.Abs(slipway)
	// Not in /tmp, which may be in memory, where saving the state would cost nothing.
	dir, err2 := os.MkdirTemp("/var/tmp", "slipway-bench-")
	return &project{slipway, dir, append(env, "HOME="+dir, "AWS_EC2_METADATA_DISABLED=true")}, errors.Join(err1, err2)
}

func (p *project) remove() { _ = os.RemoveAll(p.dir) }

// measure runs the CLI, which must succeed.
func (p *project) measure(ctx context.Context, args ...string) (c cost, err error) {
	self, err := os.Executable()
	if err != nil {
		return c, err
	}
	cmd := exec.CommandContext(ctx, self, append([]string{launcherWord, p.slipway}, args...)...)
	cmd.Dir, cmd.Env = p.dir, p.env
	out, err := output(cmd)
	if err == nil {
		err = json.Unmarshal(out, &c)
	}
	return c, err
}

// repeat returns the medians of so many measurements.
func repeat(times int, measure func() (cost, error)) (_ cost, err error) {
	costs := make([]cost, times)
	for i := range costs {
		if costs[i], err = measure(); err != nil {
			return cost{}, err
		}
	}
	return medians(costs), nil
}

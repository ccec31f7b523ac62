// Package conda installs programs from conda-forge for tests, outside the checkout.
package conda

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// sealName marks an installation as complete.
const sealName = ".complete"

// Program is one release of a program, which `go run ./internal/NAME/install` installs.
type Program struct {
	Name, Version string
	// Variable names the installation's folder, for tests that run as another user.
	Variable string
	// Packages are what micromamba is asked for.
	Packages []string
}

func (p Program) home() (string, error) {
	if dir := os.Getenv(p.Variable); dir != "" {
		return dir, nil
	}
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "slipway-dev", p.Name+"-"+p.Version), err
}

// Installed returns the installation's folder.
func (p Program) Installed() (string, error) {
	dir, err := p.home()
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(dir, sealName)); err != nil {
		return "", fmt.Errorf("%s is not installed in %s; run `go run ./internal/%[1]s/install`", p.Name, dir)
	}
	return dir, nil
}

// Install fetches the program unless it is there already, and returns its folder.
func (p Program) Install(ctx context.Context, progress io.Writer) (string, error) {
	dir, err := p.home()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}
	defer lock.Close()
	if _, err := p.Installed(); err == nil {
		return dir, nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", errors.New("micromamba, which fetches " + p.Name + " from conda-forge, is not on PATH; " +
			"it is one file, and https://mamba.readthedocs.io has it under Micromamba Installation")
	}
	// micromamba replaces an environment that an interrupted run left, and refuses any other folder.
	cmd := exec.CommandContext(ctx, "micromamba", append([]string{"create", "--quiet", "--yes", "--prefix", dir,
		"--override-channels", "--channel", "conda-forge"}, p.Packages...)...)
	cmd.Stdout, cmd.Stderr = progress, progress
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("installing %s: %w", p.Name, err)
	}
	return dir, os.WriteFile(filepath.Join(dir, sealName), nil, 0o644)
}

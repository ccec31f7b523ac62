package gobuild

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
)

const modulePath = "github.com/slipway/slipway"

// Root finds the source of the running program's own version of this module.
func Root() (string, error) {
	// Without -trimpath a binary knows its source: a checkout, or the module cache.
	if _, file, _, ok := runtime.Caller(0); ok && filepath.IsAbs(file) {
		root := filepath.Join(file, "..", "..", "..", "..")
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			return root, nil
		}
	}
	root, err := askGo(version())
	if err != nil {
		return "", fmt.Errorf("finding slipway's own source: %w", err)
	}
	return root, nil
}

// askGo finds a version in the module cache or, with none, the checkout that
// holds the working directory.
func askGo(version string) (string, error) {
	dir, args := "", []string{"list", "-m", "-json", modulePath}
	if version != "" {
		dir, args = os.TempDir(), []string{"mod", "download", "-json", modulePath + "@" + version}
	}
	out, err := runGo(dir, nil, args...)
	if err != nil {
		return "", err
	}
	var module struct{ Dir string }
	if err := json.Unmarshal([]byte(out), &module); err != nil {
		return "", err
	}
	if module.Dir == "" {
		return "", errors.New("it is gone; use a slipway from `make build`")
	}
	return module.Dir, nil
}

// version is empty unless the module came from the module cache.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if module.Path == modulePath && module.Sum != "" && module.Replace == nil {
			return module.Version
		}
	}
	return ""
}

// sourceDirs lists the folders of the module that the target is built from.
func (t Target) sourceDirs(root string) ([]string, error) {
	out, err := t.run(root, "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", t.Package)
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' }), err
}

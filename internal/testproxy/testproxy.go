// Package testproxy gives tests a checkout as a published Go module.
package testproxy

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const module = "github.com/slipway/slipway"

// Files lists what a commit of the whole checkout would hold.
func Files(checkout string) ([]string, error) {
	out, err := exec.Command("git", "-c", "safe.directory=*", "-C", checkout, "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output()
	if err != nil {
		return nil, fmt.Errorf("git ls-files in %s: %w", checkout, err)
	}
	return slices.DeleteFunc(strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 }), func(name string) bool {
		_, err := os.Stat(filepath.Join(checkout, name))
		return errors.Is(err, fs.ErrNotExist) // deleted, and not yet committed
	}), nil
}

// Publish makes the folder proxy a GOPROXY that has the checkout as its one version.
func Publish(checkout, version, proxy string) error {
	zipped, err := pack(checkout, version)
	if err != nil {
		return err
	}
	goMod, err := os.ReadFile(filepath.Join(checkout, "go.mod"))
	if err != nil {
		return err
	}
	dir := filepath.Join(proxy, module, "@v")
	err = os.MkdirAll(dir, 0o755)
	for name, content := range map[string][]byte{
		"list": []byte(version + "\n"), version + ".info": []byte(`{"Version":"` + version + `"}`), version + ".mod": goMod, version + ".zip": zipped,
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	return err
}

func pack(checkout, version string) ([]byte, error) {
	names, err := Files(checkout)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Clone(names) {
		if dir, file := path.Split(name); dir != "" && file == "go.mod" { // another module's
			names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, dir) })
		}
	}
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(checkout, name))
		if err != nil {
			return nil, err
		}
		file, err := archive.Create(module + "@" + version + "/" + name)
		if err != nil {
			return nil, err
		}
		if _, err := file.Write(content); err != nil {
			return nil, err
		}
	}
	err = archive.Close()
	return zipped.Bytes(), err
}

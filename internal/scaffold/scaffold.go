// Package scaffold writes the provider that `slipway plugin new` starts an author with.
//
// The template is the package in the folder acme, which is built, tested and linted with the
// rest of this module. Its name is replaced as text, so no identifier there may hold it.
package scaffold

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// SDKModule is the module that a provider depends on.
const SDKModule = "github.com/slipway/slipway"

const (
	templateName = "acme"
	templatePath = SDKModule + "/internal/scaffold/" + templateName
	// goVersion is that of SDKModule's go.mod.
	goVersion = "1.26.0"
)

//go:embed acme
var template embed.FS

// Provider describes what to write.
type Provider struct {
	// Name defaults to the folder's, without a prefix such as "slipway-".
	Name string
	// Module is the Go module's path. It defaults to one at example.com.
	Module string
	// SDK is the version of [SDKModule] to require. With none, go mod tidy chooses the latest.
	SDK string
}

var (
	usualPrefix = regexp.MustCompile(`^slipway-(plugin-|provider-)?`)
	validName   = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$`)
	// reservedName would give variables, such as AWS_TOKEN, that the host keeps from plugins.
	reservedName = regexp.MustCompile(`^((slipway|aws|os|google|gce|cloudsdk|azure|arm|govc|vsphere)(-|$)|kubeconfig|kubevirt-kubeconfig)`)
	validModule  = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*(\.[a-z0-9-]+)+(/\w([\w.~-]*\w)?)*$`)
)

// Write writes a provider into dir, and returns it with its defaults filled in. If
// one of its files is there already, or cannot be written, none is.
func Write(dir string, p Provider) (Provider, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return p, err
	}
	p.Name = cmp.Or(p.Name, usualPrefix.ReplaceAllString(strings.ToLower(filepath.Base(absolute)), ""))
	p.Module = cmp.Or(p.Module, "example.com/"+p.Name)
	switch {
	case !validName.MatchString(p.Name):
		return p, fmt.Errorf("%q cannot be a plugin's name; give one with --name, of up to 40 small letters, digits and hyphens, that starts with a letter", p.Name)
	case reservedName.MatchString(p.Name):
		return p, fmt.Errorf("a plugin named %q would read %s_TOKEN, and such variables are for Slipway's own logins; give another name with --name", p.Name, variable(p.Name))
	case !validModule.MatchString(p.Module), p.Module == SDKModule:
		return p, fmt.Errorf("%q cannot be the module's path; give --module one such as github.com/you/slipway-%s", p.Module, p.Name)
	}
	files, err := p.files()
	if err != nil {
		return p, err
	}
	return p, create(dir, files)
}

func variable(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

func (p Provider) files() (map[string]string, error) {
	goMod := fmt.Sprintf("module %s\n\ngo %s\n", p.Module, goVersion)
	if p.SDK != "" {
		goMod += fmt.Sprintf("\nrequire %s %s\n", SDKModule, p.SDK)
	}
	// In the template these two would take effect.
	files := map[string]string{"go.mod": goMod, ".gitignore": "/plugin.wasm\n/fake-cloud\n.slipway/\n"}

	rename := strings.NewReplacer(templatePath, p.Module, templateName, p.Name, "Acme", strings.ToUpper(p.Name[:1])+p.Name[1:], "ACME", variable(p.Name))
	return files, fs.WalkDir(template, templateName, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := template.ReadFile(path)
		files[strings.TrimPrefix(path, templateName+"/")] = rename.Replace(string(text))
		return err
	})
}

func create(dir string, files map[string]string) (err error) {
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s exists already, so nothing was written; name a new folder", filepath.Join(dir, name))
		}
	}
	var made []string
	defer func() {
		if err != nil {
			for _, path := range made {
				_ = os.Remove(path) // the first failure is the one to report
			}
			err = fmt.Errorf("%w; name a folder that you can write to", err)
		}
	}()
	for _, name := range names {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return err
		}
		made = append(made, path)
		_, err = file.WriteString(files[name])
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Package bundle defines the manifest of an offline bundle: a folder that holds every program and image a cluster needs.
package bundle

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	// Format is the version of the manifest. It rises only for a change that an older reader would misread.
	Format = 1
	// ManifestName is the manifest's name in the bundle's folder.
	ManifestName = "bundle.json"
	// WorkName is a folder that a bundle has while it is being written.
	WorkName = ".slipway-unfinished"
)

// Kind says what a file is for. Readers pass over kinds that they do not know.
type Kind string

// The kinds of file.
const (
	Program      Kind = "program"       // a binary, or a tar of binaries
	Image        Kind = "image"         // a container image, as an OCI archive
	MachineImage Kind = "machine-image" // a tar of a root file system
	Chart        Kind = "chart"         // a Helm chart, as a .tgz
	Plugin       Kind = "plugin"        // the plugin that said what the cluster needs, as a .wasm
	Tool         Kind = "tool"          // a binary for whoever holds the bundle, and not for nodes
)

// Manifest lists a bundle's files.
type Manifest struct {
	Format int    `json:"format"`
	Files  []File `json:"files"`
}

// File is one file of a bundle.
type File struct {
	Kind    Kind   `json:"kind"`
	Name    string `json:"name"`
	Version string `json:"version"`
	Arch    string `json:"arch,omitempty"`
	// Image is the full reference under which a container image is imported.
	Image string `json:"image,omitempty"`
	// Kubernetes is the one version that a container image belongs to; empty means all.
	Kubernetes string `json:"kubernetes,omitempty"`
	// From is where a chart came from: its repository's URL and its name, or its oci:// reference.
	From string `json:"from,omitempty"`
	// Path is relative to the bundle's folder, with forward slashes.
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// Read loads and checks the manifest of the bundle in dir. It does not open the files that are listed.
func Read(dir string) (*Manifest, error) {
	path := filepath.Join(dir, ManifestName)
	data, err := os.ReadFile(path)
	if _, workErr := os.Stat(filepath.Join(dir, WorkName)); err != nil && workErr == nil {
		return nil, fmt.Errorf("the bundle %s is unfinished; run `slipway bundle` again, which goes on from where it ended", dir)
	} else if err != nil {
		return nil, fmt.Errorf("%s is not a bundle: %w; name the folder that holds %s, which `slipway bundle` makes", dir, err, ManifestName)
	}
	var m Manifest
	err = json.Unmarshal(data, &m)
	// A newer format may not fit these types, so its number is the better explanation.
	if m.Format > Format {
		return nil, fmt.Errorf("%s has format %d, and this Slipway reads format %d; upgrade Slipway", path, m.Format, Format)
	}
	if err == nil {
		err = m.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; copy the bundle again, or make a new one with `slipway bundle`", path, err)
	}
	return &m, nil
}

func (m *Manifest) check() error {
	if m.Format != Format {
		return fmt.Errorf("its format is %d, not %d", m.Format, Format)
	}
	for _, f := range m.Files {
		switch {
		case !filepath.IsLocal(filepath.FromSlash(f.Path)):
			return fmt.Errorf("the path of %s, %q, is not inside the bundle", f.Name, f.Path)
		case !IsSHA256(f.SHA256):
			return fmt.Errorf("the sha256 of %s is not 64 lower-case hex digits", f.Path)
		case f.Kind == Image && f.Image == "":
			return fmt.Errorf("the image %s has no reference", f.Path)
		}
	}
	return nil
}

// IsSHA256 reports whether s is a SHA-256 as manifests and pins spell it: 64 lower-case hex digits.
func IsSHA256(s string) bool {
	return len(s) == 64 && strings.Trim(s, "0123456789abcdef") == ""
}

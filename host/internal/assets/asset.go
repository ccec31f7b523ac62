// Package assets finds, downloads, verifies and unpacks the programs and images that nodes need.
//
// A [Source] turns a name and a version into an [Asset], which is a SHA-256 and the places that have it. A [Store]
// keeps files by that hash. The node agent links this package, so it imports little.
package assets

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
)

// Asset is a file known by its SHA-256.
type Asset struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Arch    string `json:"arch"`
	SHA256  string `json:"sha256"`
	// URLs are tried in order. They hold a mirror's credentials, if it has any, so do not print or store them.
	URLs []string `json:"urls,omitempty"`
	// Image is the full reference of a container image.
	Image string `json:"image,omitempty"`
	// Path is set if the file is in a bundle. Read it through [Source.File], which verifies it.
	Path string `json:"-"`
}

// String names the asset for messages, such as "kubelet 1.34.3 (amd64)".
func (a Asset) String() string {
	if a.Arch == "" {
		return a.Name + " " + a.Version
	}
	return fmt.Sprintf("%s %s (%s)", a.Name, a.Version, a.Arch)
}

func (a Asset) mismatch(source, got, mend string) error {
	return fmt.Errorf("wrong checksum for %s from %s: its SHA-256 is %s, but should be %s; %s", a, source, got, a.SHA256, mend)
}

// MaxBytes bounds a download, and what an archive unpacks to.
const MaxBytes = 4 << 30

// copyHashed copies r to w and returns the SHA-256 of what it copied.
func copyHashed(w io.Writer, r io.Reader) (string, error) {
	hash := sha256.New()
	// The limit also hides any WriteTo of r, which would bring its own small buffer.
	n, err := io.CopyBuffer(io.MultiWriter(w, hash), io.LimitReader(r, MaxBytes+1), make([]byte, 1<<20))
	if err != nil {
		return "", err
	}
	if n > MaxBytes {
		return "", fmt.Errorf("it is larger than the limit of %d GiB", MaxBytes>>30)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// HashFile returns the SHA-256 of a file.
func HashFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return copyHashed(io.Discard, f)
}

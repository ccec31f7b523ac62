package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/pem"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/opencontainers/go-digest"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// entry is a file or, if it has no data, a folder. Root owns it.
type entry struct {
	path string
	mode int64
	data []byte
}

// system is all but the programs.
func system(moreCAs []byte) []entry {
	return []entry{
		{"/etc/passwd", 0o644, fmt.Appendf(nil, "slipway:x:%d:%[1]d::%s:/nonexistent\n", User, Home)},
		{"/etc/group", 0o644, fmt.Appendf(nil, "slipway:x:%d:\n", User)},
		{"/etc/ssl/certs/ca-certificates.crt", 0o644, append(roots(), moreCAs...)},
		{Home, 0o1777, nil}, {Cache, 0o1777, nil}, {Temp, 0o1777, nil},
	}
}

// roots are Mozilla's, and not this computer's, which differ from one to the next. One that is
// trusted only for what it signed before some date is left out, since PEM cannot say so.
func roots() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

// layer returns a compressed archive, and the digest that it has uncompressed.
func layer(entries []entry) ([]byte, digest.Digest, error) {
	plain, err := archive(entries)
	if err != nil {
		return nil, "", err
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, err = compressor.Write(plain)
	err = errors.Join(err, compressor.Close())
	return packed.Bytes(), digest.FromBytes(plain), err
}

// archive returns a tar file that has the entries and their folders, and no trace of when or where it was made.
func archive(entries []entry) ([]byte, error) {
	var out bytes.Buffer
	writer, made := tar.NewWriter(&out), map[string]bool{"/": true}
	var add func(entry) error
	add = func(e entry) error {
		if parent := path.Dir(e.path); !made[parent] {
			if err := add(entry{parent, 0o755, nil}); err != nil {
				return err
			}
		}
		made[e.path] = true
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.path[1:], Mode: e.mode, Size: int64(len(e.data)), ModTime: time.Unix(0, 0)}
		if e.data == nil {
			header.Typeflag, header.Name = tar.TypeDir, header.Name+"/"
		}
		if err := writer.WriteHeader(header); err != nil {
			return err
		}
		_, err := writer.Write(e.data)
		return err
	}
	for _, e := range entries {
		if err := add(e); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return out.Bytes(), err
}

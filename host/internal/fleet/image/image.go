// Package image makes the controller's container image out of nothing but Slipway's own programs.
package image

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"

	"github.com/slipway/slipway/host/internal/node/protocol"
)

// What a pod can count on.
const (
	CLI  = "/usr/local/bin/slipway"
	User = 65532
	// Home, Cache and Temp are the folders that the CLI writes to.
	Home  = "/home/slipway"
	Cache = "/var/cache/slipway"
	Temp  = "/tmp"
)

// Contents are all that an image depends on: the same give the same digest.
type Contents struct {
	// Programs has one for each architecture, in any order.
	Programs []Program
	// Agent returns the node agent for an architecture.
	Agent func(arch string) ([]byte, error)
	// CAs are trusted besides the public ones. See [ReadCAs].
	CAs []byte
}

// Image is an index, with a manifest for each architecture.
type Image struct {
	// blobs has each part before any that refers to it, and so the index last.
	blobs []blob
}

type blob struct {
	v1.Descriptor
	data []byte
}

// Digest is the index's.
func (i *Image) Digest() string { return i.index().Digest.String() }

func (i *Image) index() blob { return i.blobs[len(i.blobs)-1] }

// Build makes an image in memory.
func Build(contents Contents) (*Image, error) {
	programs := slices.SortedFunc(slices.Values(contents.Programs), func(a, b Program) int { return cmp.Compare(a.Arch, b.Arch) })
	image, index := &Image{}, v1.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageIndex}
	for i, program := range programs {
		if i > 0 && programs[i-1].Arch == program.Arch {
			return nil, fmt.Errorf("two of the programs are for %s; name one for each architecture", program.Arch)
		}
		agent, err := contents.Agent(program.Arch)
		if err != nil {
			return nil, err
		}
		manifest, err := image.addManifest(program.Arch, system(contents.CAs), []entry{{protocol.AgentPath, 0o755, agent}}, []entry{{CLI, 0o755, program.Data}})
		if err != nil {
			return nil, err
		}
		index.Manifests = append(index.Manifests, manifest)
	}
	_, err := addJSON(image, index.MediaType, index)
	return image, err
}

func (i *Image) addManifest(arch string, layers ...[]entry) (v1.Descriptor, error) {
	manifest := v1.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageManifest}
	config := v1.Image{
		Platform: v1.Platform{OS: "linux", Architecture: arch},
		RootFS:   v1.RootFS{Type: "layers"},
		Config: v1.ImageConfig{
			User:       fmt.Sprintf("%d:%[1]d", User), // by number, or runAsNonRoot could not tell
			Env:        []string{"PATH=" + path.Dir(CLI), "HOME=" + Home, "XDG_CACHE_HOME=" + Cache},
			Entrypoint: []string{CLI},
			Cmd:        []string{"fleet", "run"},
			WorkingDir: Home,
		},
	}
	for _, entries := range layers {
		packed, diffID, err := layer(entries)
		if err != nil {
			return v1.Descriptor{}, err
		}
		manifest.Layers = append(manifest.Layers, i.add(v1.MediaTypeImageLayerGzip, packed))
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, diffID)
	}
	var err error
	if manifest.Config, err = addJSON(i, v1.MediaTypeImageConfig, config); err != nil {
		return v1.Descriptor{}, err
	}
	added, err := addJSON(i, manifest.MediaType, manifest)
	added.Platform = &config.Platform
	return added, err
}

func (i *Image) add(mediaType string, data []byte) v1.Descriptor {
	added := content.NewDescriptorFromBytes(mediaType, data)
	if !slices.ContainsFunc(i.blobs, func(b blob) bool { return b.Digest == added.Digest }) {
		i.blobs = append(i.blobs, blob{added, data})
	}
	return added
}

func addJSON[T any](i *Image, mediaType string, document T) (v1.Descriptor, error) {
	data, err := json.Marshal(document)
	return i.add(mediaType, data), err
}

// ReadCAs returns the certificates in PEM text, and refuses all else: whoever can pull an image can read it.
func ReadCAs(text []byte) (certificates []byte, err error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			return nil, fmt.Errorf("it holds a %.40q, which does not belong in an image", block.Type)
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return nil, err
		}
		certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
	}
	if certificates == nil {
		return nil, errors.New("it holds no certificate")
	}
	return certificates, nil
}

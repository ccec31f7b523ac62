// Package testregistry gives tests a container registry on loopback, and things to put in it.
package testregistry

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	emulator "github.com/google/go-containerregistry/pkg/registry"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"
)

// T is the part of a test that is needed here.
type T interface {
	Fatalf(format string, args ...any)
}

// Handler is go-containerregistry's registry, which keeps its content in memory.
func Handler() http.Handler { return emulator.New(emulator.Logger(log.New(io.Discard, "", 0))) }

// Emulate serves a [Handler], inside wrap unless that is nil, over plain http, and returns its host and port.
func Emulate(t interface{ Cleanup(func()) }, wrap func(http.Handler) http.Handler) string {
	handler := Handler()
	if wrap != nil {
		handler = wrap(handler)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// pusher writes to a repository over plain http.
type pusher struct {
	T
	repo *remote.Repository
}

func newPusher(t T, reference string) pusher {
	repo, err := remote.NewRepository(reference)
	p := pusher{t, repo}
	p.check(err)
	repo.PlainHTTP = true
	return p
}

func (p pusher) check(err error) {
	if err != nil {
		p.Fatalf("push: %v", err)
	}
}

func (p pusher) push(mediaType string, data []byte) v1.Descriptor {
	pushed, err := oras.PushBytes(context.Background(), p.repo, mediaType, data)
	p.check(err)
	return pushed
}

func pushJSON[V any](p pusher, mediaType string, value V) v1.Descriptor {
	data, err := json.Marshal(value)
	p.check(err)
	return p.push(mediaType, data)
}

func (p pusher) manifest(config, layer v1.Descriptor) v1.Descriptor {
	return pushJSON(p, v1.MediaTypeImageManifest, v1.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageManifest, Config: config, Layers: []v1.Descriptor{layer},
	})
}

func (p pusher) tag(top v1.Descriptor) string {
	p.check(p.repo.Tag(context.Background(), top, p.repo.Reference.Reference))
	return top.Digest.String()
}

// PushChart pushes a packed chart as host/name:tag, and returns the digest of its manifest.
func PushChart(t T, reference string, archive []byte) string {
	p := newPusher(t, reference)
	return p.tag(p.manifest(p.push("application/vnd.cncf.helm.config.v1+json", []byte("{}")),
		p.push("application/vnd.cncf.helm.chart.content.v1.tar+gzip", archive)))
}

// PushImage pushes an image as host/name:tag, and returns its digest. For several architectures that is an index's.
// The one file of each, /about, holds "REFERENCE for ARCH".
func PushImage(t T, reference string, archs ...string) string {
	p := newPusher(t, reference)
	index := v1.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageIndex}
	for _, arch := range archs {
		var layer bytes.Buffer
		about, archive := reference+" for "+arch, tar.NewWriter(&layer)
		p.check(archive.WriteHeader(&tar.Header{Name: "about", Mode: 0o644, Size: int64(len(about))}))
		_, err := io.WriteString(archive, about)
		p.check(errors.Join(err, archive.Close()))

		platform := v1.Platform{OS: "linux", Architecture: arch}
		config := v1.Image{Platform: platform, RootFS: v1.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.FromBytes(layer.Bytes())}}}
		manifest := p.manifest(pushJSON(p, v1.MediaTypeImageConfig, config), p.push(v1.MediaTypeImageLayer, layer.Bytes()))
		if len(archs) == 1 {
			return p.tag(manifest)
		}
		manifest.Platform = &platform
		index.Manifests = append(index.Manifests, manifest)
	}
	return p.tag(pushJSON(p, v1.MediaTypeImageIndex, index))
}

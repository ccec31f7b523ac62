package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"path"
	"runtime"

	_ "crypto/sha256" // go-digest finds it through package crypto

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// containerdName is the annotation after which containerd names an image that it imports.
const containerdName = "io.containerd.image.name"

// ociLayout returns an OCI image layout that holds one image, of one layer. The layer is not compressed: it goes
// to nodes over a fast link, and unpacking would cost them more than the bytes do.
func ociLayout(reference string, root tree, config oci.ImageConfig) (tree, error) {
	var layer bytes.Buffer
	err := root.writeTar(&layer)
	encode := func(document any) []byte {
		data, encodeErr := json.Marshal(document)
		err = errors.Join(err, encodeErr)
		return data
	}
	layout := tree{}
	blob := func(mediaType string, data []byte) oci.Descriptor {
		d := oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
		layout[path.Join(oci.ImageBlobsDir, d.Digest.Algorithm().String(), d.Digest.Encoded())] = node{data: data, mode: 0o644}
		return d
	}

	platform, schema := oci.Platform{OS: "linux", Architecture: runtime.GOARCH}, specs.Versioned{SchemaVersion: 2}
	layerBlob := blob(oci.MediaTypeImageLayer, layer.Bytes())
	configBlob := blob(oci.MediaTypeImageConfig, encode(oci.Image{
		Platform: platform, Config: config, RootFS: oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{layerBlob.Digest}},
	}))
	manifest := blob(oci.MediaTypeImageManifest, encode(oci.Manifest{
		Versioned: schema, MediaType: oci.MediaTypeImageManifest, Config: configBlob, Layers: []oci.Descriptor{layerBlob},
	}))
	manifest.Platform = &platform
	manifest.Annotations = map[string]string{containerdName: reference, oci.AnnotationRefName: reference}

	index := oci.Index{Versioned: schema, MediaType: oci.MediaTypeImageIndex, Manifests: []oci.Descriptor{manifest}}
	layout[oci.ImageIndexFile] = node{data: encode(index), mode: 0o644}
	layout[oci.ImageLayoutFile] = node{data: encode(oci.ImageLayout{Version: oci.ImageLayoutVersion}), mode: 0o644}
	return layout, err
}

package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/oci"
)

// ParseTarget is [Parse] for a place to push to.
func ParseTarget(target string) (Reference, error) {
	ref, err := Parse(target)
	if err == nil && (ref.Kind != OCI || ref.artifact.ValidateReferenceAsTag() != nil) {
		err = errors.New("a plugin is pushed to a tag in a registry; write oci://host/repository:tag")
	}
	return ref, err
}

// Push publishes a module under a tag. The artifact holds no date, so the same module always has the same digest.
func Push(ctx context.Context, client *oci.Client, to Reference, wasm []byte, m abi.Manifest) (digest.Digest, error) {
	layer := content.NewDescriptorFromBytes(moduleType, wasm)
	layer.Annotations = map[string]string{v1.AnnotationTitle: m.Name + ".wasm"} // what `oras pull` calls the file
	settings := fmt.Appendf(nil, `{"architecture":"wasm","os":"wasip1","layerDigests":[%q]}`, layer.Digest)
	config := content.NewDescriptorFromBytes(configType, settings)
	manifest, err := json.Marshal(v1.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageManifest, Config: config, Layers: []v1.Descriptor{layer},
		Annotations: map[string]string{v1.AnnotationTitle: m.Name, v1.AnnotationVersion: m.Version, v1.AnnotationDescription: m.Summary},
	})
	if err != nil {
		return "", err
	}
	err = client.Read(ctx, to.artifact.Registry, to.artifact.Repository, func(repo *remote.Repository) error {
		if err := pushBlob(ctx, repo, config, settings); err != nil {
			return err
		}
		if err := pushBlob(ctx, repo, layer, wasm); err != nil {
			return err
		}
		_, err := oras.TagBytes(ctx, repo, v1.MediaTypeImageManifest, manifest, to.artifact.Reference)
		return err
	})
	return digest.FromBytes(manifest), err
}

func pushBlob(ctx context.Context, repo *remote.Repository, blob v1.Descriptor, data []byte) error {
	if there, err := repo.Blobs().Exists(ctx, blob); there || err != nil {
		return err
	}
	return repo.Blobs().Push(ctx, blob, bytes.NewReader(data))
}

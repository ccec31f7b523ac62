package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/slipway/slipway/host/internal/oci"
)

// The media types of the CNCF's Wasm OCI artifact layout.
const (
	configType = "application/vnd.wasm.config.v0+json"
	moduleType = "application/wasm"
)

// maxDocument bounds a manifest or a signature.
const maxDocument = 4 << 20

var errTooLarge = errors.New("the module is over the limit of 64 MiB; check that it is a plugin, and ask its author for a smaller build")

// Fetcher downloads plugins.
type Fetcher struct {
	Client *oci.Client
	// Cache saves the download of a module that it has. Filling it is the caller's job.
	Cache Cache
	// Progress is told how many bytes of a module have come. The total is negative if it is unknown.
	Progress func(done, total int64)
}

// Fetch returns the module that a remote reference names. It must be signed with the key, unless
// that is nil, and have the digests of the pin, unless that is zero.
func (f Fetcher) Fetch(ctx context.Context, ref Reference, key *Key, locked Pin) (wasm []byte, pin Pin, err error) {
	if ref.Kind == HTTPS {
		wasm, err = f.fromURL(ctx, ref)
		return wasm, Pin{Module: ref.sum}, err
	}
	err = f.Client.Read(ctx, ref.artifact.Registry, ref.artifact.Repository, func(repo *remote.Repository) (err error) {
		wasm, pin, err = f.fromRepository(ctx, repo, ref, key, locked)
		return err
	})
	return wasm, pin, err
}

func (f Fetcher) fromRepository(ctx context.Context, repo *remote.Repository, ref Reference, key *Key, locked Pin) ([]byte, Pin, error) {
	self, manifest, err := fetchManifest(ctx, repo, ref.artifact.Reference)
	switch {
	case err != nil:
		return nil, Pin{}, err
	case locked.Digest != "" && self.Digest != locked.Digest:
		return nil, Pin{}, fmt.Errorf("the tag %s has moved: %s has %s, and the registry now has %s; "+
			"review the new one with `slipway plugin install --upgrade`, or keep the old one as provider = %q and run `slipway plugin install`",
			ref.artifact.Reference, LockName, locked.Digest, self.Digest, ref.At(locked.Digest))
	case manifest.Config.MediaType != configType || len(manifest.Layers) != 1 || manifest.Layers[0].MediaType != moduleType || !isSHA256(manifest.Layers[0].Digest):
		return nil, Pin{}, fmt.Errorf("it is no Wasm artifact, which has a config of type %s and one layer of type %s; check the name, or publish it with `slipway plugin push`", configType, moduleType)
	}
	layer := manifest.Layers[0]
	pin := Pin{Digest: self.Digest, Module: layer.Digest, Signer: key.Fingerprint()}
	switch {
	case locked.Module != "" && pin.Module != locked.Module:
		return nil, Pin{}, damaged(LockName, "its module is not the one that its digest leads to")
	case layer.Size > maxModule:
		return nil, Pin{}, errTooLarge
	case key != nil:
		if err := key.verify(ctx, repo, self); err != nil {
			return nil, Pin{}, err
		}
	}
	if wasm := f.Cache.Get(pin.Module); wasm != nil {
		return wasm, pin, nil
	}
	body, err := repo.Blobs().Fetch(ctx, layer)
	if err != nil {
		return nil, Pin{}, err
	}
	defer body.Close()
	wasm, err := f.receive(body, layer.Size, pin.Module)
	return wasm, pin, err
}

// fetchManifest checks the bytes against the digest, whether that is asked for or the registry's claim.
func fetchManifest(ctx context.Context, repo *remote.Repository, version string) (self v1.Descriptor, manifest v1.Manifest, err error) {
	self, text, err := oras.FetchBytes(ctx, repo, version, oras.FetchBytesOptions{MaxBytes: maxDocument})
	if err == nil && (!isSHA256(self.Digest) || json.Unmarshal(text, &manifest) != nil) {
		err = errors.New("its manifest is malformed, or has no SHA-256; check the name")
	}
	return self, manifest, err
}

func (f Fetcher) fromURL(ctx context.Context, ref Reference) ([]byte, error) {
	if wasm := f.Cache.Get(ref.sum); wasm != nil {
		return wasm, nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, ref.url.String(), nil)
	if err != nil {
		return nil, err
	}
	reply, err := f.Client.HTTP().Do(request)
	if err != nil {
		return nil, oci.Explain(ref.url.Host, err)
	}
	defer reply.Body.Close()
	switch {
	case reply.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s answered %d %s; check the URL", ref.url.Host, reply.StatusCode, http.StatusText(reply.StatusCode))
	case reply.ContentLength > maxModule:
		return nil, errTooLarge
	}
	return f.receive(reply.Body, reply.ContentLength, ref.sum)
}

// receive reads a module, whose size is negative if it is unknown.
func (f Fetcher) receive(body io.Reader, size int64, want digest.Digest) ([]byte, error) {
	var wasm bytes.Buffer
	for {
		_, err := io.CopyN(&wasm, body, 256<<10)
		done := int64(wasm.Len())
		f.Progress(done, size)
		switch {
		case done > maxModule:
			return nil, errTooLarge
		case err == nil:
			continue
		case !errors.Is(err, io.EOF), done < size:
			return nil, fmt.Errorf("the download was cut off after %d bytes (%v); run the command again", done, err) //nolint:errorlint // oci.Explain would reword what it wraps
		}
		if got := digest.FromBytes(wasm.Bytes()); got != want {
			return nil, fmt.Errorf("the module has been changed: it should have the digest %s, and has %s; do not use it, and tell whoever runs the server", want, got)
		}
		return wasm.Bytes(), nil
	}
}

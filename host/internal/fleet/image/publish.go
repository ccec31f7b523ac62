package image

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/slipway/slipway/host/internal/oci"
)

// Name is where an image goes.
type Name struct{ reference.NamedTagged }

// ParseName wants the registry spelt out, so that no slip publishes on Docker Hub.
func ParseName(text string) (Name, error) {
	const mend = "write it as host/path:tag, like registry.example.com/platform/slipway:v1"
	named, err := reference.ParseNormalizedNamed(text)
	if err != nil {
		// It is not shown, since it may be a URL with a password.
		return Name{}, errors.New("that is not the name of an image; " + mend)
	}
	if _, digested := named.(reference.Digested); digested {
		return Name{}, fmt.Errorf("%s has a digest, which only the content can give; %s", text, mend)
	}
	if !strings.HasPrefix(text, reference.Domain(named)+"/") {
		return Name{}, fmt.Errorf("%s names no registry; %s", text, mend)
	}
	tagged, ok := named.(reference.NamedTagged)
	if !ok {
		return Name{}, fmt.Errorf("%s has no tag; %s", text, mend)
	}
	return Name{tagged}, nil
}

// Push sends what the registry lacks, and sets the tag last.
func (i *Image) Push(ctx context.Context, name Name, plainHTTP bool) error {
	host := reference.Domain(name)
	client := &oci.Client{Registries: map[string]oci.Registry{host: {PlainHTTP: plainHTTP}}}
	var cause error
	err := client.Read(ctx, host, reference.Path(name), func(repo *remote.Repository) error {
		cause = i.push(auth.AppendRepositoryScope(ctx, repo.Reference, auth.ActionPull, auth.ActionPush), repo, name.Tag())
		return cause
	})
	if err == nil {
		return nil
	}
	// The client's own mends are for a cluster file, and for reading.
	refusal, answered := errors.AsType[*errcode.ErrorResponse](cause)
	switch {
	case errors.Is(cause, auth.ErrBasicCredentialNotFound), answered && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden):
		return fmt.Errorf("%s wants a login that may push to %s; check the name, and use `docker login %[1]s`", host, reference.Path(name))
	case errors.Is(cause, http.ErrSchemeMismatch):
		return fmt.Errorf("%s speaks plain http; if that is meant, pass --plain-http", host)
	case answered:
		return fmt.Errorf("%s answered %d %s (%w); check that the repository exists, and that its tags may be set", host, refusal.StatusCode, http.StatusText(refusal.StatusCode), refusal.Errors)
	case errors.As(cause, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("the certificate of %s is not trusted: %w; add its CA to this computer's, and check the clock", host, cause)
	}
	return err
}

func (i *Image) push(ctx context.Context, repo *remote.Repository, tag string) error {
	for _, b := range i.blobs[:len(i.blobs)-1] {
		there, err := repo.Exists(ctx, b.Descriptor)
		if err == nil && !there {
			err = repo.Push(ctx, b.Descriptor, bytes.NewReader(b.data))
		}
		if err != nil {
			return err
		}
	}
	return repo.PushReference(ctx, i.index().Descriptor, bytes.NewReader(i.index().data), tag)
}

// Archive returns an OCI layout in a tar file. containerd imports the image under its tag, and under its digest,
// which is the name that the kubelet asks for when a pod has both.
func (i *Image) Archive(name Name) ([]byte, error) {
	tagged, digested := i.index().Descriptor, i.index().Descriptor
	const containerdName = "io.containerd.image.name"
	tagged.Annotations = map[string]string{containerdName: name.String(), v1.AnnotationRefName: name.Tag()}
	digested.Annotations = map[string]string{containerdName: name.Name() + "@" + i.Digest()}
	index, err1 := json.Marshal(v1.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageIndex, Manifests: []v1.Descriptor{tagged, digested}})
	layout, err2 := json.Marshal(v1.ImageLayout{Version: v1.ImageLayoutVersion})
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	files := []entry{{"/" + v1.ImageLayoutFile, 0o644, layout}, {"/" + v1.ImageIndexFile, 0o644, index}}
	for _, b := range i.blobs {
		files = append(files, entry{path.Join("/", v1.ImageBlobsDir, b.Digest.Algorithm().String(), b.Digest.Encoded()), 0o644, b.data})
	}
	return archive(files)
}

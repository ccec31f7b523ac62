package registry

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
)

// cosign stores a signature in one of two forms. The classic one is a layer of the artifact that is tagged
// sha256-HEX.sig. The other is a Sigstore bundle in an artifact that refers to what is signed.
const (
	classicType       = "application/vnd.dev.cosign.simplesigning.v1+json"
	classicAnnotation = "dev.cosignproject.cosign/signature"
	classicClaim      = "cosign container image signature"

	bundleTypes   = "application/vnd.dev.sigstore.bundle"
	statementType = "application/vnd.in-toto+json"
	// bundleClaim tells a signature from an attestation, such as a scanner's report, made with the same key.
	bundleClaim = "https://sigstore.dev/cosign/sign/v1"
)

// maxSignatures bounds the work that a registry can cause.
const maxSignatures = 100

// search looks for a key's signature of one artifact.
type search struct {
	key     *Key
	repo    *remote.Repository
	subject v1.Descriptor
	// seen counts the signatures that did not do, and failure is the first reason that one could not be read.
	seen    int
	failure error
}

// verify succeeds if any signature of an artifact is this key's. No transparency log is asked.
func (k *Key) verify(ctx context.Context, repo *remote.Repository, subject v1.Descriptor) error {
	s := &search{key: k, repo: repo, subject: subject}
	switch {
	case s.inArtifact(ctx, strings.Replace(subject.Digest.String(), ":", "-", 1)+".sig"), s.inReferrers(ctx):
		return nil
	case s.failure != nil:
		return fmt.Errorf("read its signatures: %w", s.failure)
	case s.seen == 0:
		return fmt.Errorf("%s is not signed; ask its author to sign it with `cosign sign --key`, or remove provider_key", subject.Digest)
	}
	return fmt.Errorf("%s has no signature by the key in provider_key, only %d that another key made or that are for something else; check that the key is its author's, and if so do not use the plugin", subject.Digest, s.seen)
}

// failed notes an error, unless it says that there is nothing there.
func (s *search) failed(err error) bool {
	if s.failure == nil && !errors.Is(err, errdef.ErrNotFound) {
		s.failure = err
	}
	return err != nil
}

// inReferrers does not filter by type: where there is no referrers API, the index may have the wrong one.
func (s *search) inReferrers(ctx context.Context) bool {
	var referrers []v1.Descriptor
	pages, enough := 0, errors.New("enough")
	err := s.repo.Referrers(ctx, s.subject, "", func(page []v1.Descriptor) error {
		if referrers, pages = append(referrers, page...), pages+1; max(len(referrers), pages) >= maxSignatures {
			return enough
		}
		return nil
	})
	if !errors.Is(err, enough) {
		s.failed(err)
	}
	return slices.ContainsFunc(referrers[:min(len(referrers), maxSignatures)], func(d v1.Descriptor) bool { return s.inArtifact(ctx, d.Digest.String()) })
}

func (s *search) inArtifact(ctx context.Context, version string) bool {
	_, manifest, err := fetchManifest(ctx, s.repo, version)
	return !s.failed(err) && slices.ContainsFunc(manifest.Layers, func(layer v1.Descriptor) bool {
		isBundle := strings.HasPrefix(layer.MediaType, bundleTypes)
		if !isBundle && layer.MediaType != classicType || layer.Size > maxDocument || !isSHA256(layer.Digest) || s.seen >= maxSignatures {
			return false
		}
		s.seen++
		text, err := content.FetchAll(ctx, s.repo.Blobs(), layer)
		switch {
		case s.failed(err):
			return false
		case isBundle:
			return s.key.signedBundle(text, s.subject.Digest)
		}
		return s.key.signedClassic(text, layer.Annotations[classicAnnotation], s.subject.Digest)
	})
}

func (k *Key) signedClassic(payload []byte, encoded string, subject digest.Digest) bool {
	var claim struct {
		Critical struct {
			Type  string
			Image struct {
				Digest digest.Digest `json:"docker-manifest-digest"`
			}
		}
	}
	signature, err := base64.StdEncoding.DecodeString(encoded)
	return err == nil && k.signed(payload, signature) && json.Unmarshal(payload, &claim) == nil &&
		claim.Critical.Type == classicClaim && claim.Critical.Image.Digest == subject
}

func (k *Key) signedBundle(text []byte, subject digest.Digest) bool {
	type signature struct{ Sig []byte }
	var bundle struct {
		DSSEEnvelope struct {
			PayloadType string
			Payload     []byte
			Signatures  []signature
		}
	}
	type named struct{ Digest map[string]string }
	var statement struct {
		PredicateType string
		Subject       []named
	}
	envelope := &bundle.DSSEEnvelope
	if json.Unmarshal(text, &bundle) != nil || envelope.PayloadType != statementType || len(envelope.Signatures) > maxSignatures {
		return false
	}
	message := fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(statementType), statementType, len(envelope.Payload), envelope.Payload)
	return slices.ContainsFunc(envelope.Signatures, func(s signature) bool { return k.signed(message, s.Sig) }) &&
		json.Unmarshal(envelope.Payload, &statement) == nil && statement.PredicateType == bundleClaim &&
		slices.ContainsFunc(statement.Subject, func(n named) bool { return n.Digest["sha256"] == subject.Encoded() })
}

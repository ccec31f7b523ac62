package chart

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
)

// chartLayers are the media types of a packed chart: today's, and that of helm before 3.7.
var chartLayers = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

// A tag cannot hold the "+" of a version.
func asTag(version string) string { return strings.ReplaceAll(version, "+", "_") }

// CheckOCI refuses what cannot be a [Ref]'s OCI.
func CheckOCI(address string) error {
	_, err := parseOCI(address)
	return err
}

func parseOCI(address string) (registry.Reference, error) {
	rest, ok := strings.CutPrefix(address, "oci://")
	parsed, err := registry.ParseReference(asTag(rest))
	if !ok || err != nil {
		return parsed, errors.New("it is no reference to a registry; write it as oci://host/path/name, in lower case, with :tag or @sha256:… if you like")
	}
	return parsed, nil
}

// namesOne reports whether a reference has a tag or a digest.
func namesOne(address string) bool {
	parsed, err := parseOCI(address)
	return err == nil && parsed.Reference != ""
}

func (f *Fetcher) fromRegistry(ctx context.Context, ref Ref, want string) (data []byte, err error) {
	at, err := parseOCI(ref.OCI)
	if err != nil {
		return nil, err
	}
	err = f.client().Read(ctx, at.Registry, at.Repository, func(repo *remote.Repository) (err error) {
		if at.Reference != "" {
			data, err = pull(ctx, repo, at.Reference)
			return err
		}
		// Not every registry lists its tags, so a version is tried as it stands.
		if _, err := semver.NewVersion(want); err == nil {
			if data, err = pull(ctx, repo, asTag(want)); !errors.Is(err, errdef.ErrNotFound) {
				return err
			}
		}
		tag, err := chooseTag(ctx, repo, want)
		if err == nil {
			data, err = pull(ctx, repo, tag)
		}
		return err
	})
	return data, err
}

func chooseTag(ctx context.Context, repo *remote.Repository, want string) (string, error) {
	tags, err := registry.Tags(ctx, repo)
	if err != nil {
		return "", err
	}
	var versions []string
	for _, tag := range tags {
		// A tag such as a date or "2" would pass for a version if it were read loosely.
		version := strings.ReplaceAll(tag, "_", "+")
		if _, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err == nil {
			versions = append(versions, version)
		}
	}
	i := choose(versions, want)
	if i < 0 {
		return "", fmt.Errorf("%s has no %s, only %s; set version to one that it has", repo.Reference.Registry, describe(want), some(versions))
	}
	return asTag(versions[i]), nil
}

func pull(ctx context.Context, repo *remote.Repository, reference string) ([]byte, error) {
	_, text, err := oras.FetchBytes(ctx, repo, reference, oras.DefaultFetchBytesOptions)
	if err != nil {
		return nil, err
	}
	var manifest v1.Manifest
	if err := json.Unmarshal(text, &manifest); err != nil {
		return nil, fmt.Errorf("its manifest is not valid: %w", err)
	}
	for _, layer := range manifest.Layers {
		if !slices.Contains(chartLayers, layer.MediaType) {
			continue
		}
		if layer.Size > maxChart {
			return nil, fmt.Errorf("it is larger than helm's limit of %d MiB", maxChart>>20)
		}
		return content.FetchAll(ctx, repo, layer)
	}
	return nil, fmt.Errorf("%s is no chart, and may be a container image; name something that `helm push` made", reference)
}

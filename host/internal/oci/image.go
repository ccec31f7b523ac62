package oci

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
)

// Image names a container image as containerd does when the kubelet asks for it.
type Image struct {
	// Repository starts with the registry's host.
	Repository string
	// Version is a tag or a digest.
	Version string
}

// ParseImage completes a name as a pod may have it: "nginx" is docker.io/library/nginx:latest,
// and a tag beside a digest counts for nothing.
func ParseImage(name string) (Image, error) {
	named, err := reference.ParseDockerRef(name)
	if err != nil {
		return Image{}, fmt.Errorf("%q is not the name of an image; write it as [host/]path[:tag][@digest], in lower case", name)
	}
	return Image{Repository: named.Name(), Version: named.String()[len(named.Name())+1:]}, nil
}

func (i Image) String() string {
	if strings.Contains(i.Version, ":") {
		return i.Repository + "@" + i.Version
	}
	return i.Repository + ":" + i.Version
}

// ErrArchitecture is that an image exists, but not for the architecture that was asked for.
var ErrArchitecture = errors.New("it is not built for that architecture")

// errCutOff is a download that began and did not end as it should.
var errCutOff = errors.New("the download was cut off, or is not what the manifest says")

// maxDocument bounds a manifest or a configuration, which is read into memory.
const maxDocument = 8 << 20

// Export makes an OCI archive of an image for Linux on one architecture, which containerd imports under the image's
// name. It calls create for each attempt, to get an empty file. The same image always gives the same bytes.
//
// The name leads straight to the one manifest, also where it has the digest of an index. containerd finds an image
// by name alone, and would refuse an index that lacks a platform that the machine can run, as amd64 can 386.
func (c *Client) Export(ctx context.Context, image Image, arch string, create func() (io.Writer, error)) error {
	host, repository, _ := strings.Cut(image.Repository, "/")
	return c.Read(ctx, host, repository, func(repo *remote.Repository) error {
		found, err := findManifest(ctx, repo, image.Version, arch)
		if err != nil {
			return err
		}
		for attempt := 1; ; attempt++ {
			file, err := create()
			if err == nil {
				err = found.write(ctx, repo, image, file)
			}
			if !errors.Is(err, errCutOff) || attempt == 3 || ctx.Err() != nil {
				return err
			}
		}
	})
}

// manifest is that of one architecture.
type manifest struct {
	v1.Manifest
	self v1.Descriptor
	text []byte
}

func findManifest(ctx context.Context, repo *remote.Repository, version, arch string) (m manifest, err error) {
	lacks := func(has ...string) error {
		return fmt.Errorf("%w, only for %s; check --arch", ErrArchitecture, strings.Join(has, ", "))
	}
	if m.self, m.text, err = oras.FetchBytes(ctx, repo, version, oras.FetchBytesOptions{MaxBytes: maxDocument}); err != nil {
		return m, err
	}
	var index v1.Index
	if json.Unmarshal(m.text, &index) == nil && len(index.Manifests) > 0 {
		var others []string
		i := slices.IndexFunc(index.Manifests, func(d v1.Descriptor) bool {
			if d.Platform != nil && d.Platform.OS != "unknown" { // which is an attestation's
				others = append(others, path.Join(d.Platform.OS, d.Platform.Architecture, d.Platform.Variant))
			}
			return d.Platform != nil && runsOn(*d.Platform, arch)
		})
		if i < 0 {
			return m, lacks(others...)
		}
		// An index's entry names the platform, so the configuration need not.
		arch = ""
		if m.self, m.text, err = oras.FetchBytes(ctx, repo, index.Manifests[i].Digest.String(), oras.FetchBytesOptions{MaxBytes: maxDocument}); err != nil {
			return m, err
		}
	}
	configs := []string{v1.MediaTypeImageConfig, "application/vnd.docker.container.image.v1+json"}
	if json.Unmarshal(m.text, &m.Manifest) != nil || !slices.Contains(configs, m.Config.MediaType) || m.Config.Size > maxDocument {
		return m, errors.New("it is no container image, or is of a format that containerd no longer runs; check the name")
	}
	if arch == "" {
		return m, nil
	}
	var config v1.Platform
	text, err := content.FetchAll(ctx, repo, m.Config)
	if err == nil {
		err = json.Unmarshal(text, &config)
	}
	if err == nil && !runsOn(config, arch) {
		err = lacks(path.Join(config.OS, config.Architecture, config.Variant))
	}
	return m, err
}

// runsOn passes over variants that only some processors of an architecture can run.
func runsOn(p v1.Platform, arch string) bool {
	return p.OS == "linux" && p.Architecture == arch && slices.Contains([]string{"", "v1", "v8"}, p.Variant)
}

func (m manifest) write(ctx context.Context, repo *remote.Repository, image Image, to io.Writer) error {
	self := v1.Descriptor{MediaType: m.self.MediaType, Digest: m.self.Digest, Size: m.self.Size}
	self.Annotations = map[string]string{"io.containerd.image.name": image.String()}
	index, indexErr := json.Marshal(v1.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: v1.MediaTypeImageIndex, Manifests: []v1.Descriptor{self}})
	layout, layoutErr := json.Marshal(v1.ImageLayout{Version: v1.ImageLayoutVersion})
	archive := layoutWriter{tar.NewWriter(to)}
	err := errors.Join(indexErr, layoutErr)
	for _, file := range []struct {
		name string
		data []byte
	}{{v1.ImageLayoutFile, layout}, {v1.ImageIndexFile, index}, {blobPath(self.Digest), m.text}} {
		if err == nil {
			err = archive.begin(file.name, int64(len(file.data)))
		}
		if err == nil {
			_, err = archive.Write(file.data)
		}
	}
	written := map[digest.Digest]bool{}
	for _, blob := range append([]v1.Descriptor{m.Config}, m.Layers...) {
		if err == nil && !written[blob.Digest] {
			written[blob.Digest], err = true, archive.blob(ctx, repo, blob)
		}
	}
	if err != nil {
		return err
	}
	return archive.Close()
}

type layoutWriter struct{ *tar.Writer }

func blobPath(d digest.Digest) string {
	return path.Join(v1.ImageBlobsDir, d.Algorithm().String(), d.Encoded())
}

func (w layoutWriter) begin(name string, size int64) error {
	return w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: size, ModTime: time.Unix(0, 0)})
}

func (w layoutWriter) blob(ctx context.Context, repo *remote.Repository, blob v1.Descriptor) error {
	if err := blob.Digest.Validate(); err != nil {
		return fmt.Errorf("its manifest is not valid: %w", err)
	}
	body, err := repo.Blobs().Fetch(ctx, blob)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := w.begin(blobPath(blob.Digest), blob.Size); err != nil {
		return err
	}
	_, err = io.Copy(w, verified{content.NewVerifyReader(body, blob)})
	return err
}

// verified marks the faults of a download, which tells them from those of the disk.
type verified struct{ from *content.VerifyReader }

func (v verified) Read(p []byte) (int, error) {
	n, err := v.from.Read(p)
	if errors.Is(err, io.EOF) {
		if err = v.from.Verify(); err == nil {
			return n, io.EOF
		}
	}
	if err != nil {
		err = fmt.Errorf("%w: %w", errCutOff, err)
	}
	return n, err
}

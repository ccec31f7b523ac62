package fleet

import (
	"context"
	"fmt"
	"os"

	"github.com/slipway/slipway/host/internal/atomicfile"
	"github.com/slipway/slipway/host/internal/fleet/image"
	"github.com/slipway/slipway/internal/builtin"
)

// ImageOptions are optional settings for [BuildImage].
type ImageOptions struct {
	// Programs are the paths of static Linux builds of the CLI, one for each architecture. The default is the running program.
	Programs []string
	// CAFiles hold PEM certificates for the controller to trust, besides the public ones.
	CAFiles []string
	// Archive is a file to write an OCI archive to, in place of a push.
	Archive string
	// PlainHTTP pushes without TLS.
	PlainHTTP bool
}

// BuildImage makes the controller's image, pushes it as host/path:tag with the login that Docker has stored, and
// returns that name with the digest. It needs no container engine, and downloads nothing.
func BuildImage(ctx context.Context, reference string, options ImageOptions) (string, error) {
	name, err := image.ParseName(reference)
	if err != nil {
		return "", err
	}
	contents, err := options.contents()
	if err != nil {
		return "", err
	}
	built, err := image.Build(contents)
	if err != nil {
		return "", err
	}
	if options.Archive != "" {
		err = writeArchive(options.Archive, built, name)
	} else {
		err = built.Push(ctx, name, options.PlainHTTP)
	}
	if err != nil {
		return "", err
	}
	return name.String() + "@" + built.Digest(), nil
}

func (o ImageOptions) contents() (image.Contents, error) {
	contents, paths := image.Contents{Agent: builtin.Agent}, o.Programs
	if len(paths) == 0 {
		self, err := os.Executable()
		if err != nil {
			return contents, fmt.Errorf("finding this program: %w; name it with --program", err)
		}
		paths = []string{self}
	}
	for _, path := range paths {
		program, err := image.ReadProgram(path)
		if err != nil {
			return contents, fmt.Errorf("%w; name a static Linux build of Slipway with --program, as `make build` makes on Linux", err)
		}
		contents.Programs = append(contents.Programs, program)
	}
	for _, path := range o.CAFiles {
		text, err := os.ReadFile(path)
		if err == nil {
			text, err = image.ReadCAs(text)
		}
		if err != nil {
			return contents, fmt.Errorf("reading the CAs in %s: %w; name a file with only PEM certificates", path, err)
		}
		contents.CAs = append(contents.CAs, text...)
	}
	return contents, nil
}

func writeArchive(path string, built *image.Image, name image.Name) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name one, such as slipway.tar", path)
	}
	data, err := built.Archive(name)
	if err == nil {
		err = atomicfile.Write(path, data, 0o644)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

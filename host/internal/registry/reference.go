// Package registry finds, fetches, verifies and locks the plugins that are not built in.
// It runs none of them.
package registry

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/opencontainers/go-digest"
	"oras.land/oras-go/v2/registry"
)

// Kind says where a plugin comes from.
type Kind int

// The kinds of reference.
const (
	BuiltIn Kind = iota
	File
	OCI
	HTTPS
)

// Reference is a provider, as a cluster file names it.
type Reference struct {
	Kind Kind
	text string
	// artifact is set for [OCI], and url and sum for [HTTPS].
	artifact registry.Reference
	url      *url.URL
	sum      digest.Digest
}

// IsName tells the name of a built-in plugin, however mistyped, from a path or a URL.
func IsName(provider string) bool {
	return !strings.ContainsAny(provider, `/\:~`) && !strings.HasSuffix(asName(provider), ".wasm")
}

func asName(provider string) string { return strings.ToLower(strings.TrimSpace(provider)) }

// Parse checks only the form of a provider. Its errors quote no URL, which may hold a password.
func Parse(provider string) (Reference, error) {
	scheme, rest, isURL := strings.Cut(provider, "://")
	switch {
	case IsName(provider):
		return Reference{Kind: BuiltIn, text: asName(provider)}, nil
	case !isURL && (strings.HasPrefix(provider, "oci:") || strings.HasPrefix(provider, "https:")):
		return Reference{}, errors.New("this URL lacks the two slashes after its colon; start it with oci:// or https://")
	case !isURL:
		return Reference{Kind: File, text: provider}, nil
	case scheme == "oci":
		return parseOCI(provider, rest)
	case scheme == "https":
		return parseHTTPS(provider)
	}
	return Reference{}, errors.New("a plugin cannot come from such a URL; start it with oci:// or https://, or give the path of a .wasm file")
}

func parseOCI(provider, rest string) (Reference, error) {
	artifact, err := registry.ParseReference(rest)
	switch {
	case err != nil, strings.Contains(artifact.Reference, ":") && !isSHA256(digest.Digest(artifact.Reference)):
		return Reference{}, errors.New("this is not the name of an artifact; write oci://host/repository:tag or oci://host/repository@sha256:HEX, in lower case")
	case artifact.Reference == "":
		return Reference{}, fmt.Errorf("%s has no tag; add one, as in %[1]s:1.0.0", provider)
	}
	return Reference{Kind: OCI, text: provider, artifact: artifact}, nil
}

func parseHTTPS(provider string) (Reference, error) {
	at, err := url.Parse(provider)
	if err != nil || at.Hostname() == "" {
		return Reference{}, errors.New("this is not a valid URL; write https://host/path.wasm#sha256=HEX")
	}
	hex, marked := strings.CutPrefix(at.Fragment, "sha256=")
	sum := digest.NewDigestFromEncoded(digest.SHA256, strings.ToLower(hex))
	switch {
	case at.User != nil:
		return Reference{}, errors.New("the URL holds a user name or password; remove it, and keep a private plugin in a registry")
	case !marked || !isSHA256(sum):
		return Reference{}, errors.New("the URL does not end in the file's SHA-256; add #sha256=HEX, with the 64 digits that its author published")
	}
	at.Fragment = ""
	return Reference{Kind: HTTPS, text: provider, url: at, sum: sum}, nil
}

func isSHA256(d digest.Digest) bool { return d.Validate() == nil && d.Algorithm() == digest.SHA256 }

func (r Reference) String() string { return r.text }

// Remote reports whether the plugin has to be downloaded.
func (r Reference) Remote() bool { return r.Kind == OCI || r.Kind == HTTPS }

// Origin is what the versions of one plugin have in common: the repository, or the server.
// All files have one origin, and all built-in plugins have the empty one.
func (r Reference) Origin() string {
	switch r.Kind {
	case File:
		return "file"
	case OCI:
		return "oci://" + strings.ToLower(r.artifact.Registry) + "/" + r.artifact.Repository
	case HTTPS:
		return "https://" + strings.ToLower(r.url.Host)
	default:
		return ""
	}
}

// SameOrigin reports whether another provider, which may be malformed, has this one's origin.
func (r Reference) SameOrigin(provider string) bool {
	other, err := Parse(provider)
	return err == nil && other.Origin() == r.Origin()
}

// At names one artifact of an [OCI] reference's repository for good.
func (r Reference) At(d digest.Digest) string { return r.Origin() + "@" + d.String() }

// Package httprule holds what a request is judged by, both in the sandbox and in a plugin's
// own tests. Authors build it, so it and its tests import only the standard library.
package httprule

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// PlainSegment reports whether an unescaped segment is one to every server,
// including those that unescape twice or drop ";parameters".
func PlainSegment(segment string) bool {
	name, _, _ := strings.Cut(segment, ";")
	return name != "" && name != "." && name != ".." &&
		!strings.ContainsAny(segment, `/\%`) && !strings.ContainsFunc(segment, unicode.IsControl)
}

// Segments splits and unescapes a URL's path. A final slash gives a last segment
// that is empty.
func Segments(u *url.URL) ([]string, error) {
	escaped := u.RawPath
	if escaped == "" {
		escaped = u.EscapedPath()
	}
	parts := strings.Split(escaped, "/")[1:]
	for i, part := range parts {
		if part == "" && i == len(parts)-1 {
			break
		}
		var err error
		if parts[i], err = url.PathUnescape(part); err != nil || !PlainSegment(parts[i]) {
			return nil, fmt.Errorf("the path's segment %q could lead elsewhere", part)
		}
	}
	return parts, nil
}

// Matches reports whether a rule's path takes the segments.
func Matches(pattern string, path []string) bool {
	for want := range strings.SplitSeq(strings.TrimPrefix(pattern, "/"), "/") {
		if want == "**" {
			return true
		}
		if len(path) == 0 {
			return false
		}
		if end, wild := strings.CutPrefix(want, "*"); want != path[0] && (!wild || len(path[0]) <= len(end) || !strings.HasSuffix(path[0], end)) {
			return false
		}
		path = path[1:]
	}
	return len(path) == 0
}

// ProofHeaders carry credentials.
var ProofHeaders = []string{"authorization", "x-auth-token", "x-subject-token"}

// reservedHeaders steer the connection, or would make the server see another
// request than the one that was checked.
var reservedHeaders = []string{
	"cookie",
	"accept-encoding", "connection", "content-length", "expect", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade",
	"forwarded", "host", "x-http-method", "x-http-method-override", "x-method-override", "x-original-url", "x-rewrite-url",
}

// HostsOwn reports whether a plugin may not set a header.
func HostsOwn(name string) bool {
	// Some servers read an underscore as a hyphen.
	key := strings.ReplaceAll(strings.ToLower(name), "_", "-")
	return slices.Contains(ProofHeaders, key) || slices.Contains(reservedHeaders, key) || strings.HasPrefix(key, "proxy-") || strings.HasPrefix(key, "x-forwarded-")
}

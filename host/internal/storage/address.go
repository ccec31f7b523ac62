package storage

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"unicode"
)

const (
	scheme = "s3://"
	// maxPrefix leaves room for the names under it, in a key of 1,024 bytes.
	maxPrefix = 900
)

// Older buckets, and those of other services, may have capitals and underscores.
var bucketName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{1,253}[a-zA-Z0-9]$`)

// Address is a place in S3.
type Address struct {
	Bucket string
	// Prefix has no slash at either end. It may be empty.
	Prefix string
}

// IsAddress reports whether text is meant for [ParseAddress].
func IsAddress(text string) bool { return strings.HasPrefix(strings.ToLower(text), scheme) }

// ParseAddress reads s3://bucket/prefix. As in the AWS CLI, nothing in it is escaped.
// Its errors do not quote the text, which may hold a password.
func ParseAddress(text string) (Address, error) {
	if !IsAddress(text) {
		return Address{}, errors.New("it does not start with " + scheme)
	}
	bucket, prefix, _ := strings.Cut(text[len(scheme):], "/")
	prefix = strings.TrimSuffix(prefix, "/")
	switch {
	case strings.ContainsAny(bucket, ":@") || strings.ContainsAny(text, "?#"):
		return Address{}, errors.New("it takes no login, host or options, which come from AWS_PROFILE, AWS_ENDPOINT_URL_S3 and the like")
	case !bucketName.MatchString(bucket):
		return Address{}, errors.New("it does not start with a bucket's name")
	case prefix != "" && (!fs.ValidPath(prefix) || prefix == "." || len(prefix) > maxPrefix || strings.ContainsFunc(prefix, unicode.IsControl)):
		return Address{}, errors.New("what follows the bucket is not a plain path")
	}
	return Address{Bucket: bucket, Prefix: prefix}, nil
}

func (a Address) String() string { return scheme + path.Join(a.Bucket, a.Prefix) }

// Join returns the address of something under this one.
func (a Address) Join(name string) Address {
	return Address{Bucket: a.Bucket, Prefix: path.Join(a.Prefix, name)}
}

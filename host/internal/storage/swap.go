package storage

import (
	"bytes"
	"context"
	"errors"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

var (
	// ErrChanged means that a file no longer has the tag that a write named. The write's
	// own first attempt may be why, if its reply was lost.
	ErrChanged = errors.New("it has changed since it was read")
	// ErrUnconditional means that a service is of no use for a lock.
	ErrUnconditional = errors.New("this store does not honour conditional writes (If-None-Match and If-Match), which the lock is made of; " +
		"upgrade it, or keep the state in another")
)

// Swap writes a file on the condition that it has the given tag or, if that is
// empty, that it does not exist. It returns the new tag.
func (b Bucket) Swap(ctx context.Context, name string, data []byte, tag string) (string, error) {
	client, err := b.client()
	if err != nil {
		return "", Refusal{err}
	}
	request := &s3.PutObjectInput{Bucket: &b.address.Bucket, Key: b.key(name), Body: bytes.NewReader(data), IfMatch: &tag}
	if tag == "" {
		request.IfMatch, request.IfNoneMatch = nil, aws.String("*")
	}
	reply, err := client.PutObject(ctx, request)
	switch err = b.explain(err); {
	case errors.Is(err, fs.ErrNotExist):
		return "", ErrChanged
	case errors.Is(err, errNotImplemented):
		return "", Refusal{ErrUnconditional}
	case err != nil:
		return "", err
	case aws.ToString(reply.ETag) == "":
		return "", Refusal{ErrUnconditional}
	}
	return *reply.ETag, nil
}

// CheckSwap proves that writes with a false condition fail, on a file that serves
// nothing else. The file stays, so that any number may check at once.
func (b Bucket) CheckSwap(ctx context.Context, name string) error {
	// The file may not exist yet, and then the first write is rightly taken.
	const noSuchTag = `"00000000000000000000000000000000"`
	for _, tries := range [][]string{{"", ""}, {noSuchTag}} {
		var err error
		for _, tag := range tries {
			if _, err = b.Swap(ctx, name, []byte("Slipway checks here that conditional writes work.\n"), tag); err != nil {
				break
			}
		}
		if err == nil {
			return Refusal{ErrUnconditional}
		} else if !errors.Is(err, ErrChanged) {
			return err
		}
	}
	return nil
}

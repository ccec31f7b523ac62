package storage

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	// partSize is all that an upload keeps in memory. S3 takes parts of 5 MiB or more, and
	// some services want all but the last to be of one size.
	partSize = 8 << 20
	maxParts = 10_000
	// partPatience allows a line of 14 kB a second.
	partPatience  = 10 * time.Minute
	abortPatience = 10 * time.Second
)

// Put implements [Shelf].
func (b Bucket) Put(ctx context.Context, name string, write func(io.Writer) error) (int64, error) {
	client, err := b.client()
	if err != nil {
		return 0, Refusal{err}
	}
	u := &upload{ctx: ctx, client: client, to: b, key: b.key(name)}
	if err = write(u); err == nil {
		err = u.finish()
	}
	if err != nil {
		u.abort()
		return 0, err
	}
	return u.size, nil
}

// upload sends a small file in one request, and a large one in parts.
type upload struct {
	ctx    context.Context
	client *s3.Client
	to     Bucket
	key    *string

	pending []byte
	size    int64
	// id is set once a part has been sent.
	id    *string
	parts []types.CompletedPart
}

func (u *upload) Write(p []byte) (n int, err error) {
	for n < len(p) {
		if len(u.pending) == partSize {
			if err := u.sendPart(); err != nil {
				return n, err
			}
		}
		piece := p[n:min(len(p), n+partSize-len(u.pending))]
		u.pending = append(u.pending, piece...)
		n += len(piece)
		u.size += int64(len(piece))
	}
	return n, nil
}

// withoutChecksum is for parts, whose checksums would have to be declared at the start and repeated at the end.
func withoutChecksum(o *s3.Options) {
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
}

func (u *upload) sendPart() error {
	if len(u.parts) == maxParts {
		return fmt.Errorf("the file is over the limit of %d GiB", maxParts*partSize>>30)
	}
	ctx, cancel := context.WithTimeout(u.ctx, partPatience)
	defer cancel()
	bucket := &u.to.address.Bucket
	if u.id == nil {
		begun, err := u.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: bucket, Key: u.key}, withoutChecksum)
		if err != nil {
			return u.to.explain(err)
		}
		u.id = begun.UploadId
	}
	number := aws.Int32(int32(len(u.parts) + 1))
	sent, err := u.client.UploadPart(ctx, &s3.UploadPartInput{Bucket: bucket, Key: u.key, UploadId: u.id, PartNumber: number, Body: bytes.NewReader(u.pending)}, withoutChecksum)
	if err != nil {
		return u.to.explain(err)
	}
	u.parts, u.pending = append(u.parts, types.CompletedPart{ETag: sent.ETag, PartNumber: number}), u.pending[:0]
	return nil
}

func (u *upload) finish() error {
	ctx, cancel := context.WithTimeout(u.ctx, 2*partPatience)
	defer cancel()
	bucket := &u.to.address.Bucket
	if u.id == nil {
		_, err := u.client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: u.key, Body: bytes.NewReader(u.pending)})
		return u.to.explain(err)
	}
	if err := u.sendPart(); err != nil {
		return err
	}
	_, err := u.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: bucket, Key: u.key, UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: u.parts},
	})
	return u.to.explain(err)
}

// abort frees the parts, which are paid for although no list of objects shows them.
func (u *upload) abort() {
	if u.id != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortPatience)
		defer cancel()
		_, _ = u.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &u.to.address.Bucket, Key: u.key, UploadId: u.id})
	}
}

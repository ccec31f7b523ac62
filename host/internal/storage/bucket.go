package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Bucket is a [Shelf] in S3: the objects directly under a prefix.
type Bucket struct {
	address Address
	client  func() (*s3.Client, error)
}

// NewBucket reads no settings and sends nothing yet.
func NewBucket(address Address, access Access) Bucket {
	return Bucket{address: address, client: sync.OnceValues(access.client)}
}

// Under returns the shelf at a longer prefix, with the same connections.
func (b Bucket) Under(name string) Bucket {
	return Bucket{address: b.address.Join(name), client: b.client}
}

func (b Bucket) String() string { return b.address.String() }

// Path implements [Shelf].
func (b Bucket) Path(name string) string { return b.address.Join(name).String() }

func (b Bucket) key(name string) *string { return aws.String(b.address.Join(name).Prefix) }

// List implements [Shelf].
func (b Bucket) List(ctx context.Context) (files []File, err error) {
	client, err := b.client()
	if err != nil {
		return nil, Refusal{err}
	}
	prefix := strings.TrimPrefix(b.address.Prefix+"/", "/")
	pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: &b.address.Bucket, Prefix: &prefix, Delimiter: aws.String("/")},
		func(o *s3.ListObjectsV2PaginatorOptions) { o.StopOnDuplicateToken = true })
	for pages.HasMorePages() {
		limited, cancel := context.WithTimeout(ctx, patience)
		page, err := pages.NextPage(limited)
		if cancel(); err != nil {
			return nil, b.explain(err)
		}
		for _, object := range page.Contents {
			if name := strings.TrimPrefix(aws.ToString(object.Key), prefix); name != "" && !strings.Contains(name, "/") {
				files = append(files, File{Name: name, Size: aws.ToInt64(object.Size)})
			}
		}
	}
	// Directory buckets list in no order.
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	return files, nil
}

// Open implements [Shelf].
func (b Bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	body, _, err := b.OpenTagged(ctx, name)
	return body, err
}

// Remove implements [Shelf].
func (b Bucket) Remove(ctx context.Context, name string) error {
	client, err := b.client()
	if err != nil {
		return Refusal{err}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err = client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.address.Bucket, Key: b.key(name)})
	if err = b.explain(err); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

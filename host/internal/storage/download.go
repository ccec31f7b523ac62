package storage

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// patience is how long S3 may say nothing. It outlasts the minute that the SDK gives a credential_process.
const patience = 90 * time.Second

var errSilent = errors.New("S3 has stopped answering")

// OpenTagged is Open, and also returns the tag for [Bucket.Swap].
func (b Bucket) OpenTagged(ctx context.Context, name string) (body io.ReadCloser, tag string, err error) {
	client, err := b.client()
	if err != nil {
		return nil, "", Refusal{err}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	alarm := time.AfterFunc(patience, func() { cancel(errSilent) })
	defer alarm.Stop()
	reply, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.address.Bucket, Key: b.key(name)})
	if err != nil {
		if errors.Is(context.Cause(ctx), errSilent) {
			err = errSilent
		}
		cancel(nil)
		return nil, "", b.explain(err)
	}
	return &download{body: reply.Body, alarm: alarm, cancel: cancel}, aws.ToString(reply.ETag), nil
}

// download may take any time in all, as long as it moves.
type download struct {
	body   io.ReadCloser
	alarm  *time.Timer
	cancel context.CancelCauseFunc
}

// BrokenDownload is the error of a file that could not be read to its end, and may well be sound.
type BrokenDownload struct{ error }

func (e BrokenDownload) Unwrap() error { return e.error }

func (d *download) Read(p []byte) (int, error) {
	d.alarm.Reset(patience)
	defer d.alarm.Stop()
	n, err := d.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = BrokenDownload{err}
	}
	return n, err
}

func (d *download) Close() error {
	defer d.cancel(nil)
	return d.body.Close()
}

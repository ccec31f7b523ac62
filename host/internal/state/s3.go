package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/slipway/slipway/host/internal/storage"
)

// checkName is the object on which conditional writes are tried.
const checkName = "write-check"

// s3Object is a cell in a bucket. It is emptied and never deleted, since
// services that honour the condition of a write may ignore that of a deletion.
type s3Object struct{ bucket storage.Bucket }

func inBucket(address storage.Address, options Options) Store {
	bucket := storage.NewBucket(address, options.S3)
	return newShared(bucket.String(), s3Object{bucket}, bucket.Under(backupsName), options)
}

func (o s3Object) String() string { return o.bucket.Path(stateName) }

func (o s3Object) read(ctx context.Context) (record, error) {
	body, tag, err := o.bucket.OpenTagged(ctx, stateName)
	if errors.Is(err, fs.ErrNotExist) && !isRefusal(err) {
		return record{}, nil
	} else if err != nil {
		return record{}, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, maxRecord+1))
	if err != nil {
		return record{}, err
	}
	return parseRecord(data, o.String(), tag)
}

func (o s3Object) swap(ctx context.Context, r record) (string, error) {
	data, err := json.Marshal(r)
	if err != nil {
		return "", storage.Refusal{Err: err}
	}
	return o.bucket.Swap(ctx, stateName, data, r.tag)
}

func (o s3Object) vet(ctx context.Context) error { return o.bucket.CheckSwap(ctx, checkName) }

func (o s3Object) fit(stored []byte) error {
	if len(stored) > maxRecord-leaseRoom {
		return fmt.Errorf("the state would be over %d MiB, so it stays as it was; have fewer or smaller [node] files", maxRecord>>20)
	}
	return nil
}

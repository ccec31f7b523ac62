package etcd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

// stallPatience is how long a snapshot may go without any data arriving.
const stallPatience = time.Minute

// Snapshot writes what `etcdctl snapshot save` would: the database, then its SHA-256,
// which it checks. After an error, what was written is of no use.
//
// If a member has a quorum, the snapshot holds every write acknowledged before the
// call. If none has, it is of the member that has applied the most, and may lack some.
func (c *Cluster) Snapshot(ctx context.Context, w io.Writer) error {
	views, _ := c.survey(ctx, func(v view) bool { return v.quorum })
	if ctx.Err() != nil {
		return ctx.Err()
	}
	source, err := best(views)
	if err != nil {
		return err
	}
	if err := c.download(ctx, source.machine, w); err != nil {
		return fmt.Errorf("taking a snapshot of etcd on %s: %w", source.machine.Name, err)
	}
	return nil
}

func (c *Cluster) download(ctx context.Context, machine Machine, w io.Writer) error {
	s, end, err := c.connect(ctx, machine)
	if err != nil {
		return err
	}
	defer end()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallPatience, func() { cancel(fmt.Errorf("nothing arrived for %s", stallPatience)) })
	defer stall.Stop()
	body, err := s.post(ctx, "maintenance/snapshot", []byte("{}"))
	if err != nil {
		return err
	}
	defer body.Close()
	return unpack(w, body, func() { stall.Reset(stallPatience) })
}

// unpack reads the gateway's stream, whose last piece is the hash of the others.
func unpack(w io.Writer, stream io.Reader, progress func()) error {
	hash, pieces := sha256.New(), json.NewDecoder(stream)
	var last []byte
	for {
		var piece struct {
			Result struct {
				Blob []byte `json:"blob"`
			} `json:"result"`
			Error *refusal `json:"error"`
		}
		switch err := pieces.Decode(&piece); {
		case errors.Is(err, io.EOF) && bytes.Equal(last, hash.Sum(nil)):
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("it does not end with its own hash, so it is cut short or damaged")
		case err != nil:
			return err
		case piece.Error != nil:
			return piece.Error
		}
		hash.Write(last)
		last = piece.Result.Blob
		if _, err := w.Write(last); err != nil {
			return err
		}
		progress()
	}
}

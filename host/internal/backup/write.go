package backup

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/slipway/slipway/host/internal/state"
)

// Contents are what goes into a backup.
type Contents struct {
	Manifest Manifest
	// State must not change while it is written. Its recipients can open the backup.
	State *state.State
	// Replaced says that it is of data which a restore is about to replace.
	Replaced bool
	// Snapshot writes etcd's snapshot, with the checksum at its end.
	Snapshot func(io.Writer) error
}

func (c Contents) write(out io.Writer) error {
	sealed, err := state.Encrypt(out, c.State.Recipients)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(sealed, "%s%d\n", magic, format)
	lines := json.NewEncoder(sealed)
	if err := errors.Join(err, lines.Encode(c.Manifest), lines.Encode(c.State)); err != nil {
		return err
	}
	packed, _ := gzip.NewWriterLevel(sealed, gzip.BestSpeed) // the level is valid
	sum := newChecksum()
	if err := c.Snapshot(io.MultiWriter(packed, sum)); err != nil {
		return err
	}
	return errors.Join(sum.check(), packed.Close(), sealed.Close())
}

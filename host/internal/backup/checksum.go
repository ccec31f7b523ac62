package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"hash"
)

// checksum is written a snapshot, which etcd ends with the SHA-256 of all before it.
type checksum struct {
	hash hash.Hash
	// tail is held back from the hash, since it may be the end.
	tail   []byte
	hashed bool
}

func newChecksum() *checksum { return &checksum{hash: sha256.New()} }

func (c *checksum) Write(p []byte) (int, error) {
	c.tail = append(c.tail, p...)
	if n := len(c.tail) - sha256.Size; n > 0 {
		c.hash.Write(c.tail[:n])
		c.tail, c.hashed = append(c.tail[:0], c.tail[n:]...), true
	}
	return len(p), nil
}

func (c *checksum) check() error {
	if !c.hashed || !bytes.Equal(c.hash.Sum(nil), c.tail) {
		return errors.New("etcd's snapshot does not match its checksum")
	}
	return nil
}

package state

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxDocument bounds what a small object in a shared store can unpack to.
const maxDocument = 256 << 20

// envelope is how a shared store holds a state.
type envelope struct {
	Format int `json:"format"`
	// Recipients only tells those without a key whom to ask. The list that counts is inside.
	Recipients []string `json:"recipients"`
	Sealed     []byte   `json:"sealed"`
}

// sealWhole returns the envelope of a document.
func sealWhole(document []byte, to []string) ([]byte, error) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(document)
	if err = errors.Join(err, packer.Close()); err != nil {
		return nil, err
	}
	sealed, err := seal(packed.Bytes(), to)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Format: Format, Recipients: to, Sealed: sealed})
}

func parseEnvelope(stored []byte, name string) (envelope, error) {
	var e envelope
	// The format comes first, since a later one may have any shape.
	var head struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(stored, &head); err != nil {
		return e, damaged(name, err)
	}
	if head.Format > Format {
		return e, fmt.Errorf("%s has format %d, and this Slipway reads only up to %d; use the newer Slipway that wrote it", name, head.Format, Format)
	}
	if err := checkMoved(stored, name); err != nil {
		return e, err
	}
	if err := json.Unmarshal(stored, &e); err != nil {
		return e, damaged(name, err)
	}
	if len(e.Sealed) == 0 {
		return e, fmt.Errorf("%s is not encrypted whole, as state in a shared store is; if it is a copy of a folder's state, delete it and use `slipway state move`", name)
	}
	return e, nil
}

// openWhole returns the document in an envelope. Its error may be a [KeyError].
func openWhole(stored []byte, name string, keys Keyring) ([]byte, error) {
	e, err := parseEnvelope(stored, name)
	if err != nil {
		return nil, err
	}
	packed, _, err := keys.open(e.Sealed, e.Recipients, "the state in "+name, "is")
	if isKeyError(err) {
		return nil, err
	} else if err != nil {
		return nil, damaged(name, err)
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, damaged(name, err)
	}
	document, err := io.ReadAll(io.LimitReader(unpacker, maxDocument+1))
	if err == nil && len(document) > maxDocument {
		err = fmt.Errorf("it unpacks to more than %d MiB", maxDocument>>20)
	}
	if err != nil {
		return nil, damaged(name, err)
	}
	return document, nil
}

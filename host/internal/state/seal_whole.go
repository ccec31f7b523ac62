package state

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// These bound what a small object in a shared store, which a tenant may have written, can unpack to.
// They leave room for 5,000 machines and a plugin's files.
const (
	maxDocument = 32 << 20
	// maxValues is needed too, since the three bytes "{}," decode to a whole [Machine].
	maxValues = 500_000
)

func checkSize(document []byte) error {
	if len(document) > maxDocument || bytes.Count(document, []byte(",")) > maxValues {
		return fmt.Errorf("it has more than %d MiB or %d values", maxDocument>>20, maxValues)
	}
	return nil
}

// envelope is how a shared store holds a state.
type envelope struct {
	Format int `json:"format"`
	// Recipients only tells those without a key whom to ask. The list that counts is inside.
	Recipients []string `json:"recipients"`
	Sealed     []byte   `json:"sealed"`
}

// sealWhole returns the envelope of a document.
func sealWhole(document []byte, to []string) ([]byte, error) {
	if err := checkSize(document); err != nil {
		return nil, fmt.Errorf("the new state is not saved, since %w; have fewer machines, or fewer or smaller [node] files", err)
	}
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
	if err := checkFormat(stored, name); err != nil {
		return e, err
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
	if err == nil {
		err = checkSize(document)
	}
	if err != nil {
		return nil, damaged(name, err)
	}
	return document, nil
}

package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/slipway/slipway/host/internal/storage"
)

const (
	// recordFormat is the version of a record's own members.
	recordFormat = 1
	// maxRecord bounds what is read from a shared store.
	maxRecord = 64 << 20
)

// record is the one object of a shared store. Since it has both the lease and the state,
// whoever takes the lease thereby makes every write of the last holder fail.
type record struct {
	Store int `json:"store"`
	// Write is new each time, so that no tag comes round again, not even one that is a hash.
	Write string `json:"write"`
	Lease *claim `json:"lease,omitempty"`
	// State is the stored form, which the lease knows nothing of.
	State json.RawMessage `json:"state,omitempty"`

	// tag is the cell's name for this version. It is empty if there is no object.
	tag string
}

// claim is a lease as others see it. It has no time of day, since clocks need not agree.
type claim struct {
	Holder string `json:"holder"`
	// Token is new for each taking of the lock.
	Token string `json:"token"`
	// Seconds is how long the record must have stood still before another may take it.
	Seconds float64 `json:"seconds"`
}

func (c *claim) length() time.Duration {
	return time.Duration(min(max(c.Seconds, MinLease.Seconds()), MaxLease.Seconds()) * float64(time.Second))
}

func (r record) heldBy(token string) bool { return r.Lease != nil && r.Lease.Token == token }

func (r record) stored() ([]byte, error) {
	if len(r.State) == 0 {
		return nil, ErrNone
	}
	return r.State, nil
}

// cell is an object that can be compared and swapped. An error that is not a
// [storage.Refusal] may pass, and leaves it open whether a write was made.
type cell interface {
	// String names the object.
	String() string
	// read returns the zero record if there is no object.
	read(ctx context.Context) (record, error)
	// swap writes a record if the object still has its tag, or fails with [storage.ErrChanged].
	swap(ctx context.Context, r record) (tag string, err error)
	// vet fails unless swap can be trusted.
	vet(ctx context.Context) error
	// fit fails if a state is too large.
	fit(stored []byte) error
}

func parseRecord(data []byte, name, tag string) (record, error) {
	var head struct {
		Store int `json:"store"`
	}
	r := record{tag: tag}
	err := json.Unmarshal(data, &head)
	switch {
	case len(data) > maxRecord:
		err = fmt.Errorf("it is over %d MiB", maxRecord>>20)
	case err != nil:
	case head.Store > recordFormat:
		return r, storage.Refusal{Err: newer(name, head.Store, recordFormat)}
	case head.Store < 1:
		return r, storage.Refusal{Err: fmt.Errorf("%s was not written there by Slipway, and is left alone; "+
			"choose another place or, if it is a copy of a folder's state, delete it and use `slipway state move`", name)}
	default:
		err = json.Unmarshal(data, &r)
	}
	if err != nil {
		return r, storage.Refusal{Err: damaged(name, err)}
	}
	// Even to take the lease would rewrite the object.
	if err := checkFormat(r.State, name); err != nil {
		return r, storage.Refusal{Err: err}
	}
	return r, nil
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[storage.Refusal](err)
	return refused
}

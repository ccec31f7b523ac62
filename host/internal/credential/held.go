package credential

import (
	"context"
	"sync"
	"time"

	"github.com/slipway/slipway/abi"
)

// held keeps a login until the cloud refuses it, which needs no clock that agrees with the cloud's.
type held[T any] struct {
	mu      sync.Mutex // held during a login, whose outcome serves all who wait
	current *T
	// failure answers in place of the cloud until retryAt, or for good if that is
	// zero: each try with a wrong password brings the user closer to a lock-out.
	failure error
	retryAt time.Time
}

func (h *held[T]) get(ctx context.Context, logIn func() (*T, *abi.Error)) (*T, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.current != nil {
		return h.current, nil
	}
	if h.failure != nil && (h.retryAt.IsZero() || time.Now().Before(h.retryAt)) {
		return nil, h.failure
	}
	login, failure := logIn()
	if failure == nil {
		h.current, h.failure = login, nil
		return login, nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if h.failure, h.retryAt = failure, (time.Time{}); failure.Class == abi.ErrorRetry {
		h.retryAt = time.Now().Add(time.Duration(failure.RetryAfterMS) * time.Millisecond)
	}
	return nil, failure
}

// drop forgets the login, if there is one and it is the one that is meant.
func (h *held[T]) drop(meant func(*T) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.current != nil && meant(h.current) {
		h.current = nil
	}
}

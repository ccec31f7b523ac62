package state

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/slipway/slipway/host/internal/storage"
)

// The default and the bounds of [Options.Lease].
const (
	DefaultLease = time.Minute
	MinLease     = time.Second
	MaxLease     = time.Hour
)

const (
	// renewals is how many times in its length a lease is renewed.
	renewals = 6
	// releasePatience bounds the wait of a command that has nothing else left to do.
	releasePatience = 10 * time.Second
)

var errReleased = errors.New("it was released")

// lease is the holder's side of a claim. Every write renews it.
//
// The holder stops once three quarters of the length have passed since it sent its last write that
// succeeded. Others wait for the whole length from when they saw that write. The quarter between
// is for requests in flight, and for clocks that run at different rates.
type lease struct {
	cell   cell
	claim  claim
	length time.Duration

	// turn is full while a write is under way, and guards writes.
	turn   chan struct{}
	writes int

	mu sync.Mutex // guards the fields below
	// known is the latest record that is known to have the claim.
	known record
	sent  time.Time
	// trouble is why the latest attempt failed, if it did.
	trouble error
	lost    error

	// alive ends when the lease is lost or released.
	alive context.Context
	end   context.CancelFunc
	// stopWork ends the context that keep returned.
	stopWork context.CancelCauseFunc
}

func newLease(cell cell, holder string, length time.Duration) *lease {
	l := &lease{cell: cell, turn: make(chan struct{}, 1), length: length, claim: claim{Holder: holder, Token: rand.Text(), Seconds: length.Seconds()}}
	l.alive, l.end = context.WithCancel(context.Background())
	return l
}

func (l *lease) record() record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.known
}

// rest is the pause after so many failures in a row.
func (l *lease) rest(failures int) time.Duration {
	return min(50*time.Millisecond<<min(failures-1, 8), l.length/renewals/4)
}

// send makes one attempt at a write.
func (l *lease) send(ctx context.Context, r record) (err error) {
	ctx, cancel := context.WithTimeout(ctx, l.length/3)
	defer cancel()
	l.writes++
	r.Store, r.Write = recordFormat, fmt.Sprint(l.claim.Token, "-", l.writes)
	sent := time.Now()
	r.tag, err = l.cell.swap(ctx, r)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.trouble = err; err == nil {
		l.known, l.sent = r, sent
	}
	return err
}

// seize puts the claim in a record. An interruption does not cut it short, which would leave a lease to lapse.
func (l *lease) seize(ctx context.Context, r record) error {
	r.Lease = &l.claim
	return l.send(context.WithoutCancel(ctx), r)
}

// keep renews the lease until it is lost or released. It returns a context that ends with the loss.
func (l *lease) keep(ctx context.Context) context.Context {
	ctx, l.stopWork = context.WithCancelCause(ctx)
	glance := min(l.length/renewals/4, time.Second/4)
	go func() {
		// A renewal may hang, so the time is watched apart from it.
		for sleep(l.alive, glance) == nil && l.check() == nil {
			continue
		}
	}()
	go func() {
		for sleep(l.alive, max(l.length/renewals-l.age(), glance)) == nil {
			if l.age() >= l.length/renewals {
				_ = l.write(func(*record) {}) // check tells of the failure, if it lasts
			}
		}
	}()
	return ctx
}

// age is the time since the last write that succeeded was sent. The monotonic clock stands
// still while a laptop sleeps, and the wall clock may be set back, so both are asked.
func (l *lease) age() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(time.Since(l.sent), time.Since(l.sent.Round(0)))
}

func (l *lease) check() error {
	age := l.age()
	l.mu.Lock()
	lost, trouble := l.lost, l.trouble
	l.mu.Unlock()
	if lost != nil || age < l.length*3/4 {
		return lost
	}
	trouble = cmp.Or(trouble, errors.New("this process was paused, or the store did not answer"))
	return l.lose(fmt.Errorf("it could not be renewed for %s (%w)", age.Round(l.length/100), trouble))
}

// lose returns the first loss, which is final.
func (l *lease) lose(cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost == nil {
		l.lost = &LostError{cause}
		if !errors.Is(cause, errReleased) {
			l.stopWork(l.lost)
		}
		l.end()
	}
	return l.lost
}

// loseTo is given a record that no longer has the claim.
func (l *lease) loseTo(now record) error {
	if now.Lease != nil {
		return l.lose(fmt.Errorf("%s has taken it", now.Lease.Holder))
	}
	return l.lose(errors.New("another has taken it, or the state was replaced or deleted"))
}

func (l *lease) verify() error {
	if err := l.check(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(l.alive, releasePatience)
	defer cancel()
	if now, err := l.cell.read(ctx); err == nil && !now.heldBy(l.claim.Token) {
		return l.loseTo(now)
	}
	return l.check()
}

// write edits the record, and tries until that is saved, or refused, or the lease is lost.
// The edit may be made more than once.
func (l *lease) write(edit func(*record)) error {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	r := l.record()
	for failures, baseless := 1, 0; ; failures++ {
		if err := l.check(); err != nil {
			return err
		}
		edit(&r)
		err := l.send(l.alive, r)
		if err == nil || isRefusal(err) {
			return err
		}
		if errors.Is(err, storage.ErrChanged) {
			// The change may be an attempt of our own whose reply was lost. Then the claim is still there.
			switch now, err := l.reread(l.alive); {
			case err != nil:
			case !now.heldBy(l.claim.Token):
				return l.loseTo(now)
			case now.tag != r.tag:
				r = now
				continue
			default:
				if baseless++; baseless == lockTries {
					return storage.Refusal{Err: storage.ErrUnconditional}
				}
			}
		}
		_ = sleep(l.alive, l.rest(failures))
	}
}

func (l *lease) reread(ctx context.Context) (record, error) {
	ctx, cancel := context.WithTimeout(ctx, l.length/3)
	defer cancel()
	return l.cell.read(ctx)
}

func (l *lease) release() {
	// A renewal that is under way gets a moment to end, since cutting it short costs two more requests.
	defer time.AfterFunc(time.Second, func() { _ = l.lose(errReleased) }).Stop()
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	_ = l.lose(errReleased)
	defer l.stopWork(nil)
	l.clear(l.record())
}

// abandon removes the claim of a taking that has failed, in case only its reply did.
func (l *lease) abandon() {
	if l.end(); l.writes > 0 {
		l.clear(record{})
	}
}

// clear takes the claim out of the record, if it is still there. It is given the record as last known.
func (l *lease) clear(r record) {
	ctx, cancel := context.WithTimeout(context.Background(), releasePatience)
	defer cancel()
	for failures := 1; failures <= lockTries; failures++ {
		var err error
		if !r.heldBy(l.claim.Token) {
			if r, err = l.reread(ctx); err == nil && !r.heldBy(l.claim.Token) {
				return
			}
		}
		if err == nil {
			r.Lease = nil
			err = l.send(ctx, r)
		}
		if err == nil || isRefusal(err) || sleep(ctx, l.rest(failures)) != nil {
			return
		}
	}
}

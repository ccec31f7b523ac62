package state

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway/slipway/host/internal/storage"
)

// register is a cell in memory.
type register struct {
	mu       sync.Mutex
	now      record
	versions int
	requests int
	// onSwap, if set, sees each write that is taken.
	onSwap func(was, now record)
}

func (*register) String() string            { return "the register" }
func (*register) vet(context.Context) error { return nil }
func (*register) fit([]byte) error          { return nil }

func (r *register) read(context.Context) (record, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests++
	return r.now, nil
}

func (r *register) swap(_ context.Context, next record) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.requests++; next.tag != r.now.tag {
		return "", storage.ErrChanged
	}
	if r.onSwap != nil {
		r.onSwap(r.now, next)
	}
	r.versions++
	next.tag = strconv.Itoa(r.versions)
	r.now = next
	return next.tag, nil
}

// dice may be thrown by many goroutines.
type dice struct {
	mu   sync.Mutex
	rand *rand.Rand
}

func (d *dice) below(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.rand.IntN(n)
}

func (d *dice) upTo(most time.Duration) time.Duration {
	return time.Duration(1+d.below(10_000)) * (most / 10_000)
}

// badLine is one process's way to a register. A pause holds a request or its reply
// for any time, whatever the context says.
type badLine struct {
	*register
	dice    *dice
	killed  atomic.Bool
	delayed *sync.WaitGroup
}

var errNoReply = errors.New("no reply")

func (b *badLine) travel() {
	if time.Sleep(b.dice.upTo(100 * time.Millisecond)); b.dice.below(60) == 0 {
		time.Sleep(b.dice.upTo(3 * DefaultLease))
	}
}

func (b *badLine) read(ctx context.Context) (record, error) {
	if b.travel(); b.killed.Load() || b.dice.below(10) == 0 {
		return record{}, errNoReply
	}
	defer b.travel()
	return b.register.read(ctx)
}

func (b *badLine) swap(ctx context.Context, r record) (string, error) {
	if b.travel(); b.killed.Load() {
		return "", errNoReply
	}
	defer b.travel()
	switch b.dice.below(16) {
	case 0:
		return "", errNoReply
	case 1:
		_, _ = b.register.swap(ctx, r)
		return "", errNoReply
	case 2: // the reply is lost, and the SDK sends it again
		_, _ = b.register.swap(ctx, r)
	case 3: // it arrives long after it was given up
		b.delayed.Go(func() {
			time.Sleep(b.dice.upTo(2 * DefaultLease))
			_, _ = b.register.swap(ctx, r)
		})
		return "", errNoReply
	}
	return b.register.swap(ctx, r)
}

func count(r record) int {
	n, _ := strconv.Atoi(string(r.State)) // no state is 0
	return n
}

// contest has processes count up in one register, each from the number that it found when it got the lock.
type contest struct {
	*testing.T
	register register
	dice     dice
	group    sync.WaitGroup

	mu                          sync.Mutex
	locks                       []*Lock
	acknowledged, losses, kills int
}

func (c *contest) process() {
	line := &badLine{register: &c.register, dice: &c.dice, delayed: &c.group}
	lock, err := newShared("", line, nil, Options{}).Lock(c.Context(), "apply")
	if err != nil {
		return
	}
	defer lock.Release()
	c.mu.Lock()
	c.locks = append(c.locks, lock)
	c.mu.Unlock()
	n := count(lock.hold.(*sharedHold).record())
	for steps := c.dice.below(6); steps > 0 && err == nil; steps-- {
		time.Sleep(c.dice.upTo(DefaultLease / 2))
		killed := c.dice.below(15) == 0
		line.killed.Store(killed)
		n++
		err = lock.writeStored([]byte(strconv.Itoa(n)))
		c.mu.Lock()
		switch {
		case err == nil:
			c.acknowledged = max(c.acknowledged, n)
		case !is[*LostError](err) || !errors.Is(context.Cause(lock.Context()), err):
			c.Errorf("a save failed with %v, and the context with %v", err, context.Cause(lock.Context()))
		case killed:
			c.kills++
		default:
			c.losses++
		}
		c.mu.Unlock()
	}
}

func (c *contest) judge(was, now record) {
	if now.Lease != nil && was.heldBy(now.Lease.Token) {
		if step := count(now) - count(was); step != 0 && step != 1 {
			c.Errorf("the holder took the state from %d to %d", count(was), count(now))
		}
		return
	}
	if count(now) < count(was) || now.Lease != nil && count(now) != count(was) {
		c.Errorf("the state went from %d to %d as the lock changed hands", count(was), count(now))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, lock := range c.locks {
		if lock.Check() == nil {
			c.Error("the lock changed hands while its holder would still have written to the cloud")
		}
	}
}

func TestOneHolderAtATimeWhateverIsLostOrLate(t *testing.T) {
	var saves, losses, kills int
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := &contest{T: t, dice: dice{rand: rand.New(rand.NewPCG(seed, 0))}}
				c.register.onSwap = c.judge
				for range 4 {
					c.group.Go(func() {
						for range 25 {
							c.process()
							time.Sleep(c.dice.upTo(DefaultLease / 2))
						}
					})
				}
				c.group.Wait()
				began := time.Now()
				lock := must(newShared("", &c.register, nil, Options{}).Lock(t.Context(), "apply"))
				if lock.Release(); time.Since(began) > DefaultLease || count(c.register.now) < c.acknowledged {
					t.Errorf("after %s the state is %d, and %d was acknowledged", time.Since(began), count(c.register.now), c.acknowledged)
				}
				saves, losses, kills = saves+c.acknowledged, losses+c.losses, kills+c.kills
			})
		})
	}
	if t.Logf("%d saves, %d losses, %d kills", saves, losses, kills); saves < 500 || losses < 20 || kills < 20 {
		t.Error("too little happened to prove anything")
	}
}

func TestALeaseCostsFewRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, options := fresh()
		var cell register
		store := newShared("", &cell, nil, options)
		expect := func(want int, after string) {
			t.Helper()
			synctest.Wait()
			cell.mu.Lock()
			defer cell.mu.Unlock()
			if cell.requests != want {
				t.Errorf("%s took %d requests, and should take %d", after, cell.requests, want)
			}
			cell.requests = 0
		}
		lock := must(store.Lock(t.Context(), "apply"))
		expect(2, "locking")
		writer := lock.Writer(s)
		for n := range 100 {
			check(writer.Update(serial(n / 2)))
			time.Sleep(time.Second)
		}
		expectSerial(t, store, 49)
		expect(50, "saving 50 changes, each twice, and loading")
		time.Sleep(time.Hour)
		expect(360, "an idle hour")
		lock.Release()
		time.Sleep(time.Hour)
		expect(1, "releasing")
	})
}

func TestALeaseLapsesForACallerThatComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cell := register{now: record{Write: "last", Lease: &claim{Holder: "the dead", Token: "t", Seconds: 40}, tag: "0"}}
		store := newShared("", &cell, nil, Options{NoWait: true})
		for _, want := range []time.Duration{40 * time.Second, 20 * time.Second} {
			_, err := store.WithKeys(Keyring{}).Lock(t.Context(), "apply")
			if locked, ok := errors.AsType[*LockedError](err); !ok || *locked != (LockedError{Holder: "the dead", Retry: want}) {
				t.Fatalf("got %#v, want to be sent away for %s", err, want)
			}
			time.Sleep(20 * time.Second)
		}
		must(store.Lock(t.Context(), "apply")).Release()
	})
}

func TestVerifyLearnsOfALossThatTheClockHasMissed(t *testing.T) {
	for name, next := range map[string]*claim{"taken": {Holder: "the next", Token: "t"}, "taken and released": nil} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var cell register
				lock := must(newShared("", &cell, nil, Options{}).Lock(t.Context(), "apply"))
				defer lock.Release()
				check(lock.Verify())
				r := must(cell.read(t.Context()))
				r.Lease = next
				must(cell.swap(t.Context(), r))
				check(lock.Check())
				if err := lock.Verify(); !is[*LostError](err) || !errors.Is(context.Cause(lock.Context()), err) {
					t.Errorf("got %v, and the context has %v", err, context.Cause(lock.Context()))
				}
			})
		})
	}
}

// gated is a cell behind a gateway that answers even a read with 412.
type gated struct{ *register }

func (gated) read(context.Context) (record, error) { return record{}, storage.ErrChanged }

func TestAReadThatFailsAsAWriteWouldIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := newShared("s3://bucket", gated{&register{}}, nil, Options{}).Lock(t.Context(), "apply")
		expectError(t, err, "locking the state in s3://bucket")
	})
}

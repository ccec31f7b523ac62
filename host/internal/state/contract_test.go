package state

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/slipway/slipway/abi"
)

// opener returns a store as one more process would see it.
type opener func(Options) Store

// fresh returns a state, and options that open it.
func fresh() (*State, Options) {
	key := must(age.GenerateX25519Identity())
	return &State{
		Provider: "local", Cluster: abi.Cluster{Name: "prod", ID: NewID()}, Recipients: []string{key.Recipient().String()},
		Secrets: &Secrets{PKI: testPKI()},
	}, Options{Keys: Keyring{Text: key.String()}, NoWait: true}
}

func save(t *testing.T, store Store, s *State, change func(*State)) {
	t.Helper()
	lock, err := store.Lock(t.Context(), "apply")
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Release()
	if err := lock.Writer(s).Update(change); err != nil {
		t.Fatal(err)
	}
}

func serial(n int) func(*State) { return func(s *State) { s.Roster.Serial = n } }

func expectSerial(t *testing.T, store Store, want int) {
	t.Helper()
	if s, err := store.Load(t.Context()); err != nil || s.Roster.Serial != want {
		t.Fatalf("got %+v, %v; want the state numbered %d", s, err, want)
	}
}

func expectNone(t *testing.T, store Store) {
	t.Helper()
	if _, err := store.Load(t.Context()); !errors.Is(err, ErrNone) {
		t.Fatalf("got %v, want no state", err)
	}
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// version changes with every write, that of a lease too.
func version(t *testing.T, store Store) string {
	if s, isShared := store.(*shared); isShared {
		r, _ := s.cell.read(t.Context()) // a record that is refused still has its tag
		return r.tag
	}
	return must(store.Revision(t.Context()))
}

// contract is what every kind of store must do. Each test is given an empty place.
var contract = map[string]func(*testing.T, opener){
	"what is saved is loaded": func(t *testing.T, open opener) {
		want, options := fresh()
		reader := open(options)
		expectNone(t, reader)
		save(t, open(options), want, serial(1))
		got := must(reader.Load(t.Context()))
		if err := got.Unseal(options.Keys); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	},
	"only a save makes a revision": func(t *testing.T, open opener) {
		s, options := fresh()
		store := open(options)
		save(t, store, s, serial(1))
		first := must(store.Revision(t.Context()))
		must(store.Lock(t.Context(), "apply")).Release()
		same := must(store.Revision(t.Context()))
		save(t, store, s, serial(22))
		if next := must(store.Revision(t.Context())); same != first || next == first {
			t.Errorf("the revisions are %s, %s and %s", first, same, next)
		}
	},
	"the lock names its holder, and keeps no reader out": func(t *testing.T, open opener) {
		s, options := fresh()
		lock, other := must(open(options).Lock(t.Context(), "apply")), open(options)
		expectNone(t, other)
		check(lock.Writer(s).Update(serial(1)))
		_, err := other.Lock(t.Context(), "destroy")
		expectError(t, err, "locked by", fmt.Sprintf("slipway apply, process %d,", os.Getpid()))
		if locked, ok := errors.AsType[*LockedError](err); !ok || must(other.Holder(t.Context())) != locked.Holder {
			t.Errorf("the holder is %q, and the error a %T", must(other.Holder(t.Context())), err)
		}
		expectSerial(t, other, 1)
		lock.Release()
		if holder := must(other.Holder(t.Context())); holder != "" {
			t.Errorf("it is still held by %s", holder)
		}
		save(t, other, s, serial(2))
	},
	"of many, one holds the lock at a time": func(t *testing.T, open opener) {
		const contenders = 8
		s, options := fresh()
		var inside atomic.Int32
		var group sync.WaitGroup
		for range contenders {
			group.Go(func() {
				store := open(options)
				lock, err := store.Lock(t.Context(), "apply")
				for ; is[*LockedError](err); lock, err = store.Lock(t.Context(), "apply") {
					time.Sleep(20 * time.Millisecond)
				}
				if err != nil {
					t.Error(err)
					return
				}
				defer lock.Release()
				defer inside.Add(-1)
				alone := inside.Add(1) == 1
				now, err := store.Load(t.Context())
				if errors.Is(err, ErrNone) {
					now, err = s, nil
				}
				if err == nil {
					err = lock.Writer(now).Update(func(s *State) { s.Roster.Serial++ })
				}
				if err != nil || !alone {
					t.Errorf("alone: %t; %v", alone, err)
				}
			})
		}
		group.Wait()
		expectSerial(t, open(options), contenders)
	},
	"a later format is refused, and not even locked": func(t *testing.T, open opener) {
		s, options := fresh()
		store, other := open(options), InFolder(t.TempDir())
		save(t, other, s, serial(1))
		lock := must(store.Lock(t.Context(), "apply"))
		check(lock.writeStored([]byte(`{"format":2,"move":"another shape"}`)))
		lock.Release()
		before := version(t, store)

		_, loading := store.Load(t.Context())
		_, locking := store.Lock(t.Context(), "destroy")
		_, listing := ListedRecipients(t.Context(), store)
		_, leaving := Move(t.Context(), store, InFolder(t.TempDir()), MoveOptions{Keys: options.Keys})
		_, arriving := Move(t.Context(), other, store, MoveOptions{Keys: options.Keys})
		for _, err := range []error{loading, locking, listing, leaving, arriving} {
			expectError(t, err, "has format 2", "use the newer Slipway")
		}
		if after := version(t, store); after != before || before == "" {
			t.Errorf("the store went from %q to %q", before, after)
		}
		expectSerial(t, other, 1)
	},
	"the plugin's files outlast saves, and go with the state": func(t *testing.T, open opener) {
		s, options := fresh()
		store, want := open(options), map[string][]byte{"orders/a": []byte("\x00\xff\n"), "b": []byte("b")}
		save(t, store, s, serial(1))
		lock := must(store.Lock(t.Context(), "apply"))
		all := must(lock.unpack(must(lock.stored())))
		all.files = want
		check(lock.writeStored(must(lock.pack(all))))
		lock.Release()
		save(t, open(options), s, serial(2))

		lock = must(open(options).Lock(t.Context(), "destroy"))
		if got := must(lock.unpack(must(lock.stored()))); !maps.EqualFunc(got.files, want, slices.Equal) || !slices.Equal(got.recipients, s.Recipients) {
			t.Errorf("got %q for %v", got.files, got.recipients)
		}
		check(lock.Erase())
		lock.Release()
		expectNone(t, store)

		save(t, store, s, serial(3))
		lock = must(store.Lock(t.Context(), "apply"))
		defer lock.Release()
		if got := must(lock.unpack(must(lock.stored()))); len(got.files) > 0 {
			t.Errorf("a new cluster has %q", got.files)
		}
	},
}

// severable is a cell whose process can be cut off from it, as by a kill or a pause.
type severable struct {
	cell
	cut atomic.Bool
}

func (s *severable) swap(ctx context.Context, r record) (string, error) {
	if s.cut.Load() {
		return "", errors.New("cut off")
	}
	return s.cell.swap(ctx, r)
}

func sever(store Store) *severable {
	s := &severable{cell: store.(*shared).cell}
	store.(*shared).cell = s
	return s
}

// sharedContract is what a store with a lease must do besides.
var sharedContract = map[string]func(*testing.T, opener){
	"a lease that is renewed is not taken": func(t *testing.T, open opener) {
		_, options := fresh()
		options.NoWait, options.Lease = false, 18*time.Second
		lock := must(open(options).Lock(t.Context(), "apply"))
		defer lock.Release()
		options.Lease = MinLease // the holder's length counts
		if _, err := open(options).Lock(t.Context(), "apply"); !is[*LockedError](err) || lock.Check() != nil {
			t.Errorf("the second got %v, and the first %v", err, lock.Check())
		}
	},
	"a silent holder's lease lapses, and it can write nothing": func(t *testing.T, open opener) {
		s, options := fresh()
		save(t, open(options), s, serial(1))
		options.NoWait, options.Lease = false, 3*time.Second
		silent := open(options)
		line := sever(silent)
		lock := must(silent.Lock(t.Context(), "apply"))
		line.cut.Store(true)
		told := ""
		options.Lease, options.Notice = 0, func(text string) { told = text }
		next := must(open(options).Lock(t.Context(), "destroy"))
		defer next.Release()
		check(next.Writer(s).Update(serial(2)))
		line.cut.Store(false)

		<-lock.Context().Done()
		held := lock.hold.(*sharedHold)
		// Had it been paused between the look at its clock and the request, this is what would arrive.
		_, late := held.cell.swap(t.Context(), held.record())
		for _, err := range []error{lock.Check(), lock.Writer(s).Update(serial(3)), lock.Erase(), held.Change(func(map[string][]byte) error { return nil })} {
			if !is[*LostError](err) {
				t.Errorf("got %v, want the loss of the lock", err)
			}
		}
		lock.Release()
		expectError(t, late, "has changed")
		expectError(t, errors.New(told), "slipway apply", "lapses in")
		expectError(t, errors.New(must(silent.Holder(t.Context()))), "slipway destroy")
		expectSerial(t, silent, 2)
	},
	"a holder whose clock stood still is stopped by the store": func(t *testing.T, open opener) {
		s, options := fresh()
		options.Lease = MaxLease
		lock := must(open(options).Lock(t.Context(), "apply"))
		defer lock.Release()
		check(lock.Writer(s).Update(serial(1)))
		other := open(options).(*shared)
		other.seen = sighting{write: must(other.cell.read(t.Context())).Write, since: time.Now().Add(-MaxLease)}
		save(t, other, s, serial(2))
		if err := lock.Writer(s).Update(serial(3)); !is[*LostError](err) || lock.Context().Err() == nil {
			t.Errorf("got %v, and the context %v", err, lock.Context().Err())
		}
		expectSerial(t, other, 2)
	},
	"the plugin's files are saved at once, and only under the lock": func(t *testing.T, open opener) {
		s, options := fresh()
		store := open(options)
		order := func(files map[string][]byte) error { files["order"] = []byte("sent"); return nil }
		lock := must(store.Lock(t.Context(), "apply"))
		defer lock.Release()
		expectError(t, store.PluginData(lock).Kept.Change(order), "has no state")
		check(lock.Writer(s).Update(serial(1)))
		expectError(t, store.PluginData(nil).Kept.Change(order), "without the state's lock")
		check(store.PluginData(lock).Kept.Change(order))
		if got := must(open(options).PluginData(nil).Kept.Files(t.Context())); string(got["order"]) != "sent" {
			t.Errorf("another process finds %q", got)
		}
		expectSerial(t, open(options), 1)
	},
}

// runContract is given the way to make an empty place.
func runContract(t *testing.T, place func() opener, contracts ...map[string]func(*testing.T, opener)) {
	for _, tests := range contracts {
		for name, test := range tests {
			open := place()
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, open)
			})
		}
	}
}

func TestAFolderKeepsTheContract(t *testing.T) {
	runContract(t, func() opener {
		dir := t.TempDir()
		return func(Options) Store { return InFolder(dir) }
	}, contract)
}

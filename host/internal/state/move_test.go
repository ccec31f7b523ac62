package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/storage"
)

// plainCell is a cell in memory that never fails.
type plainCell struct {
	mu   sync.Mutex
	data []byte
	tag  string
}

func (*plainCell) String() string            { return "the cell" }
func (*plainCell) vet(context.Context) error { return nil }
func (*plainCell) fit([]byte) error          { return nil }

func (c *plainCell) read(context.Context) (record, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.data == nil {
		return record{}, nil
	}
	return parseRecord(c.data, c.String(), c.tag)
}

func (c *plainCell) swap(_ context.Context, r record) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.tag != c.tag {
		return "", storage.ErrChanged
	}
	c.data, c.tag = must(json.Marshal(r)), r.Write
	return c.tag, nil
}

// places are two folders and two shared stores, the last with no room for backups.
func places(t *testing.T) []Store {
	dir := t.TempDir()
	return []Store{
		InFolder(filepath.Join(dir, "a")), InFolder(filepath.Join(dir, "b")),
		newShared("s3://bucket/c", &plainCell{}, storage.Folder(filepath.Join(dir, "c")), Options{Lease: MaxLease}),
		newShared("kubernetes://namespace/d", &plainCell{}, nil, Options{Lease: MaxLease}),
	}
}

var pluginFiles = map[string][]byte{"one": []byte("1"), "deep/two": []byte("2")}

// plant puts a new cluster's state in a store.
func plant(t *testing.T, store Store, id, recipient string) {
	lock := must(store.Lock(t.Context(), "apply"))
	defer lock.Release()
	s := &State{Cluster: abi.Cluster{Name: "prod", ID: id}, Recipients: []string{recipient}, Secrets: &Secrets{PKI: testPKI()}}
	document, recipients, _, err := lock.Writer(s).encode()
	check(err)
	check(lock.writeStored(must(lock.pack(contents{document: document, recipients: recipients, files: pluginFiles}))))
}

var errCut = errors.New("cut short")

// cutStore lets so many steps be taken, of which each write has two, and then fails for good.
type cutStore struct {
	Store
	steps *int
}

func (s cutStore) WithKeys(keys Keyring) Store { return cutStore{s.Store.WithKeys(keys), s.steps} }

func (s cutStore) Lock(ctx context.Context, command string) (*Lock, error) {
	lock, err := s.Store.Lock(ctx, command)
	if err == nil {
		lock.hold = cutHold{lock.hold, s.steps}
	}
	return lock, err
}

type cutHold struct {
	hold
	steps *int
}

func (h cutHold) step() error {
	if *h.steps--; *h.steps < 0 {
		return errCut
	}
	return nil
}

func (h cutHold) writeStored(stored []byte) error {
	if err := h.step(); err != nil {
		return err
	}
	return errors.Join(h.hold.writeStored(stored), h.step())
}

func (h cutHold) pack(all contents) ([]byte, error) {
	if err := h.step(); err != nil {
		return nil, err
	}
	stored, err := h.hold.pack(all)
	return stored, errors.Join(err, h.step())
}

func cutMove(t *testing.T, from, to Store, steps int, options MoveOptions) error {
	_, err := Move(t.Context(), cutStore{from, &steps}, cutStore{to, &steps}, options)
	return err
}

func liveAmong(t *testing.T, stores []Store, keys Keyring) []Store {
	return slices.DeleteFunc(slices.Clone(stores), func(store Store) bool {
		_, err := store.WithKeys(keys).Load(t.Context())
		if _, moved := errors.AsType[*MovedError](err); err != nil && !moved && !errors.Is(err, ErrNone) {
			t.Fatal(err)
		}
		return err != nil
	})
}

func TestMovesThatAreCutShortKeepOneStateWhole(t *testing.T) {
	keys, recipient := person()
	options, stranded := MoveOptions{Keys: keys}, 0
	for seed := range uint64(3) {
		random, stores := rand.New(rand.NewPCG(seed, 0)), places(t)
		pick := func() Store { return stores[random.IntN(len(stores))] }
		home := pick()
		plant(t, home, NewID(), recipient)
		for round := range 30 {
			to := pick()
			if err := cutMove(t, home, to, random.IntN(12), options); err != nil && !errors.Is(err, errCut) {
				t.Fatalf("seed %d, round %d: %v", seed, round, err)
			}
			// Someone with an old cluster file tries a move too.
			if stale := pick(); stale != home && stale != to {
				_, _ = Move(t.Context(), stale, pick(), options)
			}
			if len(liveAmong(t, stores, keys)) == 0 {
				stranded++
				must(Move(t.Context(), home, to, options))
			}
			live := liveAmong(t, stores, keys)
			if len(live) != 1 {
				t.Fatalf("seed %d, round %d: the state is live in %v", seed, round, live)
			}
			// A save between moves tells the newest state from any that was left behind.
			home = live[0]
			lock := must(home.WithKeys(keys).Lock(t.Context(), "apply"))
			s := must(lock.store.Load(t.Context()))
			check(s.Unseal(keys))
			if files := must(lock.unpack(must(lock.stored()))).files; s.Roster.Serial != round || !reflect.DeepEqual(files, pluginFiles) {
				t.Fatalf("seed %d, round %d: %s has the state of round %d, and the files %q", seed, round, home, s.Roster.Serial, files)
			}
			check(lock.Writer(s).Update(func(s *State) { s.Roster.Serial++ }))
			lock.Release()
		}
	}
	if stranded == 0 {
		t.Error("no move was cut between its last two steps")
	}
}

func TestAMoveToAnotherKeyIsFinishedWithTheOldOne(t *testing.T) {
	oldKeys, old := person()
	newKeys, recipient := person()
	options := MoveOptions{Keys: oldKeys, Add: []string{recipient}, Remove: []string{old}, Note: "ask the controller"}
	for steps := range 12 {
		stores := places(t)
		from, to := stores[0], stores[3]
		plant(t, from, NewID(), old)
		_ = cutMove(t, from, to, steps, options)
		must(Move(t.Context(), from, to, options))
		check(must(to.WithKeys(newKeys).Load(t.Context())).Unseal(newKeys))
		if _, err := to.WithKeys(oldKeys).Load(t.Context()); !isKeyError(err) {
			t.Errorf("the old key gives %v", err)
		}
		_, err := from.Load(t.Context())
		if expectError(t, err, "has moved to kubernetes://namespace/d; ask the controller"); !must(Move(t.Context(), from, to, options)).Already {
			t.Error("a third run found work to do")
		}
	}
}

func TestAMoveToTheSamePlaceChangesOnlyTheRecipients(t *testing.T) {
	keys, alice := person()
	bobKeys, bob := person()
	stores := places(t)
	link := filepath.Join(t.TempDir(), "link")
	check(os.Symlink(stores[0].String(), link))
	for store, alias := range map[Store]Store{stores[0]: InFolder(link), stores[2]: newShared("s3://other/name", stores[2].(*shared).cell, nil, Options{})} {
		plant(t, store, NewID(), alice)
		for _, already := range []bool{false, true} {
			if moved := must(Move(t.Context(), store, alias, MoveOptions{Keys: keys, Add: []string{bob}})); moved.Already != already {
				t.Errorf("%s: got %+v", store, moved)
			}
		}
		check(must(store.WithKeys(bobKeys).Load(t.Context())).Unseal(bobKeys))
	}
}

func TestAMoveOverwritesNothing(t *testing.T) {
	keys, recipient := person()
	_, stranger := person()
	id, options := NewID(), MoveOptions{Keys: keys}
	put := func(store Store, text string) {
		must(store.Backups().Put(t.Context(), "backup.age", func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return err
		}))
	}
	// Each prepares a move from the first store, and returns its destination.
	for want, prepare := range map[string]func(s []Store) Store{
		"the state of another cluster": func(s []Store) Store { plant(t, s[1], NewID(), recipient); return s[1] },
		"which you cannot read":        func(s []Store) Store { plant(t, s[2], NewID(), stranger); return s[2] },
		"two copies are two locks":     func(s []Store) Store { plant(t, s[2], id, recipient); return s[2] },
		"overwrites no backup":         func(s []Store) Store { put(s[0], "ours"); put(s[2], "another"); return s[2] },
		"inside the plugin's folder":   func(s []Store) Store { return InFolder(filepath.Join(s[0].PluginData(nil).Dir, "deep", "in")) },
		"is locked by":                 func(s []Store) Store { t.Cleanup(must(s[1].Lock(t.Context(), "apply")).Release); return s[1] },
		"has files": func(s []Store) Store {
			plant(t, s[1], NewID(), recipient)
			check(os.Remove(filepath.Join(s[1].String(), stateName)))
			return s[1]
		},
		"a move of another cluster's state": func(s []Store) Store {
			plant(t, s[1], NewID(), recipient)
			must(Move(t.Context(), s[1], s[2], options))
			return s[1]
		},
		"is an old copy": func(s []Store) Store {
			plant(t, s[2], id, recipient)
			must(Move(t.Context(), s[2], s[3], options))
			return s[2]
		},
		// The first store is then a stray copy, and the marker has the true state.
		"is unfinished": func(s []Store) Store {
			plant(t, s[1], id, recipient)
			expectError(t, cutMove(t, s[1], s[2], 6, options), "the state is safe in")
			return s[2]
		},
	} {
		stores := places(t)
		plant(t, stores[0], id, recipient)
		to := prepare(stores)
		both := func() string {
			source, _ := stores[0].stored(t.Context())
			target, _ := to.stored(t.Context())
			return fmt.Sprintf("%s %s", source, target)
		}
		before := both()
		_, err := Move(t.Context(), stores[0], to, options)
		if expectError(t, err, want); both() != before {
			t.Errorf("%s: a store was changed", want)
		}
	}
}

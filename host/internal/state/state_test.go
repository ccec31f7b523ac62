package state

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/pki"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %q in it", err, part)
		}
	}
}

var testPKI = sync.OnceValue(func() *pki.PKI { return must(pki.New(time.Now())) })

// saved returns a store that holds a state, and is not locked.
func saved(t *testing.T) (folder, Keyring, *State) {
	dir := t.TempDir()
	store, keys := folder(filepath.Join(dir, "prod")), Keyring{File: filepath.Join(dir, "config", "key")}
	recipient, _, err := keys.Recipient()
	check(err)
	s := &State{
		Provider: "local", Cluster: abi.Cluster{Name: "prod", ID: NewID()}, Initialised: true, Recipients: []string{recipient},
		Roster:  Roster{Machines: []*Machine{{Machine: abi.Machine{Name: "m"}, Stage: Joined}}},
		Secrets: &Secrets{PKI: testPKI(), SSH: must(pki.NewSSHKey()), HostKeys: map[string]HostKeys{"m": {Final: must(pki.NewSSHKey()).Private}}},
	}
	lock := must(store.Lock(t.Context(), "apply"))
	defer lock.Release()
	check(lock.Writer(s).Update(func(*State) {}))
	return store, keys, s
}

func TestRoundTrip(t *testing.T) {
	store, keys, want := saved(t)
	lock := must(store.Lock(t.Context(), "apply"))
	defer lock.Release()
	check(lock.Writer(must(store.Load(t.Context()))).Update(func(*State) {})) // with its secrets sealed
	for _, keys := range []Keyring{keys, {Text: string(must(os.ReadFile(keys.File))), File: "unused"}} {
		got := must(store.Load(t.Context()))
		if err := got.Unseal(keys); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
	for _, path := range []string{store.path(), keys.File} {
		if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
			t.Errorf("%s has the mode %v", path, mode)
		}
	}
}

func TestNoSecretIsInTheFile(t *testing.T) {
	store, keys, s := saved(t)
	file, all := must(os.ReadFile(store.path())), s.Secrets.PKI
	secrets := []string{s.Secrets.SSH.Private, s.Secrets.HostKeys["m"].Final}
	for _, set := range []pki.Keyset{all.Kubernetes, all.Etcd, all.FrontProxy, all.ServiceAccount, all.Encryption} {
		secrets = append(secrets, set.PrimaryKey().Private)
	}
	secrets = append(secrets, strings.Split(string(must(os.ReadFile(keys.File))), "\n")[2])
	for i, secret := range secrets {
		line := slices.MaxFunc(strings.Split(secret, "\n"), func(a, b string) int { return len(a) - len(b) })
		for shift := range 3 { // base64 has three alignments
			piece := []byte(line[shift : shift+36])
			if bytes.Contains(file, piece) || bytes.Contains(file, base64.StdEncoding.AppendEncode(nil, piece)) {
				t.Errorf("secret %d is in the file", i)
			}
		}
	}
}

func TestBadKeysChangeNothing(t *testing.T) {
	store, keys, s := saved(t)
	before := must(os.ReadFile(store.path()))
	missing := filepath.Join(t.TempDir(), "key")
	expectError(t, must(store.Load(t.Context())).Unseal(Keyring{File: missing}), "the age key is missing", s.Recipients[0], missing)
	wrong := Keyring{Text: must(age.GenerateX25519Identity()).String(), File: keys.File}
	expectError(t, must(store.Load(t.Context())).Unseal(wrong), "the age key in SLIPWAY_KEY does not open", s.Recipients[0])

	const malformed = "AGE-SECRET-KEY-1HUNTER2"
	check(os.WriteFile(keys.File, []byte(malformed), 0o600))
	for _, keys := range []Keyring{keys, {Text: malformed, File: missing}} {
		_, _, err := keys.Recipient()
		for _, err := range []error{err, must(store.Load(t.Context())).Unseal(keys)} {
			if expectError(t, err, keys.String()+" does not hold an age key"); strings.Contains(fmt.Sprint(err), "HUNTER") {
				t.Errorf("the key shows in %q", err)
			}
		}
	}
	if _, err := os.Stat(missing); err == nil || string(must(os.ReadFile(keys.File))) != malformed || !bytes.Equal(before, must(os.ReadFile(store.path()))) {
		t.Error("a key was made, or the state was changed")
	}
}

func TestOneKeyIsMadeHoweverManyAsk(t *testing.T) {
	keys := Keyring{File: filepath.Join(t.TempDir(), "new", "key")}
	var group sync.WaitGroup
	var recipients [8]string
	makers := make(chan int, len(recipients))
	for i := range recipients {
		group.Go(func() {
			recipient, made, err := keys.Recipient()
			check(err)
			if recipients[i] = recipient; made {
				makers <- i
			}
		})
	}
	group.Wait()
	if len(makers) != 1 || slices.Min(recipients[:]) != slices.Max(recipients[:]) {
		t.Errorf("%d made a key, and got %v", len(makers), recipients)
	}
}

func TestUnreadableStateIsRefusedUntouched(t *testing.T) {
	store, keys, s := saved(t)
	good := string(must(os.ReadFile(store.path())))
	for content, want := range map[string]string{
		`{"format": 2, "roster": "another shape"}`: "use the newer Slipway",
		"": "is damaged", "null": "is damaged", good[:len(good)/2]: "is damaged",
		strings.Replace(good, s.Cluster.ID, "", 1):                         "is damaged",
		strings.Replace(good, `"machines": [`, `"machines": [null,`, 1):    "is damaged",
		strings.Replace(good, `"stage": "joined"`, `"stage": "jioned"`, 1): "is damaged",
	} {
		check(os.WriteFile(store.path(), []byte(content), 0o600))
		_, err := store.Load(t.Context())
		if expectError(t, err, want, store.path()); string(must(os.ReadFile(store.path()))) != content {
			t.Error("the state was changed")
		}
	}
	s.Sealed[len(s.Sealed)-1]++
	expectError(t, s.Unseal(keys), "secrets in the state are damaged")
}

func TestEachConcurrentUpdateIsOnDiskWhenItReturns(t *testing.T) {
	store, keys, s := saved(t)
	lock := must(store.Lock(t.Context(), "apply"))
	defer lock.Release()
	writer := lock.Writer(s)
	var group sync.WaitGroup
	for i := range 30 {
		group.Go(func() {
			name := fmt.Sprint(i)
			check(writer.Update(func(s *State) { s.Roster.Serial++; s.Secrets.HostKeys[name] = HostKeys{First: name} }))
			got := must(store.Load(t.Context()))
			check(got.Unseal(keys))
			if got.Secrets.HostKeys[name].First != name || len(got.Secrets.HostKeys) != got.Roster.Serial+1 {
				t.Errorf("update %d is missing, or another is half there", i)
			}
		})
	}
	group.Wait()
}

func TestEraseLeavesNothing(t *testing.T) {
	store, _, _ := saved(t)
	check(os.MkdirAll(filepath.Join(store.pluginDir(), "deep"), 0o700))
	lock := must(store.Lock(t.Context(), "destroy"))
	check(lock.Erase())
	lock.Release()
	_, gone := os.Stat(store.String())
	if _, err := store.Load(t.Context()); !errors.Is(err, ErrNone) || gone == nil {
		t.Errorf("Load gives %v, and the folder %v", err, gone)
	}
}

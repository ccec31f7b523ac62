package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/storage"
)

// The sample was written by the first release, and must never be made again. Its
// key protects nothing else.
const sample = "testdata/format1.age"

var sampleKey = state.Keyring{File: "testdata/throwaway-key.txt"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func inFolder(dir string) Archive { return Archive{storage.Folder(dir)} }

// read returns all that a backup holds.
func read(path string, keys state.Keyring) (manifest Manifest, s *state.State, snapshot []byte, err error) {
	file, err := Open(context.Background(), storage.Folder(filepath.Dir(path)), filepath.Base(path), keys)
	if err != nil {
		return manifest, nil, nil, err
	}
	defer file.Close()
	if s, err = file.State(); err != nil {
		return manifest, nil, nil, err
	}
	err = file.Snapshot(func(r io.Reader) error {
		snapshot, _ = io.ReadAll(r) // the file must notice a failure by itself
		return nil
	})
	return file.Manifest, s, snapshot, err
}

func withChecksum(data []byte) []byte {
	sum := sha256.Sum256(data)
	return append(data, sum[:]...)
}

func randomSnapshot(random *rand.Rand, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return withChecksum(data)
}

// contentsOf has the sample's manifest and state, and writes the snapshot in pieces.
func contentsOf(t *testing.T, random *rand.Rand, snapshot []byte) Contents {
	t.Helper()
	manifest, s, _, err := read(sample, sampleKey)
	if err != nil {
		t.Fatal(err)
	}
	return Contents{Manifest: manifest, State: s, Snapshot: func(w io.Writer) error {
		for rest := snapshot; len(rest) > 0; {
			n := min(len(rest), 1+random.IntN(1<<random.IntN(17)))
			if _, err := w.Write(rest[:n]); err != nil {
				return err
			}
			rest = rest[n:]
		}
		return nil
	}}
}

func TestTheFirstFormatStillOpens(t *testing.T) {
	manifest, s, snapshot, err := read(sample, sampleKey)
	if err != nil {
		t.Fatal(err)
	}
	want := Manifest{Cluster: "demo", ID: "abcdefgh2345", Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Reason: "on request", Kubernetes: "1.34.3"}
	if manifest != want {
		t.Errorf("the manifest is %+v, want %+v", manifest, want)
	}
	if !bytes.Equal(snapshot, withChecksum(bytes.Repeat([]byte("etcd"), 1024))) {
		t.Errorf("the snapshot is %q", snapshot)
	}
	if m := s.Roster.Find("demo-cp-1"); m == nil || m.Node != "demo-cp-1" || !m.HasJoined() || !s.Initialised || s.Endpoint.External != "192.0.2.1:6443" {
		t.Errorf("the state is %+v", s)
	}
	if keys := s.Secrets.PKI; len(keys.Encryption.PrimaryKey().Private) != 44 || !strings.Contains(keys.Kubernetes.Trusted(), "BEGIN CERTIFICATE") {
		t.Error("the keys are missing")
	}
}

func TestWhatIsWrittenIsReadAndAnyDamageIsFound(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		// The sizes reach past age's chunks of 64 KiB.
		snapshot := randomSnapshot(random, 1+random.IntN(200_000))
		contents := contentsOf(t, random, snapshot)
		contents.Manifest.Reason = "a reason\nwith \"two\" lines"
		entry := must(inFolder(t.TempDir()).Add(t.Context(), contents))
		manifest, s, got, err := read(entry.Path, sampleKey)
		if err != nil || manifest != contents.Manifest || !bytes.Equal(got, snapshot) ||
			!bytes.Equal(must(json.Marshal(s.Secrets)), must(json.Marshal(contents.State.Secrets))) {
			t.Fatalf("seed %d: read %+v and %d bytes of %d: %v", seed, manifest, len(got), len(snapshot), err)
		}

		whole := must(os.ReadFile(entry.Path))
		if int64(len(whole)) != entry.Size || bytes.Contains(whole, snapshot[:32]) || bytes.Contains(whole, []byte(manifest.ID)) {
			t.Fatalf("seed %d: the file has %d bytes, not %d, or shows what it holds", seed, len(whole), entry.Size)
		}
		flipped := slices.Clone(whole)
		flipped[random.IntN(len(whole))] ^= 1 << random.IntN(8)
		for name, damaged := range map[string][]byte{
			"flipped": flipped, "cut": whole[:random.IntN(len(whole))], "without its last byte": whole[:len(whole)-1],
			"extended": append(slices.Clone(whole), 0), "empty": nil,
		} {
			if err := os.WriteFile(entry.Path, damaged, 0o600); err != nil {
				t.Fatal(err)
			}
			if _, _, _, err := read(entry.Path, sampleKey); err == nil {
				t.Errorf("seed %d: a backup that is %s was taken for whole", seed, name)
			}
		}
	}
}

func TestErrorsSayWhatIsWrong(t *testing.T) {
	_, s, _, _ := read(sample, sampleKey)
	encrypted := func(plain string) string {
		path := filepath.Join(t.TempDir(), "backup")
		file := must(os.Create(path))
		sealed := must(state.Encrypt(file, s.Recipients))
		must(io.WriteString(sealed, plain))
		if err := errors.Join(sealed.Close(), file.Close()); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for _, c := range []struct {
		path string
		keys state.Keyring
		want string
	}{
		{sample, state.Keyring{Text: must(age.GenerateX25519Identity()).String()}, "not encrypted to the age key in SLIPWAY_KEY"},
		{sample, state.Keyring{File: filepath.Join(t.TempDir(), "key.txt")}, "the age key is missing"},
		{"backup.go", sampleKey, "not a backup"},
		{encrypted("something else\n"), sampleKey, "does not start as one"},
		{encrypted("slipway backup 2\n\x00"), sampleKey, "has format 2, and this Slipway reads only up to 1"},
		{encrypted("slipway backup 1\n{}\n{\"format\": 99}\n"), sampleKey, "has format 99"},
	} {
		if _, _, _, err := read(c.path, c.keys); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}

func TestABadSnapshotLeavesNoBackup(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	snapshot := randomSnapshot(random, 100_000)
	broken := contentsOf(t, random, nil)
	broken.Snapshot = func(w io.Writer) error {
		must(w.Write(snapshot))
		return errors.New("the connection is lost")
	}
	for name, contents := range map[string]Contents{
		"short": contentsOf(t, random, snapshot[:len(snapshot)-1]), "empty": contentsOf(t, random, withChecksum(nil)), "broken": broken,
	} {
		dir := t.TempDir()
		_, err := inFolder(filepath.Join(dir, "backups")).Add(t.Context(), contents)
		if left := must(os.ReadDir(dir)); err == nil || len(left) > 0 {
			t.Errorf("a snapshot that is %s gave the error %v, and left %v", name, err, left)
		}
	}
}

func TestBackupsOfOneSecondAreAllKeptInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	dir := t.TempDir()
	for _, name := range []string{"notes.txt", ".stream.tmp-killed"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var added []Entry
	for i := range 3 {
		contents := contentsOf(t, random, randomSnapshot(random, 10))
		contents.Replaced = i == 0
		added = append(added, must(inFolder(dir).Add(t.Context(), contents)))
	}
	if listed := must(inFolder(dir).List(t.Context())); !slices.Equal(listed, added) || listed[0].Name != "20260102-030405-abcdefgh2345-replaced" || !listed[0].Replaced {
		t.Errorf("listed %v, want %v", listed, added)
	}
	if files := must(os.ReadDir(dir)); len(files) != 4 || files[3].Name() != "notes.txt" {
		t.Errorf("the folder has %v, want three backups and the notes", files)
	}
}

func TestPruneKeepsTheNewestAndWhatIsNotItsOwn(t *testing.T) {
	for keep, want := range map[int]string{1: "2 3 4", 2: "2 3 4 6", 3: "2 3 4 5 6", 9: "1 2 3 4 5 6"} {
		dir := t.TempDir()
		for i, rest := range []string{"ours", "other", "ours-replaced", "ours", "ours", "ours"} {
			if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("2026010%d-000000-%s.age", i+1, rest)), nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		// The latest was taken by a clock that is behind.
		deleted := must(inFolder(dir).Prune(t.Context(), Entry{Name: "20260104-000000-ours", ID: "ours"}, keep))
		var days []string
		for _, entry := range must(inFolder(dir).List(t.Context())) {
			days = append(days, fmt.Sprint(entry.Time.Day()))
		}
		if got := strings.Join(days, " "); got != want || len(deleted)+len(days) != 6 {
			t.Errorf("keeping %d leaves the days %s, and reports %v; want %s", keep, got, deleted, want)
		}
	}
}

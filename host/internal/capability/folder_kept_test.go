package capability

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

type keptInMemory struct{ files map[string][]byte }

func (k *keptInMemory) Files(context.Context) (map[string][]byte, error) { return k.files, nil }

func (k *keptInMemory) Change(change func(map[string][]byte) error) error {
	next := map[string][]byte{}
	maps.Copy(next, k.files)
	err := change(next)
	if err == nil {
		k.files = next
	}
	return err
}

func TestKeptFilesActAsAFolderDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	dir := filepath.Join(t.TempDir(), "own")
	onDisk, kept := newSet(t, Config{Dir: dir}), newSet(t, Config{Kept: &keptInMemory{}})
	paths := []string{"a", "ab", "a/a", "a/b", "a/b/c", "b/a", "b"}
	for step := range 600 {
		op, name := []abi.FSOp{abi.FSRead, abi.FSList, abi.FSWrite, abi.FSRemove, abi.FSRemove}[random.IntN(5)], paths[random.IntN(len(paths))]
		if op == abi.FSList && random.IntN(3) == 0 {
			name = "."
		}
		outcome := func(s *Set) string {
			reply, content, err := useFS(t, s, op, name, strings.Repeat(fmt.Sprint(step), step%3))
			return fmt.Sprint(reply, content, err != nil)
		}
		if want, got := outcome(onDisk), outcome(kept); got != want {
			t.Fatalf("step %d, %s %s: got %s, and on disk %s", step, op, name, got, want)
		}
		// The one difference: only a disk has empty folders.
		for name != "." {
			name = path.Dir(name)
			if left, err := os.ReadDir(filepath.Join(dir, name)); err == nil && len(left) == 0 {
				must(t, os.Remove(filepath.Join(dir, name)))
			}
		}
	}
}

func TestKeptFilesHaveTheSameLimits(t *testing.T) {
	kept := &keptInMemory{files: map[string][]byte{"big": make([]byte, maxFolderBytes)}}
	for i := range maxFolderEntries - 2 {
		kept.files[fmt.Sprint(i)] = nil
	}
	s := newSet(t, Config{Kept: kept})
	_, _, err := useFS(t, s, abi.FSWrite, "more", "x")
	wantBreach(t, err, "limit of 16 MiB")
	_, _, err = useFS(t, s, abi.FSWrite, "two/more", "")
	wantBreach(t, err, "1000 entries")
	_, _, err = useFS(t, s, abi.FSWrite, "last", "")
	must(t, err)
}

func TestNoRequestPassesTheFence(t *testing.T) {
	sent := 0
	s := inProcess(t, abi.Endpoint{}, func(http.ResponseWriter, *http.Request) { sent++ })
	var lost error
	s.fence = func() error { return lost }
	_, _, err := ask(t, s, "create", "POST", "/")
	must(t, err)
	lost = errors.New("the lock was lost")
	_, _, err = ask(t, s, "create", "POST", "/")
	if wantUnready(t, err, "the lock was lost", ""); sent != 1 {
		t.Errorf("%d requests were sent", sent)
	}
}

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func expectOnly(t *testing.T, path, content string) {
	t.Helper()
	entries, _ := os.ReadDir(filepath.Dir(path))
	if got, err := os.ReadFile(path); err != nil || string(got) != content || len(entries) != 1 {
		t.Errorf("got %q, %v in a folder with %v; want %q alone", got, err, entries, content)
	}
}

func TestWriteReplacesAndCreateDoesNot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := Create(path, []byte("first"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Create(path, []byte("second"), 0o600); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second Create gave %v", err)
	}
	expectOnly(t, path, "first")
	if err := Write(path, []byte("third"), 0o640); err != nil {
		t.Fatal(err)
	}
	expectOnly(t, path, "third")
	if info, _ := os.Stat(path); info.Mode() != 0o640 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestTheOldContentStaysUntilTheNewIsWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := Write(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	failure := errors.New("disk full")
	err := place(path, []byte("new"), 0o600, func(scratch, _ string) error {
		if got, _ := os.ReadFile(scratch); string(got) != "new" {
			t.Errorf("about to publish %q", got)
		}
		return errors.Join(failure, os.Link(scratch, scratch+"-left-by-a-kill"))
	})
	if !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	Sweep(path)
	expectOnly(t, path, "old")
}

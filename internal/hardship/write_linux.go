package hardship

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const (
	childDir = "HARDSHIP_WRITE_IN"
	// room is how much of a file fits on the full disk.
	room = 16
	// diskFull is the status of a child whose write has failed as it should.
	diskFull = 28
)

// CutWrites requires that a full disk, and a kill in the middle of a write, leave the files of a folder as they
// were, and that writing again mends all. write must save more than 16 bytes there, and others for each version.
// It is also called in a copy of this process, so a test must do nothing else, and be no subtest.
func CutWrites(t *testing.T, write func(dir string, version int) error) {
	if dir := os.Getenv(childDir); dir != "" {
		check(t, bringOn())
		err := write(dir, 2)
		if fmt.Println(err); err != nil && strings.Contains(err.Error(), syscall.EFBIG.Error()) {
			os.Exit(diskFull)
		}
		os.Exit(1)
	}
	for _, kill := range []bool{false, true} {
		dir := t.TempDir()
		check(t, write(dir, 1))
		before, _ := contents(t, dir)
		program, err := os.Executable()
		check(t, err)
		child := exec.CommandContext(t.Context(), program, "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), childDir+"="+dir, fmt.Sprint(fileSize, "=", room))
		want, wantScraps := fmt.Sprint("exit status ", diskFull), []int(nil)
		if kill {
			child.Env, want, wantScraps = append(child.Env, killIn+"="+dir), "signal: killed", []int{room}
		}
		out, err := child.CombinedOutput()
		if exit, _ := errors.AsType[*exec.ExitError](err); exit == nil || exit.String() != want {
			t.Fatalf("got %v, want %s\n%s", err, want, out)
		}
		if after, scraps := contents(t, dir); !maps.Equal(after, before) || !slices.Equal(scraps, wantScraps) {
			t.Errorf("after %s the folder has %q, and hidden files of %d bytes; want %q and %d", want, after, scraps, before, wantScraps)
		}
		check(t, write(dir, 2))
		if after, scraps := contents(t, dir); maps.Equal(after, before) || len(scraps) > 0 {
			t.Errorf("a write after %s leaves %q, and hidden files of %d bytes", want, after, scraps)
		}
	}
}

// contents returns a folder's files, and apart from those the sizes of the hidden ones.
func contents(t *testing.T, dir string) (files map[string]string, hidden []int) {
	entries, err := os.ReadDir(dir)
	check(t, err)
	files = map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if check(t, err); strings.HasPrefix(entry.Name(), ".") {
			hidden = append(hidden, len(data))
		} else {
			files[entry.Name()] = string(data)
		}
	}
	return files, hidden
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

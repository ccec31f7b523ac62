package capability

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway/slipway/abi"
)

func useFS(t *testing.T, s *Set, op abi.FSOp, path, content string) (abi.FSResponse, string, error) {
	t.Helper()
	return invoke[abi.FSResponse](t, s.Begin("create"), abi.ImportFS, abi.FSRequest{Op: op, Path: path}, content)
}

func TestOwnFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "plugins", "test")
	s := newSet(t, Config{Dir: dir})
	for _, op := range []abi.FSOp{abi.FSRead, abi.FSList, abi.FSRemove} {
		if reply, _, err := useFS(t, s, op, "a", ""); !reply.Missing || err != nil {
			t.Errorf("%s of nothing gave %+v, %v", op, reply, err)
		}
	}
	if _, err := os.Stat(filepath.Dir(dir)); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("the folder was made before any write: %v", err)
	}
	for _, content := range []string{"a longer first version", "\n\x00\xff"} {
		_, _, err := useFS(t, s, abi.FSWrite, "a/b", content)
		must(t, err)
		if _, got, err := useFS(t, s, abi.FSRead, "a/b", ""); got != content {
			t.Errorf("read %q, %v", got, err)
		}
		must(t, os.WriteFile(filepath.Join(dir, scratchName), []byte("left by a crash"), 0o600))
	}
	if reply, _, err := useFS(t, s, abi.FSList, ".", ""); !slices.Equal(reply.Entries, []abi.FSEntry{{Name: "a", Dir: true}}) {
		t.Errorf("listed %+v, %v", reply, err)
	}
	for _, op := range []abi.FSOp{abi.FSRead, abi.FSWrite, abi.FSRemove} {
		_, _, err := useFS(t, s, op, "a", "")
		wantClass(t, err, abi.ErrorFatal)
	}
	for _, path := range []string{"a/b", "a"} {
		_, _, err := useFS(t, s, abi.FSRemove, path, "")
		must(t, err)
	}
	if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
		t.Errorf("the folder holds %v, %v", left, err)
	}
	for _, path := range []string{"", ".", "..", "../x", "a/../../x", filepath.Join(dir, "x"), `..\x`, "c:x", "a\n", scratchName, strings.Repeat("a/", 300) + "a"} {
		_, _, err := useFS(t, s, abi.FSWrite, path, "")
		wantBreach(t, err, "inside the plugin's folder")
	}
	_, _, err := useFS(t, s, "chmod", "a", "")
	wantBreach(t, err, "no such operation")
	_, _, err = useFS(t, newSet(t, Config{}), abi.FSWrite, "a", "")
	wantClass(t, err, abi.ErrorFatal)
}

func TestFolderLimits(t *testing.T) {
	s := newSet(t, Config{Dir: t.TempDir()})
	for range 2 { // replacing a file frees its room
		_, _, err := useFS(t, s, abi.FSWrite, "big", strings.Repeat("x", maxFolderBytes))
		must(t, err)
	}
	_, _, err := useFS(t, s, abi.FSWrite, "more", "x")
	wantBreach(t, err, "limit of 16 MiB")

	for i := range maxFolderEntries - 2 {
		must(t, os.WriteFile(filepath.Join(s.folder.(*folder).dir, fmt.Sprint(i)), nil, 0o600))
	}
	_, _, err = useFS(t, s, abi.FSWrite, "two/more", "")
	wantBreach(t, err, "1000 entries")
	_, _, err = useFS(t, s, abi.FSWrite, "last", "")
	must(t, err)
}

func TestUserFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(path, []byte("pem"), 0o600))
	s := newSet(t, Config{Files: map[string]string{"cloud.ca": path}})
	use := func(op abi.FSOp, handle string) (string, error) {
		_, content, err := invoke[abi.FSResponse](t, s.Begin("create"), abi.ImportFS, abi.FSRequest{Op: op, Handle: handle}, "")
		return content, err
	}
	_, err := use(abi.FSWrite, "cloud.ca")
	wantBreach(t, err, "can only be read")
	_, err = use(abi.FSRead, path)
	wantBreach(t, err, "not the handle")
	if content, err := use(abi.FSRead, "cloud.ca"); content != "pem" {
		t.Errorf("read %q, %v", content, err)
	}
	must(t, os.Truncate(path, maxBody+1))
	_, err = use(abi.FSRead, "cloud.ca")
	wantBreach(t, err, "over the limit of 32 MiB")
}

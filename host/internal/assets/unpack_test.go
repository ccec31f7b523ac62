//go:build unix

package assets

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// file is a member whose content is its name.
func file(name string) tar.Header {
	return tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o6777, Size: int64(len(name))}
}
func folder(name string) tar.Header { return tar.Header{Typeflag: tar.TypeDir, Name: name} }
func symlink(name, to string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: to}
}
func hardLink(name, to string) tar.Header {
	return tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: to}
}

func tarOf(t *testing.T, members ...tar.Header) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, h := range members {
		check(t, w.WriteHeader(&h))
		if h.Size > 1<<20 {
			return b.Bytes() // a size that is only claimed
		}
		_, err := io.WriteString(w, h.Name[:h.Size])
		check(t, err)
	}
	check(t, w.Close())
	return b.Bytes()
}

func saved(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "archive")
	check(t, os.WriteFile(path, data, 0o644))
	return path
}

func TestUnpack(t *testing.T) {
	plain := tarOf(t, folder("./"), folder("./bin/"), file("./bin/ctr"), file("bin/stress"),
		symlink("sbin/ctr", "../bin/ctr"), hardLink("bin/again", "./bin/ctr"))
	for _, data := range [][]byte{plain, gzipped(t, plain)} {
		dir := filepath.Join(t.TempDir(), "new")
		want := []string{dir + "/bin/ctr", dir + "/sbin/ctr", dir + "/bin/again"}
		for range 2 {
			written, err := Unpack(saved(t, data), dir, func(member string) bool { return member != "bin/stress" })
			check(t, err)
			if !slices.Equal(written, want) {
				t.Errorf("wrote %v, want %v", written, want)
			}
		}
		for _, path := range want {
			wantContent(t, path, "./bin/ctr")
		}
		wantStored(t, dir+"/bin", "again", "ctr")
		if info, err := os.Stat(want[0]); err != nil || info.Mode() != 0o755 {
			t.Errorf("got %v, %v; want mode 0755", info, err)
		}
	}
}

func TestUnpackReplacesFilesWhole(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(dir+"/runc", []byte("old"), 0o755))
	check(t, os.WriteFile(dir+"/"+partialPrefix+"runc", []byte("from a killed run"), 0o600))
	inUse, err := os.Open(dir + "/runc")
	check(t, err)
	defer inUse.Close()
	archive := tarOf(t, file("runc"))

	_, err = Unpack(saved(t, archive[:514]), dir, nil)
	wantError(t, err, `"runc"`, "unexpected EOF")
	wantContent(t, dir+"/runc", "old")
	wantStored(t, dir, "runc")

	_, err = Unpack(saved(t, archive), dir, nil)
	check(t, err)
	wantContent(t, dir+"/runc", "runc")
	if old, _ := io.ReadAll(inUse); string(old) != "old" {
		t.Errorf("the file in use now holds %q", old)
	}
}

// sandbox returns a folder to unpack into, which lies deep enough that an escape would stay in the test's own
// files, and a check that nothing, and no link, has left it.
func sandbox(t *testing.T) (dir string, intact func()) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	dir = top + "/1/2/3/4/target"
	victim := filepath.Dir(dir) + "/victim"
	check(t, os.MkdirAll(dir, 0o755))
	check(t, os.WriteFile(victim, []byte("safe"), 0o644))
	return dir, func() {
		t.Helper()
		wantContent(t, victim, "safe")
		check(t, filepath.WalkDir(top, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || path == victim || strings.HasPrefix(dir, path) {
				return err
			}
			if !strings.HasPrefix(path, dir+"/") {
				t.Errorf("%s was written", path)
			}
			if to, err := filepath.EvalSymlinks(path); err == nil && !strings.HasPrefix(to+"/", dir+"/") {
				t.Errorf("%s leads to %s", path, to)
			}
			return nil
		}))
	}
}

func TestUnpackRefusesHostileArchives(t *testing.T) {
	dir, intact := sandbox(t)
	victim := filepath.Dir(dir) + "/victim"
	for _, c := range []struct {
		want    string
		members []tar.Header
	}{
		{"leaves the folder", []tar.Header{file("../victim")}},
		{"leaves the folder", []tar.Header{file("a/../../victim")}},
		{"leaves the folder", []tar.Header{file(victim)}},
		{"leaves the folder", []tar.Header{symlink("a", ".."), file("a/victim")}},
		{"leaves the folder", []tar.Header{symlink("a", victim)}},
		{"leaves the folder", []tar.Header{hardLink("a", "../victim")}},
		{"under another link", []tar.Header{symlink("here", "."), symlink("here/up", "..")}},
		{"other than a file", []tar.Header{symlink("deep/up", ".."), hardLink("up", "deep/up")}},
		{"not a file, folder or link", []tar.Header{{Typeflag: tar.TypeFifo, Name: "pipe"}}},
		{"limit of 4 GiB", []tar.Header{{Name: "huge", Size: 5 << 30}}},
		{"limit of 4 GiB", []tar.Header{file("small"), {Name: "the-rest", Size: MaxBytes - 1024}}},
	} {
		_, err := Unpack(saved(t, tarOf(t, c.members...)), dir, nil)
		wantError(t, err, c.want, mendArchive)
		intact()
	}

	_, err := Unpack(saved(t, tarOf(t, file("../victim"))), dir, func(string) bool { return false })
	wantError(t, err, "leaves the folder")
	_, err = Unpack(saved(t, bytes.Repeat([]byte("<html>"), 200)), dir, nil)
	wantError(t, err, "not a sound tar")
}

func TestUnpackDoesNotWriteThroughLinksThatWereThere(t *testing.T) {
	dir, intact := sandbox(t)
	check(t, os.Symlink("..", dir+"/up"))
	check(t, os.Symlink("../victim", dir+"/runc"))
	_, err := Unpack(saved(t, tarOf(t, file("runc"), file("up/victim"))), dir, nil)
	wantError(t, err, `"up/victim"`)
	check(t, os.Remove(dir+"/up"))
	intact()
}

func TestRandomArchivesStayInside(t *testing.T) {
	accepted := 0
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		path := func(from ...string) string {
			parts := make([]string, 1+random.IntN(3))
			for i := range parts {
				parts[i] = from[random.IntN(len(from))]
			}
			return strings.Join(parts, "/")
		}
		dir, intact := sandbox(t)
		// One member an archive, so that a refusal does not spare the folder the rest.
		for range 25 {
			name, target := path("a", "b", "c"), path("a", "b", ".", "..")
			h := []tar.Header{symlink(name, target), symlink(name, target), hardLink(name, target), file(target)}[random.IntN(4)]
			if _, err := Unpack(saved(t, tarOf(t, h)), dir, nil); err == nil {
				accepted++
			}
			intact()
		}
	}
	if accepted < 100 {
		t.Errorf("only %d members were accepted, so little was tested", accepted)
	}
}

func TestExtendedHeadersCountTowardsTheLimit(t *testing.T) {
	named := tarOf(t, folder(strings.Repeat("é", 500)))
	extended := named[:len(named)-3*512] // without the header that it extends, and the archive's end
	archive := saved(t, gzipped(t, append(bytes.Repeat(extended, 1000), named...)))
	nothing := func(string) bool { return false }
	_, err := unpack(archive, t.TempDir(), nothing, 1<<20)
	wantError(t, err, "more than the limit")
	_, err = unpack(archive, t.TempDir(), nothing, 2<<20)
	check(t, err)
}

//go:build unix

package assets

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzUnpack makes a member of each line, "KIND NAME TARGET", since mutated bytes would seldom pass a header's
// checksum. Whatever they are, nothing may lead out of the folder, and nothing is left half written.
func FuzzUnpack(f *testing.F) {
	f.Add("5 bin/\n0 ./bin/ctr\n2 sbin/ctr ../bin/ctr\n1 bin/again bin/ctr", uint16(0))
	f.Add("2 a/up ..\n2 b a/up/..\n0 b/victim", uint16(0))
	f.Add("2 here .\n2 here/up ..\n1 c ../victim\n0 d", uint16(1500))
	f.Fuzz(func(t *testing.T, lines string, cut uint16) {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		const content = "content"
		for line := range strings.Lines(lines) {
			words := append(strings.Fields(line), "0", "", "")
			h := tar.Header{Typeflag: words[0][0], Name: words[1], Linkname: words[2], Mode: 0o6777}
			if h.Typeflag == tar.TypeReg {
				h.Size = int64(len(content))
			}
			if w.WriteHeader(&h) != nil {
				return
			}
			_, err := w.Write([]byte(content)[:h.Size])
			check(t, err)
		}
		check(t, w.Close())

		dir, intact := sandbox(t)
		written, _ := Unpack(saved(t, archive.Bytes()[:max(archive.Len()-int(cut), 0)]), dir, nil)
		intact()
		check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			data, err := os.ReadFile(path)
			if info, _ := entry.Info(); err != nil || len(data) != 0 && string(data) != content || info.Mode()&^0o755 != 0 || len(written) == 0 {
				t.Errorf("%s has %q (%v) and the mode %v, and the files are said to be %q", path, data, err, info.Mode(), written)
			}
			return nil
		}))
	})
}

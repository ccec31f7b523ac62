package backup

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway/slipway/host/internal/state"
	"github.com/slipway/slipway/host/internal/storage"
)

// FuzzBackup encrypts its input, as anyone can who knows the public key. A backup must be
// taken for whole only if its snapshot has etcd's checksum, and must give just that snapshot.
func FuzzBackup(f *testing.F) {
	f.Add("slipway backup 1\n{\"cluster\": \"a\", \"time\": \"2026-01-02T03:04:05Z\"}\n{}\n", []byte("etcd"), true, []byte(nil))
	f.Add("slipway backup 1\n{}\n\n", bytes.Repeat([]byte("etcd"), 20), false, []byte("\x1f\x8b"))
	f.Add("slipway backup 2\n", []byte(nil), true, []byte(nil))
	keys, shelf := state.Keyring{Text: string(must(os.ReadFile(sampleKey.File)))}, storage.Folder(f.TempDir())
	f.Fuzz(func(t *testing.T, head string, snapshot []byte, summed bool, tail []byte) {
		if summed {
			snapshot = withChecksum(bytes.Clone(snapshot))
		}
		var stored bytes.Buffer
		sealed := must(state.Encrypt(&stored, keys.Recipients()))
		must(io.WriteString(sealed, head))
		packed := must(gzip.NewWriterLevel(sealed, gzip.NoCompression))
		must(packed.Write(snapshot))
		err := packed.Close()
		must(sealed.Write(tail))
		if err := errors.Join(err, sealed.Close(), os.WriteFile(filepath.Join(shelf.String(), "sample"), stored.Bytes(), 0o600)); err != nil {
			t.Fatal(err)
		}

		var got []byte
		file, err := Open(t.Context(), shelf, "sample", keys)
		opened := err == nil
		if opened {
			defer file.Close()
			err = file.Snapshot(func(r io.Reader) error {
				got, _ = io.ReadAll(r) // the file must notice a failure by itself
				return nil
			})
		}
		plain := strings.Count(head, "\n") == 3 && strings.HasSuffix(head, "\n") && len(tail) == 0
		switch {
		case err == nil && (len(got) <= 32 || !bytes.Equal(got, withChecksum(bytes.Clone(got[:len(got)-32]))) || plain && !bytes.Equal(got, snapshot)):
			t.Errorf("%q was taken for whole", got)
		case err != nil && opened && plain && summed && len(snapshot) > 32:
			t.Errorf("a whole snapshot gave %v", err)
		case err != nil && (!strings.Contains(err.Error(), shelf.Path("sample")) || !strings.Contains(err.Error(), "; use ")):
			t.Errorf("the error lacks the file or the mend: %v", err)
		}
	})
}

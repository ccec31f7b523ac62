package bundle

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzManifest requires that a manifest is refused by name, or else lists only files inside the bundle, each with a hash.
func FuzzManifest(f *testing.F) {
	f.Add([]byte(`{"format": 1, "files": [{"kind": "image", "name": "a", "image": "b", "path": "c/../d", "sha256": "` + strings.Repeat("0a", 32) + `"}]}`))
	f.Add([]byte(`{"format": 2, "files": {}}`))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := os.WriteFile(filepath.Join(dir, ManifestName), text, 0o600); err != nil {
			t.Fatal(err)
		}
		m, err := Read(dir)
		if err != nil {
			if !strings.Contains(err.Error(), ManifestName) || !strings.Contains(err.Error(), "; ") {
				t.Errorf("the error lacks the file or the mend: %v", err)
			}
			return
		}
		for _, file := range m.Files {
			inside := strings.HasPrefix(filepath.Join(dir, file.Path)+string(filepath.Separator), dir+string(filepath.Separator))
			if sum, _ := hex.DecodeString(file.SHA256); m.Format != Format || !inside || filepath.IsAbs(file.Path) || len(sum) != 32 {
				t.Errorf("accepted %+v in format %d", file, m.Format)
			}
		}
	})
}

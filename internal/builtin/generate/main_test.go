package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway/slipway/internal/builtin/gobuild"
)

func TestBlobsChangeOnlyWithTheSource(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, dir := t.TempDir(), t.TempDir()
	blob, stale := filepath.Join(dir, "p.wasm.zst"), filepath.Join(dir, "gone.wasm.zst")
	must(os.WriteFile(stale, nil, 0o600))
	must(os.WriteFile(filepath.Join(root, "go.mod"), []byte("module example\ngo 1.24\n"), 0o600))
	must(os.Mkdir(filepath.Join(root, "p"), 0o700))
	run := func(text string) os.FileInfo {
		t.Helper()
		must(os.WriteFile(filepath.Join(root, "p", "main.go"), []byte(`package main; func main() { println("`+text+`") }`), 0o600))
		must(generate(root, dir, []gobuild.Target{gobuild.Wasm("./p")}))
		packed, err := os.ReadFile(blob)
		must(err)
		if wasm, err := zstd.DecodeTo(nil, packed); !bytes.Contains(wasm, []byte(text)) {
			t.Errorf("the blob lacks %q (%v)", text, err)
		}
		file, err := os.Open(blob)
		must(err)
		info, err := file.Stat()
		must(errors.Join(err, file.Close()))
		return info
	}
	if !os.SameFile(run("first edition"), run("first edition")) {
		t.Error("an unchanged blob was written again")
	}
	run("second edition")
	if _, err := os.Stat(stale); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the blob of a target that is gone stays: %v", err)
	}
}

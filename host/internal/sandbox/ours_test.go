package sandbox

import (
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/slipway/slipway/internal/testmodule"
)

func TestAMeteredModuleIsCachedAndMended(t *testing.T) {
	dir, stamp := filepath.Join(t.TempDir(), "cache"), []byte("one")
	wantRead := func(when string, want bool) {
		t.Helper()
		read := false
		m, err := CompileOurs(t.Context(), "rogue", stamp, func() ([]byte, error) { read = true; return build(t, "rogue"), nil }, Options{CacheDir: dir})
		must(t, err)
		if read != want || !m.metered {
			t.Errorf("%s: read is %t and metered is %t", when, read, m.metered)
		}
		must(t, m.Close(t.Context()))
	}
	wantRead("at first", true)
	wantRead("from the cache", false)

	path := meteredPath(dir, stamp)
	whole, err := os.ReadFile(path)
	must(t, err)
	flipped := slices.Clone(whole)
	flipped[len(whole)-100] ^= 1
	for name, damaged := range map[string][]byte{"empty": nil, "zeroed": make([]byte, 4), "cut": whole[:len(whole)/2], "with a flipped bit": flipped} {
		must(t, os.WriteFile(path, damaged, 0o600))
		wantRead(name, true)
	}
	wantRead("once mended", false)

	stamp = []byte("two")
	wantRead("under another stamp", true)
	must(t, os.Chmod(dir, 0o777))
	if meteredPath(dir, stamp) != "" && runtime.GOOS != "windows" {
		t.Error("a folder that anyone can write to is used")
	}
}

func TestMeterVersionFollowsWhatIsMade(t *testing.T) {
	yield := append(appendSized(appendSized(nil, []byte("wasi_snapshot_preview1")), []byte("sched_yield")), 0, 0)
	metered, ok := meter(testmodule.Module(
		testmodule.Section(sectionImport, yield),
		testmodule.Section(sectionGlobal),
		testmodule.Section(sectionCode, appendSized(nil, []byte{0, opLoop, noResult, opEnd, opEnd})),
		testmodule.Section(sectionData, []byte{0, opConst, 1, opEnd, 1, 7}, []byte{0, opConst, 4, opEnd, 1, 9})))
	sums := map[int]uint32{1: 0x31235f81}
	if sum := crc32.ChecksumIEEE(metered); !ok || sum != sums[meterVersion] {
		t.Errorf("meter gives %t and the sum %#x; raise meterVersion, and list that sum for it", ok, sum)
	}
}

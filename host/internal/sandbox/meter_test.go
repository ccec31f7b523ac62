package sandbox

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/host/internal/capability"
	"github.com/slipway/slipway/internal/builtin/gobuild"
	"github.com/slipway/slipway/internal/testmodule"
)

func TestAMeteredGuestIsStopped(t *testing.T) {
	m, err := CompileOurs(t.Context(), "rogue", nil, func() ([]byte, error) { return build(t, "rogue"), nil }, Options{CacheDir: sharedCache, Timeout: time.Hour})
	must(t, err)
	t.Cleanup(func() { must(t, m.Close(context.Background())) })
	if !m.metered {
		t.Fatal("a plugin in Go was not metered")
	}
	p := bind(t, m, capability.Config{})
	for do, want := range map[string]string{"loop": "ran past the limit of 200ms", "sleep": "slept past the limit of 200ms"} {
		wantCalls(t, p, "1")
		m.options.Timeout = 200 * time.Millisecond
		_, err := steer(t.Context(), p, abi.ExportModel, do, "")
		m.options.Timeout = time.Hour
		_ = wantError(t, err, abi.ErrorFatal, want)
	}

	wantCalls(t, p, "1")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	time.AfterFunc(50*time.Millisecond, func() {
		runtime.GC() // which waits until every goroutine has stopped
		cancel()
	})
	if _, err := steer(ctx, p, abi.ExportModel, "loop", ""); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled loop gave %v", err)
	}
	wantCalls(t, p, "1")
}

// A plugin that could not be metered would still work, but slowly. The others are built by the same compiler.
func TestTheLargestPluginCanBeMetered(t *testing.T) {
	wasm, err := gobuild.Plugin("aws").Build()
	must(t, err)
	if _, ok := meter(wasm); !ok {
		t.Error("it was not")
	}
}

func TestWhatCannotBeMeteredIsStoppedAsAnyOther(t *testing.T) {
	stuck := testmodule.Stuck("{}", abi.ExportDescribe)
	_, err := CompileOurs(t.Context(), "tiny", nil, func() ([]byte, error) { return stuck, nil }, Options{Timeout: 200 * time.Millisecond})
	_ = wantError(t, err, abi.ErrorFatal, "it ran past the limit of 200ms")
}

func TestJoinedDataGivesTheSameMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	memoryOf := func(data []byte) []byte {
		r := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
		defer r.Close(t.Context())
		module, err := r.Instantiate(t.Context(), testmodule.Module(testmodule.Section(5, []byte{0, 1}), appendSized([]byte{sectionData}, data)))
		must(t, err)
		memory, _ := module.Memory().Read(0, module.Memory().Size())
		return slices.Clone(memory)
	}
	for range 50 {
		data := []byte{20}
		for range data[0] {
			offset, content := random.IntN(1000), slices.Repeat([]byte{byte(random.IntN(256))}, random.IntN(100))
			data = appendSized(append(data, 0, opConst, byte(offset)|0x80, byte(offset>>7), opEnd), content)
		}
		c := &cursor{rest: data}
		joined := c.appendJoinedData(nil)
		if must(t, c.err); joined[0] != 1 || !bytes.Equal(memoryOf(joined), memoryOf(data)) {
			t.Fatalf("%x became %x", data, joined)
		}
	}
	for name, data := range map[string][]byte{"a passive segment": {1, 1, 1, 9}, "a negative offset": {1, 0, opConst, 0x7f, opEnd, 1, 9}} {
		if c := (&cursor{rest: data}); c.appendJoinedData(nil) != nil || c.err == nil {
			t.Errorf("%s was joined", name)
		}
	}
}

func TestEveryLoopIsFoundAndNothingElse(t *testing.T) {
	// Each operand looks like a loop.
	const l = opLoop
	others := [][]byte{
		{opBlock, l}, {opIf, l}, {0x05}, {opEnd}, {0x0c, l}, {0x0d, 0x83, l}, {0x0e, l, l, l, l, l}, {opCall, l}, {opCallIndirect, l, l},
		{opLocalGet, l}, {opGlobalSet, l}, {0x28, l, l}, {0x3e, l, 0x80, l}, {0x3f, l}, {0x40, l}, {opConst, l}, {opAdd}, {0xc4},
		{0x42, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, l}, {0x43, l, l, l, l}, {0x44, l, l, l, l, l, l, l, l}, {0xfc, l}, {0xfc, 10, l, l}, {0xfc, 11, l},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var code []byte
		var want, got []int
		for range 50 {
			if random.IntN(8) > 0 {
				code = append(code, others[random.IntN(len(others))]...)
			} else {
				code = append(code, opLoop, noResult)
				want = append(want, len(code))
			}
		}
		c := &cursor{rest: code}
		for c.nextLoop() {
			got = append(got, len(code)-len(c.rest))
		}
		if c.err != nil || !slices.Equal(got, want) {
			t.Fatalf("in %x the loops begin at %v, and not at %v (%v)", code, want, got, c.err)
		}
	}
	vector := &cursor{rest: []byte{0xfd, 0, opLoop, noResult}}
	if vector.nextLoop() || vector.err == nil {
		t.Error("an unknown instruction was passed over")
	}
}

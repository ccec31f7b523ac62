package sandbox

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/internal/testmodule"
)

// assemble makes a module of functions that return an i32, and exports the first as describe.
// A function is its locals and its instructions.
func assemble(tables [][]byte, functions ...[]byte) []byte {
	var types, code [][]byte
	for _, function := range functions {
		types, code = append(types, []byte{0}), append(code, testmodule.Sized(append(slices.Clone(function), opEnd)))
	}
	return testmodule.Module(
		testmodule.Section(1, []byte{0x60, 0, 1, 0x7f}), testmodule.Section(3, types...), testmodule.Section(sectionTable, tables...),
		testmodule.Section(7, append(testmodule.Sized([]byte(abi.ExportDescribe)), 0, 0)), testmodule.Section(sectionCode, code...))
}

const (
	opAdd   = 0x6a
	funcref = 0x70
)

func TestTheDeadlineHoldsWithoutALoop(t *testing.T) {
	// Each function calls the next twice, so the last would be called 2^100 times.
	var functions [][]byte
	for i := range byte(100) {
		functions = append(functions, []byte{0, opCall, i + 1, opCall, i + 1, opAdd})
	}
	_, err := Compile(t.Context(), "tiny", assemble(nil, append(functions, []byte{0, opConst, 0})...), Options{Timeout: 200 * time.Millisecond})
	_ = wantError(t, err, abi.ErrorFatal, "it ran past the limit of 200ms")
}

func TestATableStopsGrowing(t *testing.T) {
	for name, table := range map[string][]byte{"no maximum": {funcref, 0, 1}, "a huge one": binary.AppendUvarint([]byte{funcref, 1, 1}, 1<<27)} {
		t.Run(name, func(t *testing.T) {
			// table.grow gives the old size, or -1. The three bytes are 2^20 - 1.
			grow := func(by ...byte) []byte {
				return slices.Concat([]byte{0, 0xd0, funcref, opConst}, by, []byte{0xfc, 15, 0})
			}
			_, err := Compile(t.Context(), "tiny", assemble([][]byte{table}, grow(0xff, 0xff, 0x3f)), Options{})
			_ = wantError(t, err, abi.ErrorFatal, "it returned status 1 ")
			_, err = Compile(t.Context(), "tiny", assemble([][]byte{table}, grow(0x80, 0x80, 0xc0, 0)), Options{})
			_ = wantError(t, err, abi.ErrorFatal, "it returned status 4294967295 ")
		})
	}
}

func TestCountsAreCheckedBeforeAnythingIsAllocated(t *testing.T) {
	most := binary.AppendUvarint(nil, 1<<32-1)
	zero := []byte{0, opConst, 0}
	for want, wasm := range map[string][]byte{
		"134217728 entries in a table":      assemble([][]byte{binary.AppendUvarint([]byte{funcref, 0}, 1<<27)}, zero),
		"9 tables":                          assemble(slices.Repeat([][]byte{{funcref, 0, 1}}, 9), zero),
		"4294967295 locals in one function": assemble(nil, slices.Concat([]byte{1}, most, []byte{0x7f, opConst, 0})),
		"it is malformed (runtime error":    bytes.Replace(assemble(nil, []byte{0, opCall, 1}, zero), []byte{3, 3, 2, 0, 0}, []byte{3, 3, 2, 0, 97}, 1),
		"cut short, or malformed":           testmodule.Module(append([]byte{2}, testmodule.Sized(most)...)),
	} {
		_, err := Compile(t.Context(), "tiny", wasm, Options{})
		_ = wantError(t, err, abi.ErrorFatal, "load: ", want)
	}
}

func TestConfiningMendsNoDamagedModuleAndBreaksNoSoundOne(t *testing.T) {
	load := func(wasm []byte) error {
		m := &Module{options: Options{interpret: true}.withDefaults()}
		err := m.compile(t.Context(), wasm, wazero.NewCompilationCache())
		if err == nil {
			must(t, m.Close(t.Context()))
		}
		return err
	}
	sound := assemble([][]byte{{funcref, 0, 1}}, []byte{1, 2, 0x7f, opCall, 1}, []byte{0, opBlock, noResult, opLoop, noResult, opEnd, opEnd, opCall, 0})
	random := rand.New(rand.NewPCG(1, 2))
	valid := 0
	for range 500 {
		wasm := slices.Clone(sound)
		wasm[random.IntN(len(wasm))] = byte(random.IntN(128)) // which keeps every count small
		before := load(wasm)
		confined, after := confine(wasm)
		if after == nil {
			after = load(confined)
		}
		if before == nil {
			valid++
		}
		if (before == nil) != (after == nil) {
			t.Fatalf("%x gave %v, and once confined %v", wasm, before, after)
		}
	}
	if valid == 0 {
		t.Error("no change left the module sound")
	}
}

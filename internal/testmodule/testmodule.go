// Package testmodule assembles WebAssembly modules that are too small to cost a test any time.
package testmodule

import (
	"encoding/binary"
	"slices"
	"strings"
)

// Sized puts its length before something.
func Sized(b []byte) []byte { return append(binary.AppendUvarint(nil, uint64(len(b))), b...) }

// Section is one of fewer than 128 items.
func Section(id byte, items ...[]byte) []byte {
	return append([]byte{id}, Sized(append([]byte{byte(len(items))}, slices.Concat(items...)...))...)
}

// Module is made of sections.
func Module(sections ...[]byte) []byte {
	return append([]byte("\x00asm\x01\x00\x00\x00"), slices.Concat(sections...)...)
}

// Parrot is a module whose exports all give the same answer, of under 8 KiB.
func Parrot(answer string, exports ...string) []byte { return assemble(answer, exports, nil) }

// Stuck is a [Parrot] with one more export, unless its name is empty, which loops for ever.
func Stuck(answer, stuck string, exports ...string) []byte {
	return assemble(answer, exports, []byte{0, 0x03, 0x40, 0x0c, 0, 0x0b, 0x00, 0x0b}, strings.Fields(stuck)...) // loop br 0 end; unreachable
}

// Greedy is a [Parrot] with one more export, which fills memory until it gets no more, and then traps.
func Greedy(answer, greedy string, exports ...string) []byte {
	return assemble(answer, exports, []byte{
		0, 0x03, 0x40, // loop
		0x41, 1, 0x40, 0, 0x41, 16, 0x74, // the address of memory.grow(1), which is out of bounds for -1
		0x41, 1, 0x41, 0x80, 0x80, 4, 0xfc, 11, 0, // memory.fill(that, 1, 65536)
		0x0c, 0, 0x0b, 0x00, 0x0b, // br 0 end; unreachable
	}, greedy)
}

// Echo is a [Parrot] of a manifest. Its other exports answer with the first [Cue] in their input.
func Echo(manifest string, exports ...string) []byte {
	const block, at, length, char = 0, 1, 2, 3
	next := []byte{0x20, at, 0x10, loadByte, 0x20, at, 0x42, 1, 0x7c, 0x21, at} // input[at++]
	return assemble(manifest, []string{"describe"}, slices.Concat(
		[]byte{2, 3, i64, 1, i32, 0x10, inputLength, 0x10, alloc, 0x21, block},
		[]byte{0x03, 0x40}, next, []byte{0x41, '!', 0x47, 0x0d, 0, 0x0b}, // skip past "!"
		[]byte{0x03, 0x40}, next, []byte{0x22, char, 0x41, '"', 0x47, 0x04, 0x40}, // until the string's end:
		[]byte{0x20, block, 0x20, length, 0x7c, 0x20, char, 0x41, 4, 0x74}, next, // block[length++] = char<<4 | next&15
		[]byte{0x41, 15, 0x71, 0x72, 0x41, 0xff, 1, 0x71, 0x10, storeByte, 0x20, length, 0x42, 1, 0x7c, 0x21, length, 0x0c, 1, 0x0b, 0x0b},
		[]byte{0x20, block, 0x20, length, 0x10, setOutput, 0x41, 0, 0x0b},
	), exports...)
}

// Cue spells any bytes for an [Echo], as a string that JSON leaves as it is.
func Cue(answer []byte) string {
	cue := []byte{'!'}
	for _, b := range answer {
		cue = append(cue, '@'|b>>4, '@'|b&15)
	}
	return string(cue)
}

const i32, i64 = 0x7f, 0x7e

// The functions of a module: Extism's, and then its own two.
const (
	alloc = iota
	storeByte
	setOutput
	inputLength
	loadByte
	answerer
	other
)

// assemble exports a function that gives the answer and, under the other names, one with the given locals and instructions.
func assemble(answer string, exports []string, body []byte, others ...string) []byte {
	imported := func(name string, signature byte) []byte {
		return slices.Concat(Sized([]byte("extism:host/env")), Sized([]byte(name)), []byte{0, signature})
	}
	number := func(n int) []byte { return []byte{byte(n) | 0x80, byte(n >> 7)} } // signed LEB128, below 8192

	code := slices.Concat([]byte{1, 1, i64, 0x42}, number(len(answer)), []byte{0x10, alloc, 0x21, 0}) // block = alloc(n)
	for i := range len(answer) {
		// store_u8(block+i, answer[i])
		code = append(code, slices.Concat([]byte{0x20, 0, 0x42}, number(i), []byte{0x7c, 0x41}, number(int(answer[i])), []byte{0x10, storeByte})...)
	}
	code = slices.Concat(code, []byte{0x20, 0, 0x42}, number(len(answer)), []byte{0x10, setOutput, 0x41, 0, 0x0b}) // output_set(block, n); 0
	var exported [][]byte
	for _, name := range exports {
		exported = append(exported, append(Sized([]byte(name)), 0, answerer))
	}
	functions, bodies := [][]byte{{3}}, [][]byte{Sized(code)}
	if len(others) > 0 {
		functions, bodies = append(functions, []byte{3}), append(bodies, Sized(body))
	}
	for _, name := range others {
		exported = append(exported, append(Sized([]byte(name)), 0, other))
	}
	return Module(
		Section(1, []byte{0x60, 1, i64, 1, i64}, []byte{0x60, 2, i64, i32, 0}, []byte{0x60, 2, i64, i64, 0}, []byte{0x60, 0, 1, i32}, []byte{0x60, 0, 1, i64}, []byte{0x60, 1, i64, 1, i32}),
		Section(2, imported("alloc", 0), imported("store_u8", 1), imported("output_set", 2), imported("input_length", 4), imported("input_load_u8", 5)),
		Section(3, functions...), Section(5, []byte{0, 0}), Section(7, exported...), Section(10, bodies...))
}

// Package testmodule assembles WebAssembly modules that are too small to cost a test any time.
package testmodule

import (
	"encoding/binary"
	"slices"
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
func Parrot(answer string, exports ...string) []byte { return Stuck(answer, "", exports...) }

// Stuck is a [Parrot] with one more export, unless its name is empty, which loops for ever.
func Stuck(answer, stuck string, exports ...string) []byte {
	const i32, i64 = 0x7f, 0x7e
	imported := func(name string, signature byte) []byte {
		return slices.Concat(Sized([]byte("extism:host/env")), Sized([]byte(name)), []byte{0, signature})
	}
	number := func(n int) []byte { return []byte{byte(n) | 0x80, byte(n >> 7)} } // signed LEB128, below 8192

	code := slices.Concat([]byte{1, 1, i64, 0x42}, number(len(answer)), []byte{0x10, 0, 0x21, 0}) // block = alloc(n)
	for i := range len(answer) {
		// store_u8(block+i, answer[i])
		code = slices.Concat(code, []byte{0x20, 0, 0x42}, number(i), []byte{0x7c, 0x41}, number(int(answer[i])), []byte{0x10, 1})
	}
	code = slices.Concat(code, []byte{0x20, 0, 0x42}, number(len(answer)), []byte{0x10, 2, 0x41, 0, 0x0b}) // output_set(block, n); 0
	var exported [][]byte
	for _, name := range exports {
		exported = append(exported, append(Sized([]byte(name)), 0, 3))
	}
	functions, bodies := [][]byte{{3}}, [][]byte{Sized(code)}
	if stuck != "" {
		functions, bodies = append(functions, []byte{3}), append(bodies, Sized([]byte{0, 0x03, 0x40, 0x0c, 0, 0x0b, 0x00, 0x0b})) // loop br 0 end; unreachable
		exported = append(exported, append(Sized([]byte(stuck)), 0, 4))
	}
	return Module(
		Section(1, []byte{0x60, 1, i64, 1, i64}, []byte{0x60, 2, i64, i32, 0}, []byte{0x60, 2, i64, i64, 0}, []byte{0x60, 0, 1, i32}),
		Section(2, imported("alloc", 0), imported("store_u8", 1), imported("output_set", 2)),
		Section(3, functions...), Section(7, exported...), Section(10, bodies...))
}

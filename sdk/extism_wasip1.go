package sdk

import (
	"encoding/binary"

	"github.com/slipway/slipway/abi"
)

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env input_load_u8
func inputLoadU8(offset uint64) uint32

//go:wasmimport extism:host/env input_load_u64
func inputLoadU64(offset uint64) uint64

//go:wasmimport extism:host/env output_set
func outputSet(offset, length uint64)

//go:wasmimport extism:host/env alloc
func alloc(length uint64) uint64

//go:wasmimport extism:host/env free
func free(offset uint64)

//go:wasmimport extism:host/env length
func length(offset uint64) uint64

//go:wasmimport extism:host/env load_u8
func loadU8(offset uint64) uint32

//go:wasmimport extism:host/env load_u64
func loadU64(offset uint64) uint64

//go:wasmimport extism:host/env store_u8
func storeU8(offset uint64, value uint32)

//go:wasmimport extism:host/env store_u64
func storeU64(offset, value uint64)

//go:wasmimport extism:host/user http
func hostHTTP(offset uint64) uint64

//go:wasmimport extism:host/user fs
func hostFS(offset uint64) uint64

//go:wasmimport extism:host/user log
func hostLog(offset uint64) uint64

// exchange hands a block to a host function, and returns the block it answers with.
func exchange(function string, block []byte) []byte {
	request := store(block)
	var reply uint64
	switch function {
	case abi.ImportHTTP:
		reply = hostHTTP(request)
	case abi.ImportFS:
		reply = hostFS(request)
	case abi.ImportLog:
		reply = hostLog(request)
	}
	data := load(reply, length(reply), false)
	free(reply)
	free(request)
	return data
}

// load copies n bytes out of Extism's memory, or out of the call's input.
//
// Moving one byte costs far more than moving a word, so here and in store the
// last word overlaps the one before it.
func load(offset, n uint64, input bool) []byte {
	byteAt, wordAt := loadU8, loadU64
	if input {
		byteAt, wordAt = inputLoadU8, inputLoadU64
	}
	data := make([]byte, n)
	if n < 8 {
		for i := range n {
			data[i] = byte(byteAt(offset + i))
		}
		return data
	}
	for i := uint64(0); i < n; i += 8 {
		at := min(i, n-8)
		binary.LittleEndian.PutUint64(data[at:], wordAt(offset+at))
	}
	return data
}

// store copies data, which is not empty, into a new block of Extism's memory.
func store(data []byte) uint64 {
	n := uint64(len(data))
	offset := alloc(n)
	if offset == 0 {
		panic("out of memory")
	}
	if n < 8 {
		for i, b := range data {
			storeU8(offset+uint64(i), uint32(b))
		}
		return offset
	}
	for i := uint64(0); i < n; i += 8 {
		at := min(i, n-8)
		storeU64(offset+at, binary.LittleEndian.Uint64(data[at:]))
	}
	return offset
}

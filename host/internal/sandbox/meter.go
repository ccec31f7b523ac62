package sandbox

import (
	"encoding/binary"
	"slices"
)

// meterVersion is in the name of what is cached. Raise it with any change to what [meter] makes.
const meterVersion = 1

// turnsPerYield is how many turns of its loops a metered guest takes between two calls of the host.
const turnsPerYield = 8000

const (
	sectionGlobal = 6

	opIf        = 0x04
	opDrop      = 0x1a
	opGlobalGet = 0x23
	opConst     = 0x41
	opIsZero    = 0x45
	opSubtract  = 0x6b
	typeI32     = 0x7f
)

// meter rewrites a module so that it counts the turns of its loops, and every so often calls WASI's sched_yield,
// where the host can stop it. wazero's own check leaves native code on every turn, which makes Go's code several
// times slower. It also joins the module's data. The answer is false for a module that is not as Go's
// compiler makes them, such as one with an instruction that is not known here. That needs wazero's check.
//
// It is only for our own modules. Another could write to the counter, or corrupt Extism's kernel, which is not metered.
func meter(wasm []byte) (_ []byte, ok bool) {
	in := &cursor{rest: wasm}
	out := append(make([]byte, 0, len(wasm)+len(wasm)/4), in.take(uint64(len(preamble)))...)
	var yield, counter []byte
	for len(in.rest) > 0 {
		id, content := in.byte(), in.take(in.number())
		section := &cursor{rest: content, err: in.err}
		out = append(out, id, 0, 0, 0, 0, 0)
		start := len(out)
		switch id {
		case sectionImport:
			yield, out = section.yieldImport(), append(out, content...)
		case sectionGlobal:
			count := section.count()
			counter = binary.AppendUvarint(nil, count)
			out = append(append(binary.AppendUvarint(out, count+1), section.rest...), typeI32, 1, opConst, 0, opEnd)
		case sectionCode:
			section.require(yield != nil && counter != nil, errMalformed)
			out, ok = section.appendMetered(out, countdown(yield, counter)), true
		case sectionData:
			out = section.appendJoinedData(out)
		case sectionDataCount:
			return nil, false
		default:
			out = append(out, content...)
		}
		if section.err != nil {
			return nil, false
		}
		putSize(out, start)
	}
	return out, ok && in.err == nil
}

// putSize writes the length of out[start:] into the five bytes before it. A number may be padded to
// that width, so what follows can be built in place: copies of it would count towards a plan's peak memory.
func putSize(out []byte, start int) {
	size := len(out) - start
	for i := range 4 {
		out[start-5+i] = byte(size>>(7*i)) | 0x80
	}
	out[start-1] = byte(size >> 28)
}

// countdown is the code for the head of a loop.
func countdown(yield, counter []byte) []byte {
	get, set := append([]byte{opGlobalGet}, counter...), append([]byte{opGlobalSet}, counter...)
	turns := binary.AppendUvarint([]byte{opConst}, turnsPerYield) // below 8,192, it reads the same with a sign
	return slices.Concat(
		get, []byte{opIsZero, opIf, noResult, opCall}, yield, []byte{opDrop}, turns, set, []byte{opEnd},
		get, []byte{opConst, 1, opSubtract}, set)
}

// yieldImport returns the index of sched_yield. It refuses imports other than functions, which would shift the counter's.
func (c *cursor) yieldImport() (index []byte) {
	for i := range c.count() {
		module, name := c.take(c.number()), c.take(c.number())
		c.require(c.byte() == 0, errMalformed)
		if c.number(); string(module) == "wasi_snapshot_preview1" && string(name) == "sched_yield" {
			index = binary.AppendUvarint(nil, i)
		}
	}
	return index
}

func (c *cursor) appendMetered(out, check []byte) []byte {
	count := c.count()
	out = binary.AppendUvarint(out, count)
	var parts [][]byte
	for range count {
		rest := c.take(c.number())
		function := &cursor{rest: rest, err: c.err}
		for range function.count() {
			function.number()
			function.valueType()
		}
		for parts = parts[:0]; function.nextLoop(); rest = function.rest {
			parts = append(parts, rest[:len(rest)-len(function.rest)], check)
		}
		if c.require(function.err == nil, function.err); c.err != nil {
			return nil
		}
		parts = append(parts, rest)
		out = appendSized(out, parts...)
	}
	return out
}

// nextLoop moves to the first instruction inside the next loop, if there is one.
func (c *cursor) nextLoop() bool {
	for len(c.rest) > 0 {
		op := c.rest[0]
		c.rest = c.rest[1:]
		switch {
		case op >= opIsZero && op <= 0xc4: // arithmetic
		case op >= opLocalGet && op <= 0x26, op == opConst, op == 0x42: // variables, tables and integers
			c.skipNumbers(1)
		case op <= 0x01, op == 0x05, op == opEnd, op == 0x0f, op == opDrop, op == 0x1b: // unreachable, nop, else, return and select
		case op >= 0x28 && op <= 0x3e, op == opCallIndirect: // loads and stores
			c.skipNumbers(2)
		case op == opLoop:
			c.skipNumbers(1)
			return c.err == nil
		case op == opBlock, op == opIf, op == 0x0c, op == 0x0d, op == opCall, op == 0x3f, op == 0x40: // br, br_if and the memory's size
			c.skipNumbers(1)
		case op == 0x0e: // br_table
			c.skipNumbers(c.count() + 1)
		case op == 0x43: // f32.const
			c.take(4)
		case op == 0x44: // f64.const
			c.take(8)
		case op == 0xfc:
			c.skipExtended()
		default:
			c.require(false, errMalformed)
		}
	}
	return false
}

func (c *cursor) skipExtended() {
	switch op := c.number(); {
	case op <= 7: // saturating conversions
	case op == 10: // memory.copy
		c.skipNumbers(2)
	case op == 11: // memory.fill
		c.skipNumbers(1)
	default:
		c.require(false, errMalformed)
	}
}

// skipNumbers passes over numbers of any width, with or without a sign.
func (c *cursor) skipNumbers(n uint64) {
	for i, b := range c.rest {
		if b < 0x80 {
			if n--; n == 0 {
				c.rest = c.rest[i+1:]
				return
			}
		}
	}
	c.require(false, errMalformed)
}

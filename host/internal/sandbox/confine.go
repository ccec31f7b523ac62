package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Limits that wazero lacks. All but the tables' are those of web browsers.
const (
	maxTables       = 8
	maxTableEntries = 1 << 20
	maxItems        = 1_000_000
	maxLocals       = 50_000
	maxAllLocals    = 10_000_000
)

// Some of the sections of a module, and of its instructions.
const (
	sectionCustom    = 0
	sectionTable     = 4
	sectionStart     = 8
	sectionCode      = 10
	sectionDataCount = 12

	opBlock        = 0x02
	opLoop         = 0x03
	opEnd          = 0x0b
	opCall         = 0x10
	opCallIndirect = 0x11
	opLocalGet     = 0x20
	opGlobalSet    = 0x24
	noResult       = 0x40
)

var (
	preamble     = []byte("\x00asm\x01\x00\x00\x00")
	errMalformed = errors.New("it is cut short, or malformed")
	errLaterType = errors.New("it uses a type that WebAssembly 2.0 lacks")
)

// confine rewrites a module so that the limits on a call hold for it. wazero looks at the deadline only at the
// head of a loop, so each function that may call another gets an empty loop. It lets a table grow to 32 GiB, so
// each gets a maximum. It also allocates whatever a count says, so counts are checked, and custom sections dropped.
func confine(wasm []byte) ([]byte, error) {
	rest, ok := bytes.CutPrefix(wasm, preamble)
	if !ok {
		return nil, errors.New("it does not start as one")
	}
	out := append(make([]byte, 0, len(wasm)+len(wasm)/64), preamble...)
	for in := (&cursor{rest: rest}); len(in.rest) > 0; {
		id, content := in.byte(), in.take(in.number())
		section := &cursor{rest: content, err: in.err}
		switch id {
		case sectionCustom, sectionStart, sectionDataCount:
		case sectionType:
			section.items(section.signature)
		case sectionImport:
			section.items(section.imported)
		case sectionExport:
			section.items(section.exported)
		case sectionElement:
			section.elements()
		case sectionData:
			section.items(section.data)
		case sectionTable:
			content = section.tables()
		case sectionCode:
			content = section.functions()
		default:
			section.count()
		}
		if section.err != nil {
			return nil, section.err
		}
		if id != sectionCustom {
			out = appendSized(append(out, id), content)
		}
	}
	return out, nil
}

func appendSized(to []byte, parts ...[]byte) []byte {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	to = binary.AppendUvarint(to, uint64(size))
	for _, part := range parts {
		to = append(to, part...)
	}
	return to
}

// cursor reads the binary format. After its first fault it gives only zeros.
type cursor struct {
	rest []byte
	err  error
}

func (c *cursor) require(ok bool, err error) {
	if !ok && c.err == nil {
		c.rest, c.err = nil, err
	}
}

func (c *cursor) atMost(n, limit uint64, what string) {
	if n > limit {
		c.require(false, fmt.Errorf("it has %d %s, which is over the limit of %d", n, what, limit))
	}
}

func (c *cursor) take(n uint64) (taken []byte) {
	if c.require(n <= uint64(len(c.rest)), errMalformed); c.err == nil {
		taken, c.rest = c.rest[:n], c.rest[n:]
	}
	return taken
}

func (c *cursor) byte() byte {
	if taken := c.take(1); taken != nil {
		return taken[0]
	}
	return 0
}

func (c *cursor) number() uint64 {
	n, size := binary.Uvarint(c.rest)
	if c.require(size > 0 && n < 1<<32, errMalformed); c.err != nil {
		return 0
	}
	c.rest = c.rest[size:]
	return n
}

// count reads the length of a list, each of whose items takes at least a byte.
func (c *cursor) count() uint64 {
	n := c.number()
	c.require(n <= uint64(len(c.rest)), errMalformed)
	if c.atMost(n, maxItems, "items in one list"); c.err != nil {
		return 0
	}
	return n
}

// valueType is one byte in the features that are on. Those of later proposals would mislead this reader.
func (c *cursor) valueType() byte {
	kind := c.byte()
	c.require(slices.Contains([]byte{0x7f, 0x7e, 0x7d, 0x7c, 0x7b, 0x70, 0x6f}, kind), errLaterType)
	return kind
}

func (c *cursor) tables() []byte {
	count := c.count()
	c.atMost(count, maxTables, "tables")
	out := binary.AppendUvarint(nil, count)
	for range count {
		kind, bounded, least, most := c.valueType(), c.byte(), c.number(), uint64(maxTableEntries)
		if c.require(bounded <= 1, errMalformed); bounded == 1 {
			most = min(most, c.number())
		}
		c.atMost(least, maxTableEntries, "entries in a table")
		out = binary.AppendUvarint(binary.AppendUvarint(append(out, kind, 1), least), most)
	}
	c.require(len(c.rest) == 0, errMalformed)
	return out
}

func (c *cursor) functions() []byte {
	count := c.count()
	out := binary.AppendUvarint(make([]byte, 0, len(c.rest)+4*int(count)+8), count)
	var all uint64
	for range count {
		whole := c.take(c.number())
		function := &cursor{rest: whole, err: c.err}
		var locals uint64
		for range function.count() {
			locals += function.number()
			function.valueType()
		}
		all += locals
		function.atMost(locals, maxLocals, "locals in one function")
		function.atMost(all, maxAllLocals, "locals")
		if c.require(function.err == nil, function.err); c.err != nil {
			return nil
		}
		var check []byte
		// An operand that looks like a call costs only a needless check.
		if body := function.rest; (bytes.IndexByte(body, opCall) >= 0 || bytes.IndexByte(body, opCallIndirect) >= 0) && !startsWithLoop(body) {
			check = []byte{opLoop, noResult, opEnd}
		}
		out = appendSized(out, whole[:len(whole)-len(function.rest)], check, function.rest)
	}
	c.require(len(c.rest) == 0, errMalformed)
	return out
}

// startsWithLoop reports whether a function enters a loop before it can branch or call, as many of Go's do.
func startsWithLoop(body []byte) bool {
	for c := (&cursor{rest: body}); ; {
		switch op := c.byte(); {
		case op == opLoop:
			return true
		case op >= opLocalGet && op <= opGlobalSet:
			c.number()
		case op != opBlock || c.byte() != noResult:
			return false
		}
	}
}

package sandbox

import (
	"errors"

	"github.com/tetratelabs/wazero/experimental"
)

// allocator holds an instance's two memories, its own and Extism's, to one limit.
// It maps them outside Go's heap where it can: growing then copies nothing, and
// untouched pages cost nothing.
type allocator struct {
	limit, used int
	exhausted   bool
	mappings    [][]byte
}

func (a *allocator) Allocate(_, most uint64) experimental.LinearMemory {
	m := &memory{owner: a}
	if mapping, err := mapMemory(int(most)); err == nil {
		a.mappings = append(a.mappings, mapping)
		m.bytes = mapping[:0]
	}
	return m
}

// release must wait until nothing runs in the instance.
func (a *allocator) release() error {
	var errs []error
	for _, mapping := range a.mappings {
		errs = append(errs, unmapMemory(mapping))
	}
	a.mappings = nil
	return errors.Join(errs...)
}

type memory struct {
	owner *allocator
	bytes []byte
	sized bool
}

func (m *memory) Reallocate(size uint64) []byte {
	more := int(size) - len(m.bytes)
	// wazero cannot take a refusal of the first size, which MaxPages bounds.
	if m.sized && m.owner.used+more > m.owner.limit {
		m.owner.exhausted = true
		return nil
	}
	m.sized = true
	m.owner.used += more
	if int(size) <= cap(m.bytes) {
		m.bytes = m.bytes[:size]
	} else {
		m.bytes = append(m.bytes, make([]byte, more)...)
	}
	return m.bytes
}

// Free leaves the work to release. wazero calls it as soon as a guest exits or
// times out, while Extism may yet read the memory.
func (m *memory) Free() {}

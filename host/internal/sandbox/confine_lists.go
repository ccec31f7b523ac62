package sandbox

// These check the lengths that lie inside the items of a section, which wazero allocates before it reads on.

const (
	sectionType    = 1
	sectionImport  = 2
	sectionExport  = 7
	sectionElement = 9
	sectionData    = 11
)

// items reads a section that is a list.
func (c *cursor) items(item func()) {
	for n := c.count(); n > 0 && c.err == nil; n-- {
		item()
	}
	c.require(len(c.rest) == 0, errMalformed)
}

func (c *cursor) name() { c.take(c.number()) }

func (c *cursor) signature() {
	c.require(c.byte() == 0x60, errLaterType)
	for range 2 { // its parameters and its results
		for range c.count() {
			c.valueType()
		}
	}
}

func (c *cursor) imported() {
	const function, table, memory, global = 0, 1, 2, 3
	c.name()
	c.name()
	switch kind := c.byte(); kind {
	case function:
		c.number()
	case table, memory:
		if kind == table {
			c.valueType()
		}
		bounded := c.byte()
		c.require(bounded <= 1, errMalformed)
		if c.number(); bounded == 1 {
			c.number()
		}
	case global:
		c.valueType()
		c.byte()
	default:
		c.require(false, errMalformed)
	}
}

func (c *cursor) exported() {
	c.name()
	c.byte()
	c.number()
}

func (c *cursor) elements() {
	const inactive, tableNamed, expressions = 1, 2, 4
	var all uint64
	c.items(func() {
		flags := c.number()
		c.require(flags < 8, errMalformed)
		if flags&inactive == 0 {
			if flags&tableNamed != 0 {
				c.number()
			}
			c.constant()
		}
		switch {
		case flags&(inactive|tableNamed) == 0:
		case flags&expressions != 0:
			c.valueType()
		default:
			c.byte()
		}
		count := c.count()
		all += count
		c.atMost(all, maxTableEntries, "entries for its tables")
		for range count {
			if flags&expressions != 0 {
				c.constant()
			} else {
				c.number()
			}
		}
	})
}

func (c *cursor) data() {
	const passive, memoryNamed = 1, 2
	flags := c.number()
	if c.require(flags <= memoryNamed, errMalformed); flags == memoryNamed {
		c.number()
	}
	if flags != passive {
		c.constant()
	}
	c.name()
}

// constant reads an offset or a reference, which in WebAssembly 2.0 is one instruction.
func (c *cursor) constant() {
	const globalGet, i32Const, refNull, refFunc = 0x23, 0x41, 0xd0, 0xd2
	switch c.byte() {
	case globalGet, refFunc:
		c.number()
	case i32Const:
		for c.byte()&0x80 != 0 {
			continue
		}
	case refNull:
		c.valueType()
	default:
		c.require(false, errMalformed)
	}
	c.require(c.byte() == opEnd, errMalformed)
}

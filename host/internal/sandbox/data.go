package sandbox

// maxImage is how far into the memory the data may reach, if it is to be joined.
const maxImage = 16 << 20

// appendJoinedData appends a data section as a single segment, which gives the same memory. Go's linker
// leaves out every run of zeros, and so makes tens of thousands, each of which costs every instance time and memory.
func (c *cursor) appendJoinedData(out []byte) []byte {
	out = append(out, 1, 0, opConst, 0, opEnd, 0, 0, 0, 0, 0)
	start := len(out)
	for range c.count() {
		c.require(c.byte() == 0 && c.byte() == opConst, errMalformed) // active, and at a fixed offset
		before := c.rest
		offset := c.number()
		negative := c.err == nil && before[len(before)-len(c.rest)-1]&0x40 != 0
		c.require(!negative && c.byte() == opEnd, errMalformed)
		data := c.take(c.number())
		end := offset + uint64(len(data))
		if c.require(end <= maxImage, errMalformed); c.err != nil {
			return nil
		}
		out = append(out, make([]byte, max(start+int(end)-len(out), 0))...)
		copy(out[start+int(offset):], data)
	}
	putSize(out, start)
	return out
}

package sandbox

import "encoding/binary"

// maxImage is how far into the memory the data may reach, if it is to be joined.
const maxImage = 16 << 20

// joinedData turns a data section into one with a single segment, which gives the same memory. Go's linker
// leaves out every run of zeros, and so makes tens of thousands, each of which costs every instance time and memory.
func (c *cursor) joinedData() []byte {
	image := make([]byte, 0, 2*len(c.rest))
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
		image = append(image, make([]byte, max(int(end)-len(image), 0))...)
		copy(image[offset:], data)
	}
	head := binary.AppendUvarint([]byte{1, 0, opConst, 0, opEnd}, uint64(len(image)))
	return append(head, image...)
}

package image

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

// From the specification of the .xz format, and of LZMA2.
const (
	xzStreamHeader = 12
	xzStreamFooter = 12
	lzma2End       = 0x00
	lzma2Packed    = 0x80
	lzma2NewProps  = 0xc0
)

// xzWalk passes over an xz file without unpacking it. Its first error stays.
type xzWalk struct {
	*bufio.Reader
	offset int64
	err    error
}

// checkXZWindows looks at every block's window, for each of which the library
// would take as much memory as the file asks.
func checkXZWindows(file *io.SectionReader) error {
	w := &xzWalk{Reader: bufio.NewReader(io.NewSectionReader(file, 0, file.Size()))}
	for w.err == nil && w.offset < file.Size() {
		if next, _ := w.Peek(4); string(next) == "\x00\x00\x00\x00" {
			w.take(4) // Zeros may follow a stream.
			continue
		}
		w.stream()
	}
	if w.err != nil && !errors.Is(w.err, errWindow) {
		return errors.New("the image's xz compression is damaged or cut short")
	}
	return w.err
}

// take returns the next n bytes, or zeros after an error.
func (w *xzWalk) take(n int) []byte {
	p := make([]byte, n)
	if w.err == nil {
		_, w.err = io.ReadFull(w, p)
	}
	w.offset += int64(n)
	return p
}

func (w *xzWalk) skip(n int) {
	if w.err == nil {
		_, w.err = w.Discard(n)
	}
	w.offset += int64(n)
}

func (w *xzWalk) align() { w.skip(int(-w.offset & 3)) }

func (w *xzWalk) number() uint64 {
	var value uint64
	for shift := 0; ; shift += 7 {
		b := w.take(1)[0]
		value |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return value
		}
	}
}

func (w *xzWalk) stream() {
	header := w.take(xzStreamHeader)
	checkSize := 0
	if kind := header[7] & 0x0f; kind != 0 {
		checkSize = 4 << ((kind - 1) / 3)
	}
	// A block starts with the size of its header, and the index with a zero.
	for size := w.take(1); size[0] != 0; size = w.take(1) {
		block := append(size, w.take(int(size[0])*4+3)...)
		if w.err == nil && xzBlockWindow(block) > maxWindow {
			w.err = errWindow
		}
		w.chunks()
		w.align()
		w.skip(checkSize)
	}
	for records := w.number(); records > 0 && w.err == nil; records-- {
		w.number()
		w.number()
	}
	w.align()
	w.skip(4 + xzStreamFooter)
}

func (w *xzWalk) chunks() {
	for control := w.take(1)[0]; control != lzma2End; control = w.take(1)[0] {
		if control >= lzma2Packed {
			w.skip(2) // Its size once unpacked.
		}
		size := int(binary.BigEndian.Uint16(w.take(2))) + 1
		if control >= lzma2NewProps {
			size++
		}
		w.skip(size)
	}
}

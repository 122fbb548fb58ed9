package media

import (
	"bytes"
	"io"
)

// A layout is an image made of parts that stay where they are. Zeros fill the
// gaps.
type layout struct {
	parts []part
	size  int64
}

type part struct {
	offset int64
	*io.SectionReader
}

func inMemory(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func (l *layout) put(offset int64, content *io.SectionReader) {
	l.parts = append(l.parts, part{offset, content})
}

func (l *layout) reader() *io.SectionReader { return io.NewSectionReader(l, 0, l.size) }

// ReadAt leaves the end of the image to the reader around it.
func (l *layout) ReadAt(p []byte, offset int64) (int, error) {
	clear(p)
	for _, part := range l.parts {
		from, to := max(offset, part.offset), min(offset+int64(len(p)), part.offset+part.Size())
		if from >= to {
			continue
		}
		// A file that has shrunk must not pass for one that ends in zeros.
		if _, err := io.ReadFull(io.NewSectionReader(part, from-part.offset, to-from), p[from-offset:to-offset]); err != nil {
			return 0, io.ErrUnexpectedEOF
		}
	}
	return len(p), nil
}

// units returns how many units of that size hold n bytes.
func units(n, size int64) int64 { return (n + size - 1) / size }

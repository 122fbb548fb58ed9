package image

import (
	"context"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ingot-metal/ingot/internal/agent/disk"
)

// stage holds a qcow2 file, which cannot be read in order, while it is
// verified and expanded.
type stage struct {
	store interface {
		io.ReaderAt
		io.WriterAt
	}
	start, room, used int64
	tooLarge          error
	release           func() error
}

// newStage uses memory if the file fits, and else the part of the disk beyond
// the expanded image. fileSize is -1 when it is unknown.
func (w Writer) newStage(dev *disk.Device, fileSize, virtualSize int64) (*stage, error) {
	start := (virtualSize + disk.MiB - 1) &^ (disk.MiB - 1)
	memory, spare := max(0, w.Memory), max(0, dev.Size-start)
	s := &stage{tooLarge: fmt.Errorf("the qcow2 file is too large to stage: it fits neither in free memory (%d MiB) nor on %s behind the expanded image (%d MiB); use a raw image, which is streamed",
		memory>>20, dev.Path, spare>>20)}
	switch {
	case fileSize > max(memory, spare):
		return nil, s.tooLarge
	case fileSize > memory || fileSize < 0 && spare > memory:
		s.store, s.start, s.room = dev, start, spare
		s.release = func() error { return dev.Zero(context.Background(), start, s.used) }
	default:
		// Outside Go's heap, the memory is returned the moment it is closed.
		fd, err := unix.MemfdCreate("qcow2", unix.MFD_CLOEXEC)
		if err != nil {
			return nil, fmt.Errorf("stage the image in memory: %w", err)
		}
		file := os.NewFile(uintptr(fd), "memory")
		s.store, s.room, s.release = file, memory, file.Close
	}
	return s, nil
}

func (s *stage) append(p []byte) error {
	if int64(len(p)) > s.room-s.used {
		return s.tooLarge
	}
	_, err := s.store.WriteAt(p, s.start+s.used)
	s.used += int64(len(p))
	return err
}

func (s *stage) reader() *io.SectionReader { return io.NewSectionReader(s.store, s.start, s.used) }

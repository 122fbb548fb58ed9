package image

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/disk"
)

// sink puts an image's bytes on the disk in order. It keeps the first MiB
// back until commit, so that a machine that loses power with the image
// unfinished or unverified has no partition table to boot from.
type sink struct {
	ctx context.Context
	dev *disk.Device
	log *slog.Logger

	head []byte
	// buf holds pending bytes that belong at off; the blank bytes before off are owed zeros.
	buf      []byte
	off      int64
	blank    int64
	reported time.Time
}

func newSink(ctx context.Context, dev *disk.Device, log *slog.Logger) *sink {
	return &sink{ctx: ctx, dev: dev, log: log, buf: disk.Buffer(disk.MiB)[:0], reported: time.Now()}
}

func (s *sink) size() int64 { return s.off + int64(len(s.buf)) }

func (s *sink) data(p []byte) error {
	if int64(len(p)) > s.dev.Size-s.size() {
		return fmt.Errorf("the image is too large: it does not fit the %d bytes of %s", s.dev.Size, s.dev.Path)
	}
	for len(p) > 0 {
		n := min(len(p), cap(s.buf)-len(s.buf))
		s.buf, p = append(s.buf, p[:n]...), p[n:]
		if err := s.flushFull(); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) zeros(n int64) error {
	for n > 0 {
		if whole := n &^ (disk.MiB - 1); len(s.buf) == 0 && s.off > 0 && whole > 0 {
			s.off, s.blank, n = s.off+whole, s.blank+whole, n-whole
			continue
		}
		have := len(s.buf)
		step := min(n, int64(cap(s.buf)-have))
		s.buf, n = s.buf[:have+int(step)], n-step
		clear(s.buf[have:])
		if err := s.flushFull(); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) flushFull() error {
	if len(s.buf) < cap(s.buf) {
		return nil
	}
	return s.flush()
}

func (s *sink) flush() error {
	switch {
	case s.off == 0:
		s.head = append(s.head, s.buf...)
	case disk.IsZero(s.buf):
		s.blank += int64(len(s.buf))
	default:
		if err := s.settleBlank(); err != nil {
			return err
		}
		if _, err := s.dev.WriteAt(s.buf, s.off); err != nil {
			return err
		}
	}
	s.off, s.buf = s.size(), s.buf[:0]
	if time.Since(s.reported) > 10*time.Second {
		s.log.Info("writing the image", "disk", s.dev.Path, "mib", s.off>>20)
		s.reported = time.Now()
	}
	return s.ctx.Err()
}

// settleBlank zeroes what was passed over: it still holds the last tenant's data.
func (s *sink) settleBlank() error {
	n := s.blank
	s.blank = 0
	return s.dev.Zero(s.ctx, s.off-n, n)
}

func (s *sink) commit() error {
	if err := s.flush(); err != nil {
		return err
	}
	if err := s.settleBlank(); err != nil {
		return err
	}
	if err := s.dev.Sync(); err != nil {
		return err
	}
	_, err := s.dev.WriteAt(s.head, 0)
	return err
}

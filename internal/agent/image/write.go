// Package image downloads a whole-disk image, verifies it, and writes it and
// its config drive to a disk.
package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agentproto"
)

// Writer writes images.
type Writer struct {
	Client *http.Client
	// IdleTimeout is how long a server may send nothing.
	IdleTimeout time.Duration
	// RetryPause comes before the second attempt, and twice before the third.
	RetryPause time.Duration
	AllowMD5   bool
	// Formats narrows the supported formats, if it is not empty.
	Formats []string
	// Memory is how many bytes of a qcow2 file may be held in memory.
	Memory int64
	Log    *slog.Logger
}

// Result says what was written.
type Result struct {
	Disk   string `json:"disk"`
	Format string `json:"format"`
	// Size is that of the expanded image, in bytes.
	Size        int64  `json:"size"`
	Checksum    string `json:"checksum"`
	ConfigDrive bool   `json:"config_drive"`
}

// target is the disk that an image is for.
type target struct {
	*disk.Device
	spoilt bool
}

// clear begins to destroy the disk's content. An old backup GPT or RAID label
// beyond the new image would confuse its system.
func (t *target) clear(ctx context.Context) error {
	t.spoilt = true
	if err := t.WipeSignatures(ctx); err != nil {
		return fmt.Errorf("wipe %s: %w", t.Path, err)
	}
	return nil
}

// Write replaces what the disk holds. An image that cannot be reached, or whose
// start shows that it cannot be used, leaves the disk untouched. After any
// later error the disk has no partition table.
func (w Writer) Write(ctx context.Context, dev *disk.Device, args agentproto.WriteImageArgs) (Result, error) {
	to := &target{Device: dev}
	result, err := w.write(ctx, to, args)
	if err == nil {
		return result, nil
	} else if !to.spoilt {
		return Result{}, err
	}
	if wipeErr := dev.WipeTables(context.WithoutCancel(ctx)); wipeErr != nil {
		err = fmt.Errorf("%w; and %s may still be bootable: %w", err, dev.Path, wipeErr)
	}
	return Result{}, err
}

func (w Writer) write(ctx context.Context, dev *target, args agentproto.WriteImageArgs) (result Result, err error) {
	if len(args.Image.URLs) == 0 {
		return result, errors.New("image_info has no URL")
	}
	var drive []byte
	if args.ConfigDrive != "" {
		if drive, err = w.loadConfigDrive(ctx, args.ConfigDrive); err != nil {
			return result, fmt.Errorf("config drive: %w", err)
		}
		if err := dev.CheckConfigDrive(drive); err != nil {
			return result, err
		}
		w.Memory -= int64(len(drive))
	}
	var failures []error
	for _, location := range args.Image.URLs {
		err = w.retry(ctx, func() error {
			result, err = w.transfer(ctx, dev, args.Image, location)
			return err
		})
		if err == nil {
			break
		}
		failures = append(failures, err)
	}
	if err != nil {
		return result, errors.Join(failures...)
	}
	if err := dev.FitTable(); err != nil {
		return result, err
	}
	if drive != nil {
		if err := writeConfigDrive(ctx, dev.Device, drive); err != nil {
			return result, fmt.Errorf("config drive: %w", err)
		}
		result.ConfigDrive = true
	}
	return result, dev.Sync()
}

func (w Writer) transfer(ctx context.Context, dev *target, info agentproto.ImageInfo, location string) (Result, error) {
	sum, err := w.checksumFor(ctx, info, location)
	if err != nil {
		return Result{}, err
	}
	w.Log.Info("downloading the image", "url", redact(location), "disk", dev.Path)
	body, err := w.authorized(location, string(info.Authorization)).get(ctx, location)
	if err != nil {
		return Result{}, err
	}
	defer body.Close()
	src := source{reader: io.TeeReader(body, sum), size: body.size, verify: func() error { return sum.verify(location) }}
	if src.head, err = fill(src.reader, disk.Buffer(disk.MiB)); err != nil {
		return Result{}, err
	}
	if len(src.head) == 0 {
		return Result{}, fmt.Errorf("the image at %s is empty", redact(location))
	}
	format := detect(src.head)
	if err := w.checkFormat(format, info.DiskFormat); err != nil {
		return Result{}, err
	}
	out := newSink(ctx, dev.Device, w.Log)
	if format == formatQcow2 {
		err = w.writeQcow2(ctx, src, dev, out)
	} else {
		err = writeRaw(ctx, src, dev, out)
	}
	if err == nil {
		err = out.commit()
	}
	return Result{Disk: dev.Path, Format: format, Size: out.size(), Checksum: fmt.Sprintf("%s:%x", sum.algorithm, sum.want)}, err
}

// source is a download whose first bytes have been read.
type source struct {
	head   []byte
	reader io.Reader
	size   int64
	verify func() error
}

// drain passes the whole download to use, then checks its checksum.
func (s source) drain(use func([]byte) error) (err error) {
	for p := s.head; len(p) > 0; {
		if err := use(p); err != nil {
			return err
		}
		if p, err = fill(s.reader, p[:cap(p)]); err != nil {
			return err
		}
	}
	return s.verify()
}

func writeRaw(ctx context.Context, src source, dev *target, out *sink) error {
	if err := fits(src.size, dev.Device); err != nil {
		return err
	}
	if err := dev.clear(ctx); err != nil {
		return err
	}
	return src.drain(out.data)
}

func (w Writer) writeQcow2(ctx context.Context, src source, dev *target, out *sink) (err error) {
	header, err := parseQcow2(src.head)
	if err != nil {
		return err
	}
	if err := fits(header.size, out.dev); err != nil {
		return err
	}
	staged, err := w.newStage(out.dev, src.size, header.size)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, staged.release()) }()
	if err := dev.clear(ctx); err != nil {
		return err
	}
	if err := src.drain(staged.append); err != nil {
		return err
	}
	return header.expand(staged.reader(), out)
}

func fits(size int64, dev *disk.Device) error {
	if size > dev.Size {
		return fmt.Errorf("the image is too large: it needs %d bytes, and the disk %s has %d", size, dev.Path, dev.Size)
	}
	return nil
}

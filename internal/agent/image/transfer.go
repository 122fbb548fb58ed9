package image

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"sync"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// transfer is one attempt to put an image from one URL on a disk.
type transfer struct {
	Writer
	location string
	declared string
	sum      checksum
	to       *target
	result   Result
	// running is the streams' goroutines.
	running sync.WaitGroup
}

func (w Writer) transfer(ctx context.Context, to *target, info proto.ImageInfo, location string) (Result, error) {
	authorization := string(info.Authorization)
	if authorization == "" && info.User != "" {
		authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(info.User+":"+info.Password))
	}
	t := transfer{Writer: w.authorized(location, authorization), location: location, declared: info.DiskFormat, to: to}
	var err error
	if t.sum, err = t.checksumFor(ctx, info, location); err != nil {
		return Result{}, err
	}
	t.result = Result{Disk: to.Path, Checksum: fmt.Sprintf("%s:%x", t.sum.algorithm, t.sum.want)}
	ctx, stop := context.WithCancel(ctx)
	defer t.running.Wait()
	defer stop()
	err = t.run(ctx)
	return t.result, err
}

// open starts a download, and returns the image that is in it, with its size or -1.
// The stream ends in an error unless the whole download has the right checksum.
func (t *transfer) open(ctx context.Context) (image *stream, size int64, err error) {
	t.Log.Info("downloading the image", "url", redact(t.location), "disk", t.to.Path)
	body, err := t.get(ctx, t.location)
	if err != nil {
		return nil, 0, err
	}
	context.AfterFunc(ctx, body.Close)
	body.progress = t.Progress
	t.sum.Reset()
	t.result.Passes++
	image = newStream(ctx, &t.running, body, t.sum, func() error { return t.sum.verify(t.location) })
	head, err := image.peek()
	if format := detect(head); err == nil && isCompression(format) {
		t.result.Compression = format
		image, err = unpack(ctx, &t.running, image, format)
		return image, -1, err
	}
	return image, body.size, err
}

func (t *transfer) run(ctx context.Context) error {
	image, size, err := t.open(ctx)
	if err != nil {
		return err
	}
	head, err := image.peek()
	if err != nil {
		return err
	} else if len(head) == 0 {
		return fmt.Errorf("the image at %s is empty", redact(t.location))
	}
	t.result.Format = detect(head)
	if err := t.checkFormat(t.result.Format, t.declared); err != nil {
		return err
	}
	var header qcow2
	if t.result.Format == formatQcow2 {
		if header, err = parseQcow2(head); err != nil {
			return err
		}
		size = header.size
	}
	if size > t.to.room.Size {
		return fmt.Errorf("the image is too large: it needs %d bytes, and %s has %d", size, t.to.describe(), t.to.room.Size)
	}
	if err := t.to.clear(ctx); err != nil {
		return err
	}

	writing, fail := context.WithCancelCause(ctx)
	out := newOutput(writing, fail, t.to.Device, t.to.room)
	defer out.stop()
	defer fail(nil)
	if t.result.Format == formatQcow2 {
		image, err = t.expand(ctx, image, newExpansion(header, out))
	} else {
		err = copyRaw(image, out)
	}
	if err == nil {
		err = out.commit()
	}
	t.result.Size = out.size
	if errors.As(err, &damaged{}) {
		return cmp.Or(image.drain(), err)
	}
	return err
}

func copyRaw(image *stream, out *output) error {
	for at := int64(0); ; at += blockSize {
		b, err := image.next()
		if b == nil {
			return err
		}
		err = out.data(at, b.data, b)
		if b.release(); err != nil {
			return err
		}
	}
}

// expand returns the stream that it read last.
func (t *transfer) expand(ctx context.Context, image *stream, e *expansion) (*stream, error) {
	for {
		if err := e.pass(image); err != nil || e.done() {
			return image, err
		}
		if t.result.Passes == maxPasses {
			return image, errScattered
		}
		t.Log.Info("the qcow2 file has clusters before their tables, so it is read again")
		again, _, err := t.open(ctx)
		if err != nil {
			return image, err
		}
		image = again
	}
}

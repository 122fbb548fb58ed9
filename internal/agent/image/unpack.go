package image

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// maxWindow is the most history that a decompressor may keep: what `xz -9` needs.
const maxWindow = 64 << 20

var errWindow = fmt.Errorf("unpacking the image would take more than %d MiB of memory; compress it with a smaller window", maxWindow>>20)

// unpack returns the content of a compressed stream.
func unpack(ctx context.Context, running *sync.WaitGroup, packed *stream, compression string) (*stream, error) {
	head, err := packed.peek()
	if err != nil {
		return nil, err
	}
	if compression == formatXZ && xzWindow(head) > maxWindow {
		return nil, errWindow
	}
	u := &unpacker{packed: packed, compression: compression}
	u.Reader, err = decompressor(packed, compression)
	if err != nil {
		return nil, u.explain(err)
	}
	return newStream(ctx, running, u, nil, packed.drain), nil
}

func decompressor(packed io.Reader, compression string) (io.Reader, error) {
	switch compression {
	case formatGzip:
		return gzip.NewReader(packed)
	case formatXZ:
		return xz.NewReader(bufio.NewReader(packed))
	default:
		// With one goroutine the decoder needs no Close, and reads packed only when it is read.
		return zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderMaxMemory(maxWindow))
	}
}

type unpacker struct {
	io.Reader
	packed      *stream
	compression string
}

func (u *unpacker) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // only the bare value is a clean end
		err = u.explain(err)
	}
	return n, err
}

// explain blames the download if it can, since another may go better.
func (u *unpacker) explain(err error) error {
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return errWindow
	}
	return cmp.Or(u.packed.drain(), fmt.Errorf("the image's %s compression is damaged: %s", u.compression, err.Error()))
}

// xzWindow is the dictionary size in the header of a file's first block, or 0.
// The library has no limit of its own.
func xzWindow(head []byte) int64 {
	if len(head) < xzStreamHeader+2 || head[xzStreamHeader] == 0 {
		return 0
	}
	return xzBlockWindow(head[xzStreamHeader:])
}

func xzBlockWindow(header []byte) int64 {
	const lzma2, sizesPresent = 0x21, 0xc0
	flags, rest := header[1], header[2:]
	for bits := flags & sizesPresent; bits != 0; bits &= bits - 1 {
		_, n := binary.Uvarint(rest)
		rest = rest[max(n, 0):]
	}
	if len(rest) < 3 || rest[0] != lzma2 || rest[2] > 40 {
		return 0
	}
	return int64(2|rest[2]&1) << (rest[2]/2 + 11)
}

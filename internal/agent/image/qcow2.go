package image

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
)

// From QEMU's docs/interop/qcow2.
const (
	featureDirty      = 1 << 0
	featureCorrupt    = 1 << 1
	featureDataFile   = 1 << 2
	featureCompressor = 1 << 3
	featureExtendedL2 = 1 << 4

	clusterOffsetMask = 0x00ff_ffff_ffff_fe00
	clusterCompressed = 1 << 62
	clusterZero       = 1 << 0
	subclusters       = 32

	// maxL1Entries is QEMU's own limit, a table of 32 MiB.
	maxL1Entries = 4 << 20
)

// qcow2 reads an image that nobody vouches for. It is written here because
// the library for this opens backing files, sizes tables as the header says
// and registers its decompressors globally.
type qcow2 struct {
	size        int64
	clusterBits uint
	l1Offset    int64
	zstd        bool
	extended    bool
}

func (q qcow2) cluster() int64 { return 1 << q.clusterBits }

func (q qcow2) entrySize() int64 {
	if q.extended {
		return 16
	}
	return 8
}

// l2Span is how many bytes of the disk one second-level table maps.
func (q qcow2) l2Span() int64 { return q.cluster() / q.entrySize() * q.cluster() }

func parseQcow2(head []byte) (qcow2, error) {
	if len(head) < 112 {
		return qcow2{}, errors.New("the qcow2 header is cut short")
	}
	be := binary.BigEndian
	version := be.Uint32(head[4:])
	q := qcow2{clusterBits: uint(be.Uint32(head[20:])), size: int64(be.Uint64(head[24:])), l1Offset: int64(be.Uint64(head[40:]))}
	var features uint64
	var compressor byte
	if version == 3 {
		if features = be.Uint64(head[72:]); be.Uint32(head[100:]) > 104 {
			compressor = head[104]
		}
	}
	q.zstd, q.extended = compressor == 1, features&featureExtendedL2 != 0
	l1Entries := int64(be.Uint32(head[36:]))
	var problem string
	switch {
	case version != 2 && version != 3:
		problem = fmt.Sprintf("has version %d", version)
	case be.Uint64(head[8:]) != 0:
		problem = "names a backing file"
	case features&featureDataFile != 0:
		problem = "names an external data file"
	case be.Uint32(head[32:]) != 0:
		problem = "is encrypted"
	case features&featureCorrupt != 0:
		problem = "is marked as corrupt"
	case features&^(featureDirty|featureCompressor|featureExtendedL2) != 0 || compressor > 1:
		problem = "uses an unknown feature"
	case q.clusterBits < 9 || q.clusterBits > 21 || q.extended && q.clusterBits < 14:
		problem = "has an invalid cluster size"
	case q.size <= 0 || q.l1Offset <= 0 || q.l1Offset > clusterOffsetMask || l1Entries > maxL1Entries || (q.size-1)/q.l2Span() >= l1Entries:
		problem = "has an invalid size or cluster table"
	default:
		return q, nil
	}
	return qcow2{}, fmt.Errorf("the qcow2 image is refused: it %s", problem)
}

// expander takes an image's content in order.
type expander interface {
	data(p []byte) error
	zeros(n int64) error
}

// expand passes every byte of the virtual disk to out.
func (q qcow2) expand(file *io.SectionReader, out expander) error {
	r := qcow2Reader{qcow2: q, file: file, buf: make([]byte, q.cluster()), packed: make([]byte, 2*q.cluster())}
	if q.zstd {
		var err error
		if r.unzstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20)); err != nil {
			return err
		}
		defer r.unzstd.Close()
	} else {
		r.inflate = flate.NewReader(bytes.NewReader(nil))
	}
	table := make([]byte, q.cluster())
	for start := int64(0); start < q.size; start += q.l2Span() {
		end := min(q.size, start+q.l2Span())
		if err := r.read(table[:8], q.l1Offset+start/q.l2Span()*8); err != nil {
			return err
		}
		at := int64(binary.BigEndian.Uint64(table) & clusterOffsetMask)
		if at == 0 {
			if err := out.zeros(end - start); err != nil {
				return err
			}
			continue
		}
		if err := r.read(table, at); err != nil {
			return err
		}
		for off, entry := start, table; off < end; off, entry = off+q.cluster(), entry[q.entrySize():] {
			if err := r.emit(entry, min(q.cluster(), end-off), out); err != nil {
				return err
			}
		}
	}
	return nil
}

type qcow2Reader struct {
	qcow2
	file        *io.SectionReader
	buf, packed []byte
	inflate     io.ReadCloser
	unzstd      *zstd.Decoder
}

func (r *qcow2Reader) read(p []byte, off int64) error {
	if off+int64(len(p)) > r.file.Size() {
		return fmt.Errorf("the qcow2 image is damaged: it refers to offset %d, beyond its end", off)
	}
	_, err := r.file.ReadAt(p, off)
	return err
}

// emit passes on the first n bytes of the cluster that a table entry describes.
func (r *qcow2Reader) emit(entry []byte, n int64, out expander) error {
	descriptor := binary.BigEndian.Uint64(entry)
	at := int64(descriptor & clusterOffsetMask)
	switch {
	case descriptor&clusterCompressed != 0:
		if err := r.decompress(descriptor); err != nil {
			return err
		}
	case at == 0 || !r.extended && descriptor&clusterZero != 0:
		return out.zeros(n)
	case r.extended:
		clear(r.buf)
		allocated, size := binary.BigEndian.Uint64(entry[8:]), r.cluster()/subclusters
		for i := int64(0); i*size < n; i++ {
			if allocated>>i&1 == 0 {
				continue
			}
			if err := r.read(r.buf[i*size:min(n, (i+1)*size)], at+i*size); err != nil {
				return err
			}
		}
	default:
		if err := r.read(r.buf[:n], at); err != nil {
			return err
		}
	}
	return out.data(r.buf[:n])
}

func (r *qcow2Reader) decompress(descriptor uint64) error {
	offsetBits := 62 - (r.clusterBits - 8)
	at := int64(descriptor & (1<<offsetBits - 1))
	sectors := int64(descriptor&(clusterCompressed-1)>>offsetBits) + 1
	// The last sector need not be whole, at the end of the file.
	packed := r.packed[:max(0, min(sectors*512-at%512, r.file.Size()-at))]
	if err := r.read(packed, at); err != nil {
		return err
	}
	var stream io.Reader
	var err error
	if r.zstd {
		// The wrapper keeps the decoder streaming, so that it stops before the padding.
		stream, err = r.unzstd, r.unzstd.Reset(struct{ io.Reader }{bytes.NewReader(packed)})
	} else {
		stream, err = r.inflate, r.inflate.(flate.Resetter).Reset(bytes.NewReader(packed), nil)
	}
	if err == nil {
		_, err = io.ReadFull(stream, r.buf)
	}
	if err != nil {
		return fmt.Errorf("the qcow2 image is damaged: the compressed cluster at offset %d: %w", at, err)
	}
	return nil
}

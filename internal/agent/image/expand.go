package image

import (
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	// maxPieces bounds the memory for what is known of a file but has not come yet.
	maxPieces = 1 << 19
	maxPasses = 8
	// l1Chunk is how much of the first-level table is read at a time.
	l1Chunk = 64 << 10
)

// damaged is a fault in an image's content. A bad download may be its cause.
type damaged struct{ error }

func damagedf(format string, args ...any) error {
	return damaged{fmt.Errorf("the qcow2 image is damaged: "+format, args...)}
}

var errScattered = errors.New("the qcow2 image is too scattered to stream; rewrite it with `qemu-img convert`")

type pieceKind uint8

const (
	pieceL1 pieceKind = iota
	pieceL2
	pieceData
	pieceCompressed
)

// piece is size bytes of the file that describe or hold the virtual disk from guest on.
type piece struct {
	file, guest, size int64
	kind              pieceKind
}

// pieces is a heap, nearest in the file first.
type pieces []piece

func (p *pieces) Len() int           { return len(*p) }
func (p *pieces) Less(i, j int) bool { return (*p)[i].file < (*p)[j].file }
func (p *pieces) Swap(i, j int)      { (*p)[i], (*p)[j] = (*p)[j], (*p)[i] }
func (p *pieces) Push(x any)         { *p = append(*p, x.(piece)) }
func (p *pieces) Pop() any {
	*p = (*p)[:len(*p)-1]
	return nil
}

// expansion writes a qcow2 file as it streams past, with no copy of it.
// qemu-img puts each table before the clusters that it names, so one pass does.
// What turns out to lie behind is picked up in another pass over the same file.
type expansion struct {
	qcow2
	out    *output
	ahead  pieces
	behind pieces
	budget int

	// window holds the file's latest blocks, from the offset start to end.
	window     []*block
	start, end int64
	table      []byte
	clusters   batcher
}

func newExpansion(q qcow2, out *output) *expansion {
	e := &expansion{qcow2: q, out: out, budget: maxPieces, clusters: newBatcher(q, out)}
	size := ((q.size-1)/q.l2Span() + 1) * 8
	for at := int64(0); at < size; at += l1Chunk {
		e.behind = append(e.behind, piece{q.l1Offset + at, at / 8 * q.l2Span(), min(l1Chunk, size-at), pieceL1})
	}
	return e
}

// done reports whether every byte of the virtual disk has gone to the output.
func (e *expansion) done() bool { return len(e.behind) == 0 }

// pass reads the file from its start to its end.
func (e *expansion) pass(file *stream) error {
	e.ahead, e.behind, e.start, e.end = e.behind, nil, 0, 0
	heap.Init(&e.ahead)
	defer e.forget(0)
	for {
		b, err := file.next()
		if err != nil {
			return err
		}
		if b != nil {
			e.window, e.end = append(e.window, b), e.end+int64(len(b.data))
		}
		if err := e.advance(b == nil); err != nil {
			return err
		}
		if b == nil {
			return e.clusters.flush()
		}
		// A compressed cluster may fill the gap just before its own table.
		e.forget(int((4*e.cluster() + blockSize - 1) / blockSize))
	}
}

func (e *expansion) forget(keep int) {
	for ; len(e.window) > keep; e.window = e.window[1:] {
		e.start += int64(len(e.window[0].data))
		e.window[0].release()
	}
}

// advance deals with every piece that the window holds.
func (e *expansion) advance(last bool) error {
	for len(e.ahead) > 0 {
		p := e.ahead[0]
		have := min(p.size, e.end-p.file)
		// The last sector of the last compressed cluster need not be whole.
		switch enough := have == p.size || have > 0 && (p.kind == pieceData || p.kind == pieceCompressed && last); {
		case enough:
		case last:
			return damagedf("it refers to offset %d, beyond its end", p.file)
		default:
			return nil
		}
		heap.Pop(&e.ahead)
		var err error
		switch full := len(e.ahead)+len(e.behind) >= e.budget; {
		case p.file < e.start, p.kind == pieceL2 && full:
			e.behind = append(e.behind, p)
		case p.kind == pieceData:
			err = e.copyData(p)
		case p.kind == pieceCompressed:
			err = e.clusters.add(p, func(to []byte) []byte { return e.read(to, p.file, have) })
		case p.kind == pieceL1 && full:
			err = errScattered
		case p.kind == pieceL1:
			e.table = e.read(e.table[:0], p.file, p.size)
			err = e.readL1(p.guest)
		default:
			e.table = e.read(e.table[:0], p.file, p.size)
			err = e.readL2(p.guest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// at returns the block that holds an offset of the file, and up to n bytes from there.
func (e *expansion) at(offset, n int64) (*block, []byte) {
	b := e.window[(offset-e.start)/blockSize]
	data := b.data[offset%blockSize:]
	return b, data[:min(n, int64(len(data)))]
}

func (e *expansion) read(to []byte, offset, n int64) []byte {
	for end := offset + n; offset < end; {
		_, data := e.at(offset, end-offset)
		to, offset = append(to, data...), offset+int64(len(data))
	}
	return to
}

func (e *expansion) copyData(p piece) error {
	b, data := e.at(p.file, p.size)
	if n := int64(len(data)); n < p.size {
		heap.Push(&e.ahead, piece{p.file + n, p.guest + n, p.size - n, pieceData})
	}
	return e.out.data(p.guest, data, b)
}

func (e *expansion) readL1(guest int64) error {
	for entry := e.table; len(entry) > 0; entry, guest = entry[8:], guest+e.l2Span() {
		if at := int64(binary.BigEndian.Uint64(entry) & clusterOffsetMask); at != 0 {
			heap.Push(&e.ahead, piece{at, guest, e.cluster(), pieceL2})
		} else if err := e.out.zeros(guest, min(e.l2Span(), e.size-guest)); err != nil {
			return err
		}
	}
	return nil
}

func (e *expansion) readL2(guest int64) error {
	// run gathers clusters that are neighbours both in the file and on the disk.
	run := piece{kind: pieceData}
	place := func(file, guest, size int64) error {
		switch size = min(size, e.size-guest); {
		case size <= 0:
		case file == 0:
			return e.out.zeros(guest, size)
		case file == run.file+run.size && guest == run.guest+run.size:
			run.size += size
		default:
			e.expect(run)
			run = piece{file, guest, size, pieceData}
		}
		return nil
	}
	for entry := e.table; len(entry) > 0 && guest < e.size; entry, guest = entry[e.entrySize():], guest+e.cluster() {
		descriptor := binary.BigEndian.Uint64(entry)
		at := int64(descriptor & clusterOffsetMask)
		var err error
		switch {
		case descriptor&clusterCompressed != 0:
			e.expect(e.compressedPiece(descriptor, guest))
		case e.extended && at != 0:
			allocated, size := binary.BigEndian.Uint64(entry[8:]), e.cluster()/subclusters
			for i := int64(0); i < subclusters && err == nil; i++ {
				err = place((at+i*size)*int64(allocated>>i&1), guest+i*size, size)
			}
		case descriptor&clusterZero != 0:
			err = place(0, guest, e.cluster())
		default:
			err = place(at, guest, e.cluster())
		}
		if err != nil {
			return err
		}
	}
	e.expect(run)
	if len(e.ahead) > 2*maxPieces {
		return errScattered
	}
	return nil
}

func (e *expansion) expect(p piece) {
	if p.size > 0 {
		heap.Push(&e.ahead, p)
	}
}

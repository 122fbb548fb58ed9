package image

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// sniffSize is enough of a file to tell its format, and for a qcow2 header.
const sniffSize = 512

// Content is the disk that an image file stands for, to be read at any offset.
// It is not for use by several goroutines.
type Content struct {
	*io.SectionReader
	// Format is raw or qcow2.
	Format string
}

func readHead(file *io.SectionReader) ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(file, 0, sniffSize))
}

// OpenContent refuses what a Writer would, and a qcow2 whose tables point
// beyond its end. A compressed file must go through Unpack first.
func OpenContent(file *io.SectionReader) (Content, error) {
	head, err := readHead(file)
	if err != nil {
		return Content{}, err
	}
	format := detect(head)
	if err := (Writer{}).checkFormat(format, ""); err != nil {
		return Content{}, err
	}
	if format == formatRaw {
		return Content{file, format}, nil
	}
	header, err := parseQcow2(head)
	if err != nil {
		return Content{}, err
	}
	reader := &qcow2Reader{qcow2: header, file: file, cached: -1}
	if err := reader.checkTables(); err != nil {
		return Content{}, err
	}
	return Content{io.NewSectionReader(reader, 0, header.size), format}, nil
}

// qcow2Reader looks clusters up in a file that is at hand.
type qcow2Reader struct {
	qcow2
	file *io.SectionReader
	// data is the cluster of the disk that starts at cached.
	data     []byte
	cached   int64
	unpacker worker
}

// ReadAt implements io.ReaderAt, within the disk's size.
func (q *qcow2Reader) ReadAt(p []byte, offset int64) (int, error) {
	for done := 0; done < len(p); {
		at := offset + int64(done)
		if err := q.load(at - at%q.cluster()); err != nil {
			return done, err
		}
		done += copy(p[done:], q.data[at%q.cluster():])
	}
	return len(p), nil
}

func (q *qcow2Reader) read(p []byte, offset int64) error {
	_, err := q.file.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return errBeyondEnd(offset)
	}
	return err
}

func errBeyondEnd(offset int64) error {
	return damagedf("it refers to offset %d, beyond its end; is it cut short?", offset)
}

// tableFor returns where the second-level table for an offset of the disk is, or 0.
func (q *qcow2Reader) tableFor(guest int64) (int64, error) {
	var entry [8]byte
	err := q.read(entry[:], q.l1Offset+guest/q.l2Span()*8)
	return int64(binary.BigEndian.Uint64(entry[:]) & clusterOffsetMask), err
}

func (q *qcow2Reader) load(guest int64) error {
	if guest == q.cached {
		return nil
	}
	if q.data == nil {
		q.data = make([]byte, q.cluster())
	}
	q.cached = -1
	clear(q.data)
	table, err := q.tableFor(guest)
	if err != nil {
		return err
	}
	// A cluster that has no table is as one whose entry is empty.
	entry := make([]byte, q.entrySize())
	if table != 0 {
		if err := q.read(entry, table+guest%q.l2Span()/q.cluster()*q.entrySize()); err != nil {
			return err
		}
	}
	for _, p := range q.piecesOf(entry, guest) {
		if err := q.fill(p); err != nil {
			return err
		}
	}
	q.cached = guest
	return nil
}

// piecesOf returns where a second-level entry keeps all of its cluster that is not zeros.
func (q qcow2) piecesOf(entry []byte, guest int64) []piece {
	descriptor := binary.BigEndian.Uint64(entry)
	at := int64(descriptor & clusterOffsetMask)
	switch {
	case descriptor&clusterCompressed != 0:
		return []piece{q.compressedPiece(descriptor, guest)}
	case at == 0, !q.extended && descriptor&clusterZero != 0:
		return nil
	case !q.extended:
		return []piece{{at, guest, min(q.cluster(), q.size-guest), pieceData}}
	}
	var found []piece
	allocated, size := binary.BigEndian.Uint64(entry[8:]), q.cluster()/subclusters
	for i := range int64(subclusters) {
		if start := guest + i*size; allocated>>i&1 != 0 && start < q.size {
			found = append(found, piece{at + i*size, start, min(size, q.size-start), pieceData})
		}
	}
	return found
}

func (q *qcow2Reader) fill(p piece) error {
	if p.kind == pieceData {
		return q.read(q.data[p.guest%q.cluster():][:p.size], p.file)
	}
	// The last sector of the last compressed cluster need not be whole.
	packed, err := io.ReadAll(io.NewSectionReader(q.file, p.file, p.size))
	if err != nil {
		return err
	}
	cluster, err := q.unpacker.reader(q.qcow2, bytes.NewReader(packed))
	if err == nil {
		_, err = io.ReadFull(cluster, q.data)
	}
	if err != nil {
		return damagedf("the compressed cluster for offset %d: %s", p.guest, err.Error())
	}
	return nil
}

// checkTables reads no more of tables than the file is long, however they point at each other.
func (q *qcow2Reader) checkTables() error {
	table := make([]byte, q.cluster())
	budget := q.file.Size()
	for i := range (q.size-1)/q.l2Span() + 1 {
		guest := i * q.l2Span()
		at, err := q.tableFor(guest)
		if err != nil {
			return err
		}
		if at == 0 {
			continue
		}
		if err := q.read(table, at); err != nil {
			return err
		}
		budget -= q.cluster()
		if budget < 0 {
			return damagedf("its tables overlap")
		}
		if err := q.checkTable(table, guest); err != nil {
			return err
		}
	}
	return nil
}

func (q *qcow2Reader) checkTable(table []byte, guest int64) error {
	for ; len(table) > 0 && guest < q.size; table, guest = table[q.entrySize():], guest+q.cluster() {
		for _, p := range q.piecesOf(table, guest) {
			if p.file+p.size <= q.file.Size() {
				continue
			}
			if p.kind != pieceCompressed || p.file+p.size-512 >= q.file.Size() {
				return errBeyondEnd(p.file)
			}
			// Only unpacking it tells whether enough of its last sector is there.
			if err := q.load(guest); err != nil {
				return err
			}
		}
	}
	return nil
}

// Unpack returns what is inside a file in gzip, xz or zstd, and names the
// compression. For any other file that name is empty.
func Unpack(file *io.SectionReader) (inside io.Reader, compression string, err error) {
	head, err := readHead(file)
	if err != nil {
		return nil, "", err
	}
	compression = detect(head)
	if !isCompression(compression) {
		return nil, "", nil
	}
	if compression == formatXZ {
		if err := checkXZWindows(file); err != nil {
			return nil, "", err
		}
	}
	inside, err = decompressor(io.NewSectionReader(file, 0, file.Size()), compression)
	if err != nil {
		return nil, "", fmt.Errorf("the image's %s compression is damaged: %w", compression, err)
	}
	return inside, compression, nil
}

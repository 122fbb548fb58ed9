package image

import (
	"encoding/binary"
	"errors"
	"fmt"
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
// the library for this cannot read a stream, opens backing files and sizes
// tables as the header says.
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

// compressedPiece reads the descriptor of a compressed cluster.
func (q qcow2) compressedPiece(descriptor uint64, guest int64) piece {
	offsetBits := 62 - (q.clusterBits - 8)
	at := int64(descriptor & (1<<offsetBits - 1)) //nolint:gosec // The mask has under 62 bits.
	sectors := int64(descriptor&(clusterCompressed-1)>>offsetBits) + 1
	return piece{at, guest, sectors*512 - at%512, pieceCompressed}
}

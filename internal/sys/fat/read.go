package fat

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/bits"
	"slices"
	"strings"
	"time"
	"unicode/utf16"
)

const (
	// maxFolder and maxClusters bound the work on one folder, in bytes, and on one file.
	maxFolder   = 64 << 10
	maxClusters = 1 << 19
	// maxLongName is the most entries that one name can take.
	maxLongName = 20

	entryDeleted, lastOfLongName = 0xe5, 0x40
)

// Reader reads a FAT12, FAT16 or FAT32 that nobody vouches for. go-diskfs sizes
// its table as the header says, and follows a chain that loops until memory runs out.
type Reader struct {
	volume io.ReaderAt
	// width is that of an entry of the table, in bits.
	width                 int64
	table, data           int64
	clusterSize, clusters int64
	// root is a chain in a FAT32. In the others it is the rootSize bytes before data.
	root, rootSize int64
}

// NewReader checks the volume's first sector.
func NewReader(volume io.ReaderAt) (*Reader, error) {
	boot := make([]byte, 512)
	if _, err := volume.ReadAt(boot, 0); err != nil {
		return nil, fmt.Errorf("reading the FAT's first sector: %w", err)
	}
	short := func(at int) int64 { return int64(binary.LittleEndian.Uint16(boot[at:])) }
	long := func(at int) int64 { return int64(binary.LittleEndian.Uint32(boot[at:])) }
	sector, perCluster, tables := short(11), boot[13], int64(boot[16])
	if !slices.Contains([]int64{512, 1024, 2048, 4096}, sector) || bits.OnesCount8(perCluster) != 1 || tables == 0 {
		return nil, errors.New("it holds no FAT file system")
	}
	r := &Reader{volume: volume, width: 16, table: short(14) * sector, clusterSize: int64(perCluster) * sector}
	sectors, tableSectors := short(19), short(22)
	if sectors == 0 {
		sectors = long(32)
	}
	if tableSectors == 0 {
		r.width, r.root, tableSectors = 32, long(44), long(36)
	}
	r.rootSize = (short(17)*fatEntrySize + sector - 1) / sector * sector
	r.data = r.table + tables*tableSectors*sector + r.rootSize
	r.clusters = (sectors*sector - r.data) / r.clusterSize
	if r.width == 16 && r.clusters < fatMinClusters {
		r.width = 12
	}
	return r, nil
}

// next returns the cluster that follows another, or 0 at the end of a chain.
func (r *Reader) next(cluster int64) (int64, error) {
	var raw [4]byte
	if _, err := r.volume.ReadAt(raw[:], r.table+cluster*r.width/8); err != nil {
		return 0, fmt.Errorf("reading the FAT: %w", err)
	}
	mask := int64(1)<<min(r.width, 28) - 1
	next := int64(binary.LittleEndian.Uint32(raw[:])) >> (cluster * r.width % 8) & mask
	if next > mask-8 {
		return 0, nil
	}
	return next, nil
}

// chain lists the clusters from first on, up to size bytes.
func (r *Reader) chain(first, size int64) (chain, error) {
	c := chain{reader: r}
	for cluster := first; cluster != 0 && c.size() < size; {
		if cluster < 2 || cluster >= r.clusters+2 || len(c.clusters) == maxClusters {
			return c, errors.New("a chain of the FAT is damaged or too long")
		}
		c.clusters = append(c.clusters, cluster)
		var err error
		if cluster, err = r.next(cluster); err != nil {
			return c, err
		}
	}
	return c, nil
}

type chain struct {
	reader   *Reader
	clusters []int64
}

func (c chain) size() int64 { return int64(len(c.clusters)) * c.reader.clusterSize }

// ReadAt implements io.ReaderAt, within the chain's size.
func (c chain) ReadAt(p []byte, offset int64) (int, error) {
	size := c.reader.clusterSize
	for done := 0; done < len(p); {
		at := offset + int64(done)
		part := p[done:][:min(int64(len(p)-done), size-at%size)]
		n, err := c.reader.volume.ReadAt(part, c.reader.data+(c.clusters[at/size]-2)*size+at%size)
		done += n
		if n < len(part) {
			return done, fmt.Errorf("reading a cluster of the FAT: %w", err)
		}
	}
	return len(p), nil
}

// entry is a file or a folder. It implements fs.FileInfo.
type entry struct {
	name        string
	folder      bool
	first, size int64
}

func (e entry) Name() string       { return e.name }
func (e entry) Size() int64        { return e.size }
func (e entry) IsDir() bool        { return e.folder }
func (e entry) ModTime() time.Time { return time.Time{} }
func (e entry) Sys() any           { return nil }

func (e entry) Mode() fs.FileMode {
	if e.folder {
		return fs.ModeDir | 0o555
	}
	return 0o444
}

func (r *Reader) list(folder entry) ([]entry, error) {
	content := io.NewSectionReader(r.volume, r.data-r.rootSize, min(r.rootSize, maxFolder))
	if folder.first != 0 {
		c, err := r.chain(folder.first, maxFolder)
		if err != nil {
			return nil, err
		}
		content = io.NewSectionReader(c, 0, c.size())
	}
	raw, err := io.ReadAll(content)
	if err != nil {
		return nil, err
	}
	return r.parseFolder(raw), nil
}

func (r *Reader) parseFolder(raw []byte) []entry {
	var entries []entry
	var long []uint16
	for ; len(raw) >= fatEntrySize && raw[0] != 0; raw = raw[fatEntrySize:] {
		attributes := raw[11]
		if raw[0] != entryDeleted && attributes&0x3f == attrLongName {
			long = prependLongName(raw, long)
			continue
		}
		e := entry{name: nameOf(raw, long), folder: attributes&attrFolder != 0, size: int64(binary.LittleEndian.Uint32(raw[28:]))}
		e.first = int64(binary.LittleEndian.Uint16(raw[26:]))
		if r.width == 32 {
			e.first |= int64(binary.LittleEndian.Uint16(raw[20:])) << 16
		}
		long = nil
		isName := fs.ValidPath(e.name) && e.name != "." && !strings.Contains(e.name, "/")
		if isName && raw[0] != entryDeleted && attributes&attrLabel == 0 {
			entries = append(entries, e)
		}
	}
	return entries
}

// prependLongName adds one part of a name. The parts come last first.
func prependLongName(raw []byte, later []uint16) []uint16 {
	if raw[0]&lastOfLongName != 0 || len(later) >= maxLongName*fatNameUnits {
		later = nil
	}
	var units []uint16
	for unit := range slices.Chunk(slices.Concat(raw[1:11], raw[14:26], raw[28:32]), 2) {
		units = append(units, binary.LittleEndian.Uint16(unit))
	}
	return append(units, later...)
}

func nameOf(raw []byte, long []uint16) string {
	if long != nil {
		name, _, _ := strings.Cut(string(utf16.Decode(long)), "\x00")
		return name
	}
	const lowerBase, lowerExtension = 0x08, 0x10
	base, extension := bytes.TrimRight(raw[:8], " "), bytes.TrimRight(raw[8:11], " ")
	if raw[12]&lowerBase != 0 {
		base = bytes.ToLower(base)
	}
	if raw[12]&lowerExtension != 0 {
		extension = bytes.ToLower(extension)
	}
	if len(extension) == 0 {
		return string(base)
	}
	return string(base) + "." + string(extension)
}

// find ignores case, as firmware does.
func (r *Reader) find(name string) (entry, error) {
	found := entry{name: ".", folder: true, first: r.root}
	if name == "." {
		return found, nil
	}
	for part := range strings.SplitSeq(name, "/") {
		if !found.folder {
			return entry{}, fs.ErrNotExist
		}
		entries, err := r.list(found)
		if err != nil {
			return entry{}, err
		}
		i := slices.IndexFunc(entries, func(e entry) bool { return strings.EqualFold(e.name, part) })
		if i < 0 {
			return entry{}, fs.ErrNotExist
		}
		found = entries[i]
	}
	return found, nil
}

// ReadDir implements fs.ReadDirFS.
func (r *Reader) ReadDir(name string) ([]fs.DirEntry, error) {
	folder, err := r.find(name)
	if err != nil {
		return nil, err
	}
	if !folder.folder {
		return nil, fs.ErrInvalid
	}
	entries, err := r.list(folder)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	listed := make([]fs.DirEntry, len(entries))
	for i, e := range entries {
		listed[i] = fs.FileInfoToDirEntry(e)
	}
	return listed, nil
}

// A File is an open file of a Reader. A folder has no content.
type File struct {
	*io.SectionReader
	entry entry
}

// Stat implements fs.File.
func (f File) Stat() (fs.FileInfo, error) { return f.entry, nil }

// Close implements fs.File.
func (File) Close() error { return nil }

// Open implements fs.FS.
func (r *Reader) Open(name string) (fs.File, error) { return r.OpenFile(name) }

// OpenFile is Open for a caller that reads at offsets.
func (r *Reader) OpenFile(name string) (File, error) {
	e, err := r.find(name)
	if err != nil {
		return File{}, err
	}
	c, err := r.chain(e.first, e.size)
	if err != nil {
		return File{}, err
	}
	if c.size() < e.size {
		return File{}, errors.New("a file of the FAT is cut short")
	}
	return File{io.NewSectionReader(c, 0, e.size), e}, nil
}

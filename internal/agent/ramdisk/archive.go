package ramdisk

import (
	"bytes"
	"maps"
	"path"
	"slices"

	"github.com/u-root/u-root/pkg/cpio"
)

func file(name string, data []byte, mode uint64) cpio.Record {
	return cpio.StaticRecord(data, cpio.Info{Name: name, Mode: cpio.S_IFREG | mode})
}

func directories(names ...string) (records []cpio.Record) {
	for _, name := range names {
		records = append(records, cpio.Directory(name, 0o755))
	}
	return records
}

// tree returns files by their paths, after the folders that hold them.
func tree(contents map[string][]byte) []cpio.Record {
	var files []cpio.Record
	folders := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		files = append(files, file(name, contents[name], 0o644))
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	return append(directories(slices.Sorted(maps.Keys(folders))...), files...)
}

// archive packs records in the kernel's format, owned by root and without dates.
func archive(records []cpio.Record) ([]byte, error) {
	var out bytes.Buffer
	w := cpio.Newc.Writer(&out)
	if err := cpio.WriteRecords(w, records); err != nil {
		return nil, err
	}
	err := cpio.WriteTrailer(w)
	return out.Bytes(), err
}

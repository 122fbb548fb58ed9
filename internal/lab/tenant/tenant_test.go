package tenant

import (
	"bytes"
	"testing"
)

func TestCheckDisk(t *testing.T) {
	image := make([]byte, imageSize)
	copy(image[espStart:], "the file system")
	for _, c := range []struct {
		name    string
		changed int
		ok      bool
	}{
		{"primary partition table", sector, true},
		{"backup partition table", imageSize - 1, true},
		{"beyond the image", imageSize, true},
		{"boot code", 0, false},
		{"file system", espStart, false},
		{"tenant's data", dataStart + dataSize - 1, false},
		{"zero range", dataEnd - 1, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			disk := append(bytes.Clone(image), make([]byte, mib)...)
			copy(disk[dataStart:], Data())
			disk[c.changed]++
			if err := CheckDisk(disk, image); (err == nil) != c.ok {
				t.Errorf("CheckDisk() = %v, want success: %t", err, c.ok)
			}
		})
	}
}

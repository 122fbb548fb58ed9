package hardware

import (
	"path/filepath"
	"strings"
)

// Unwritten reports whether the kernel has sent a disk no write or discard since
// it found the disk, from any program. It is false where the kernel does not count.
func (m Machine) Unwritten(device string) bool {
	const sectorsWritten, sectorsDiscarded = 6, 13
	dir := m.path("sys/block", filepath.Base(device))
	counts := strings.Fields(text(dir, "stat"))
	if text(dir, "queue/iostats") != "1" || len(counts) <= sectorsDiscarded {
		return false
	}
	return counts[sectorsWritten] == "0" && counts[sectorsDiscarded] == "0"
}

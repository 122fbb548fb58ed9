// Package disk opens disks for destruction and edits their partition tables.
package disk

import (
	"errors"
	"fmt"
	"os"
)

// ErrNotAllowed is the refusal to touch a disk.
var ErrNotAllowed = errors.New("this agent is not running in Ingot's ramdisk, so it erases and writes only the devices named with --allow-destroy")

// Guard is the only way to open a disk for writing. The zero Guard allows nothing.
type Guard struct {
	// Ramdisk allows every disk.
	Ramdisk bool
	// Named are the devices or files that the operator gave up.
	Named []string
}

// Open opens a disk for reading and writing, if that is allowed.
func (g Guard) Open(path string) (*Device, error) {
	if !g.allows(path) {
		return nil, fmt.Errorf("refusing to write to %s: %w", path, ErrNotAllowed)
	}
	return open(path, os.O_RDWR)
}

func (g Guard) allows(path string) bool {
	if g.Ramdisk {
		return true
	}
	want, err := os.Stat(path)
	if err != nil {
		return false
	}
	for _, name := range g.Named {
		if have, err := os.Stat(name); err == nil && os.SameFile(want, have) {
			return true
		}
	}
	return false
}

// OpenReadOnly opens a disk to look at it.
func OpenReadOnly(path string) (*Device, error) { return open(path, os.O_RDONLY) }

package bootloader

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/ingot-metal/ingot/internal/agent/disk"
)

// FileSystem is one that can be mounted, on a partition of an image.
type FileSystem struct {
	// Node is the partition's device file, and Number its number as the kernel writes it.
	Node, Number string

	device string
	volume volume
}

// WithFileSystems gives use those of a disk or an array, which runs meanwhile.
func (in Installer) WithFileSystems(ctx context.Context, r Request, use func([]FileSystem) error) error {
	return in.withDevice(ctx, r, func(path string) error {
		volumes, err := in.volumes(ctx, path)
		if err != nil {
			return err
		}
		found := make([]FileSystem, len(volumes))
		for i, v := range volumes {
			if found[i], err = fileSystemOf(ctx, path, v); err != nil {
				return err
			}
		}
		return use(found)
	})
}

func (in Installer) volumes(ctx context.Context, path string) (volumes []volume, err error) {
	err = in.withDisk(path, func(dev *disk.Device) error {
		parts, err := dev.Partitions()
		if err != nil {
			return err
		}
		for _, p := range parts {
			found, err := dev.Volume(p.Start)
			if err != nil {
				return err
			}
			if found.Kind != "" {
				volumes = append(volumes, volume{found, p.Start})
			}
		}
		return dev.Reread(ctx)
	})
	return volumes, err
}

func fileSystemOf(ctx context.Context, device string, v volume) (FileSystem, error) {
	node, err := disk.PartitionNode(ctx, device, v.start)
	if err != nil {
		return FileSystem{}, err
	}
	dir, err := disk.SysfsDir(node)
	if err != nil {
		return FileSystem{}, err
	}
	number, err := os.ReadFile(filepath.Join(dir, "partition"))
	return FileSystem{Node: node, Number: strings.TrimSpace(string(number)), device: device, volume: v}, err
}

// Read mounts the file system read-only while use runs.
func (f FileSystem) Read(ctx context.Context, use func(*os.Root) error) error {
	return f.open(ctx, readOnly, use)
}

// Change mounts it for writing while use runs.
func (f FileSystem) Change(ctx context.Context, use func(*os.Root) error) error {
	return f.open(ctx, writable, use)
}

func (f FileSystem) open(ctx context.Context, flags uintptr, use func(*os.Root) error) error {
	return mounted(ctx, f.device, f.volume, flags, func(dir string) error {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		return use(root)
	})
}

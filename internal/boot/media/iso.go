package media

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/diskfs/go-diskfs/backend/file"
	"github.com/diskfs/go-diskfs/filesystem/iso9660"
)

const isoSector = 2048

// writeISO writes an ISO 9660 image with Rock Ridge names that holds files.
func writeISO(w io.Writer, label string, files map[string][]byte) error {
	// The library builds from a tree on disk. Only this user can enter the
	// folder around it, which matters because user data holds secrets.
	dir, err := os.MkdirTemp("", "ingot-iso-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	tree := filepath.Join(dir, "tree")
	if err := writeTree(tree, files); err != nil {
		return err
	}
	image, err := os.Create(filepath.Join(dir, "image"))
	if err != nil {
		return err
	}
	defer image.Close()
	volume, err := iso9660.Create(file.New(image, false), 0, 0, isoSector, tree)
	if err != nil {
		return err
	}
	// The standard pads the label with spaces; the library would use zeros.
	options := iso9660.FinalizeOptions{RockRidge: true, VolumeIdentifier: fmt.Sprintf("%-32s", label)}
	if err := volume.Finalize(options); err != nil {
		return err
	}
	size, err := image.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	// Block devices are read in whole pages, and a short last one is lost.
	const padding = 64 << 10
	size += padding - size%padding
	if err := image.Truncate(size); err != nil {
		return err
	}
	_, err = io.Copy(w, io.NewSectionReader(image, 0, size))
	return err
}

func writeTree(root string, files map[string][]byte) error {
	for name, content := range files {
		path := filepath.Join(root, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
	}
	// The image records these modes, which must not depend on the server's umask.
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Chmod(path, 0o755)
		default:
			return os.Chmod(path, 0o644)
		}
	})
}

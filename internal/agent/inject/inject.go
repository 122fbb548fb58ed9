// Package inject puts files into the file systems of a deployed image.
package inject

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// MaxFiles is how many files one step takes.
const MaxFiles = 256

// File is one file to write or delete, in ironic-python-agent's form.
type File struct {
	// Path is relative to the root of a file system, once it is parsed.
	Path      string    `json:"path"`
	Partition Partition `json:"partition"`
	// Content is base64, or a URL.
	Content *string `json:"content"`
	Deleted bool    `json:"deleted"`
	// Mode and DirMode have chmod's bits; 0 leaves the default.
	Mode    uint32  `json:"mode"`
	DirMode uint32  `json:"dirmode"`
	Owner   *uint32 `json:"owner"`
	Group   *uint32 `json:"group"`
}

// Partition is a partition's number or device file, or empty for the first
// partition that has the top folder of the file's path.
type Partition string

// UnmarshalJSON takes a number too.
func (p *Partition) UnmarshalJSON(data []byte) error {
	var number uint
	if json.Unmarshal(data, &number) != nil {
		return json.Unmarshal(data, (*string)(p))
	}
	if number > 0 {
		*p = Partition(fmt.Sprint(number))
	}
	return nil
}

// Parse checks a list of files, which may be absent. Its errors quote no content.
func Parse(list json.RawMessage) ([]File, error) {
	var items []json.RawMessage
	if len(list) > 0 && (json.Unmarshal(list, &items) != nil || len(items) > MaxFiles) {
		return nil, fmt.Errorf("it must be a list of at most %d files", MaxFiles)
	}
	files := make([]File, len(items))
	for i, item := range items {
		decoder := json.NewDecoder(bytes.NewReader(item))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&files[i])
		if err == nil {
			err = files[i].check()
		}
		if err != nil {
			return nil, fmt.Errorf("file %d: %w", i+1, err)
		}
	}
	return files, nil
}

func (f *File) check() error {
	const allBits = 0o7777
	isFolder := strings.HasSuffix(f.Path, "/")
	f.Path = path.Clean("/" + f.Path)[1:]
	switch {
	case f.Path == "" || isFolder:
		return errors.New("path must name a file")
	case f.Partition == "" && !strings.Contains(f.Path, "/"):
		return errors.New("a file in the root folder needs a partition")
	case f.Deleted && f.Content != nil && *f.Content != "", !f.Deleted && f.Content == nil:
		return errors.New("it needs either content or deleted")
	case f.Mode > allBits || f.DirMode > allBits:
		return errors.New("mode and dirmode must be chmod's bits as a number, such as 420 for 0644")
	case f.URL() != "":
		return nil
	}
	_, err := f.Decoded()
	return err
}

// URL returns "" if the file holds its content.
func (f File) URL() string {
	if f.Deleted || !strings.Contains(*f.Content, "://") {
		return ""
	}
	return *f.Content
}

// Decoded returns the content of a file that has no URL.
func (f File) Decoded() ([]byte, error) {
	if f.Deleted {
		return nil, nil
	}
	content, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(*f.Content), ""))
	if err != nil {
		return nil, errors.New("content must be base64 or a URL")
	}
	return content, nil
}

// Belongs reports whether a file system has the top folder of the file's path.
func (f File) Belongs(root *os.Root) bool {
	top, _, _ := strings.Cut(f.Path, "/")
	info, err := root.Stat(top)
	return err == nil && info.IsDir()
}

// Apply writes or deletes the file. It follows no link out of the file system.
func (f File) Apply(root *os.Root, content []byte) error {
	if f.Deleted {
		if err := root.Remove(f.Path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if err := f.makeFolder(root); err != nil {
		return err
	}
	// Opening a pipe would block.
	if info, err := root.Stat(f.Path); err == nil && !info.Mode().IsRegular() {
		return errors.New("what is there is not a regular file")
	}
	file, err := root.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(f.fill(file, content), file.Close())
}

func (f File) makeFolder(root *os.Root) error {
	name := path.Dir(f.Path)
	if _, err := root.Stat(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := root.MkdirAll(name, 0o755); err != nil || f.DirMode == 0 {
		return err
	}
	folder, err := root.Open(name)
	if err != nil {
		return err
	}
	defer folder.Close()
	return os.NewSyscallError("chmod", unix.Fchmod(int(folder.Fd()), f.DirMode))
}

// fill sets the mode last, since a change of owner clears the set-user-ID bit.
func (f File) fill(file *os.File, content []byte) error {
	if _, err := file.Write(content); err != nil {
		return err
	}
	if f.Owner != nil || f.Group != nil {
		if err := file.Chown(idOrSame(f.Owner), idOrSame(f.Group)); err != nil {
			return err
		}
	}
	if f.Mode != 0 {
		if err := unix.Fchmod(int(file.Fd()), f.Mode); err != nil {
			return os.NewSyscallError("chmod", err)
		}
	}
	return file.Sync()
}

func idOrSame(id *uint32) int {
	if id == nil {
		return -1
	}
	return int(*id)
}

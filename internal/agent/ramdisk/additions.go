package ramdisk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/u-root/u-root/pkg/cpio"

	"github.com/ingot-metal/ingot/internal/agent/boot"
)

// MaxAdded limits what the options add, in bytes before compression. All of it
// stays in the machine's memory.
const MaxAdded = 1 << 30

// additions are the files that the operator asked for.
type additions struct {
	source source
	files  map[string]addedFile
	// interpreters maps what a script's first line names to that script.
	interpreters map[string]string
	size         int64
}

type addedFile struct {
	data []byte
	mode uint64
}

// reserved are paths that the ramdisk cannot do without, or that a mount would hide.
var reserved = []string{"/init", "/bin/busybox", "/bin/" + agentName, boot.MarkerFile, boot.Modprobe, "/lib/modules", "/dev", "/proc", "/sys", "/run"}

func gather(ctx context.Context, s source) (*additions, error) {
	a := &additions{source: s, files: map[string]addedFile{}, interpreters: map[string]string{}}
	for _, kind := range []struct {
		name  string
		specs []string
		add   func(context.Context, string) error
	}{
		{"file", s.options.Files, a.addFile},
		{"firmware", s.options.Firmware, a.addFirmware},
		{"tool", s.options.Tools, a.addTool},
		{"hardware manager", s.options.Managers, a.addManager},
	} {
		for _, spec := range kind.specs {
			if err := kind.add(ctx, spec); err != nil {
				return nil, fmt.Errorf("%s %s: %w", kind.name, spec, err)
			}
		}
	}
	return a, nil
}

func (a *additions) addFile(_ context.Context, spec string) error {
	i := strings.LastIndex(spec, ":/")
	if i < 1 {
		return errors.New("write it as SOURCE:/PATH/IN/RAMDISK")
	}
	from, to := spec[:i], spec[i+1:]
	if info, err := os.Stat(from); err == nil && !info.IsDir() && strings.HasSuffix(to, "/") {
		to += filepath.Base(from)
	}
	return a.addTree(from, to)
}

func (a *additions) addManager(_ context.Context, file string) error {
	return a.addProgram("/", file, path.Join(boot.ManagerDir, filepath.Base(file)))
}

// addFirmware takes a folder laid out as /lib/firmware, one file, or a Debian package.
func (a *additions) addFirmware(ctx context.Context, from string) error {
	const target = "lib/firmware"
	info, err := os.Stat(from)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return a.addTree(from, target)
	case filepath.Ext(from) != ".deb":
		return a.addTree(from, path.Join(target, filepath.Base(from)))
	}
	dir, err := os.MkdirTemp("", "ingot-firmware-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if _, err := run(ctx, "", "dpkg-deb", "-x", from, dir); err != nil {
		return err
	}
	for _, inside := range []string{"usr/" + target, target} {
		if exists(filepath.Join(dir, inside)) {
			return a.addTree(filepath.Join(dir, inside), target)
		}
	}
	return errors.New("the package holds no firmware")
}

// addTree copies a file or a folder. A link is replaced by what it points to.
func (a *additions) addTree(from, to string) error {
	const maxDepth = 32
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		data, err := a.read(from)
		if err != nil {
			return err
		}
		return a.put(to, data, info.Mode())
	}
	if strings.Count(to, "/") > maxDepth {
		return fmt.Errorf("%s is over %d folders deep; do its links form a loop?", to, maxDepth)
	}
	entries, err := os.ReadDir(from)
	for _, e := range entries {
		if err == nil {
			err = a.addTree(filepath.Join(from, e.Name()), path.Join(to, e.Name()))
		}
	}
	return err
}

func (a *additions) read(file string) ([]byte, error) {
	info, err := os.Stat(file)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", file)
	case a.size+info.Size() > MaxAdded:
		return nil, fmt.Errorf("with %s the additions come to over %d MiB", file, MaxAdded>>20)
	}
	return os.ReadFile(file)
}

func (a *additions) put(target string, data []byte, mode fs.FileMode) error {
	target = path.Join("/", target)
	for _, r := range reserved {
		if strings.HasPrefix(target+"/", r+"/") {
			return fmt.Errorf("%s belongs to the ramdisk itself", r)
		}
	}
	if earlier, have := a.files[target[1:]]; have && !bytes.Equal(earlier.data, data) {
		return fmt.Errorf("%s is given twice, with different contents", target)
	}
	a.files[target[1:]] = addedFile{data, uint64(mode.Perm())}
	a.size += int64(len(data))
	return nil
}

// over returns the base records with the additions, which replace those of the same name.
func (a *additions) over(base []cpio.Record) ([]cpio.Record, error) {
	isDir := map[string]bool{".": true}
	records := slices.DeleteFunc(slices.Clone(base), func(r cpio.Record) bool {
		_, replaced := a.files[r.Name]
		return replaced && r.Mode&cpio.S_IFMT != cpio.S_IFDIR
	})
	for _, r := range records {
		isDir[r.Name] = r.Mode&cpio.S_IFMT == cpio.S_IFDIR
	}
	for _, name := range slices.Sorted(maps.Keys(a.files)) {
		if name == "" || isDir[name] {
			return nil, fmt.Errorf("/%s is a folder of the ramdisk; end the path with / to put a file into it", name)
		}
		// The kernel makes no missing folders.
		parts := strings.Split(name, "/")
		for n := 1; n < len(parts); n++ {
			dir := path.Join(parts[:n]...)
			if folder, have := isDir[dir]; !have {
				records, isDir[dir] = append(records, directories(dir)...), true
			} else if !folder {
				return nil, fmt.Errorf("/%s cannot be added: /%s is a file", name, dir)
			}
		}
		records, isDir[name] = append(records, file(name, a.files[name].data, a.files[name].mode)), false
	}
	for interpreter, script := range a.interpreters {
		if _, have := isDir[strings.TrimPrefix(interpreter, "/")]; !have {
			return nil, fmt.Errorf("%s needs %s, which the ramdisk lacks: use /bin/sh, or add it with --tool and name it as /usr/bin/NAME", script, interpreter)
		}
	}
	return records, nil
}

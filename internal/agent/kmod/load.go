package kmod

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"
)

// maxModule bounds a module's unpacked size.
const maxModule = 64 << 20

// Loader loads modules from the ramdisk into the running kernel.
type Loader struct {
	dir     string
	index   *Index
	decoder *zstd.Decoder
	options map[string][]string
	barred  []string
	// tried maps a module's name to the func() error that inserts it once.
	tried sync.Map
}

// NewLoader reads the running kernel's index. As modprobe does, it takes
// MODULE.OPTION=VALUE and modprobe.blacklist from the kernel's parameters.
func NewLoader(params map[string]string) (*Loader, error) {
	var host unix.Utsname
	if err := unix.Uname(&host); err != nil {
		return nil, err
	}
	l := &Loader{
		dir:     filepath.Join("/lib/modules", unix.ByteSliceToString(host.Release[:])),
		options: map[string][]string{},
		barred:  strings.Split(normal(params["modprobe.blacklist"]), ","),
	}
	// With a synchronous scan, a loaded SCSI driver has found its disks.
	l.options["scsi_mod"] = []string{"scan=sync"}
	for key, value := range params {
		if module, option, ok := strings.Cut(key, "."); ok {
			l.options[normal(module)] = append(l.options[normal(module)], strings.TrimSuffix(option+"="+value, "="))
		}
	}
	var err error
	if l.index, err = ReadIndex(l.dir); err != nil {
		return nil, err
	}
	l.decoder, err = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxModule))
	return l, err
}

// ErrUnknown is a name that no module in the ramdisk answers to. It may be built in.
var ErrUnknown = errors.New("no such module")

// Load loads what answers to a name or alias. It succeeds if one such module loads.
func (l *Loader) Load(name string) error {
	wanted := slices.DeleteFunc(l.index.Resolve(name), func(m *Module) bool { return slices.Contains(l.barred, m.Name) })
	if len(wanted) == 0 {
		return fmt.Errorf("%s: %w", name, ErrUnknown)
	}
	var failures []error
	loaded := false
	for _, m := range l.index.Order(wanted) {
		once, _ := l.tried.LoadOrStore(m.Name, sync.OnceValue(func() error { return l.insert(m) }))
		err := once.(func() error)()
		loaded = loaded || err == nil && slices.Contains(wanted, m)
		failures = append(failures, err)
	}
	if loaded {
		return nil
	}
	return errors.Join(failures...)
}

func (l *Loader) insert(m *Module) error {
	if state, _ := os.ReadFile("/sys/module/" + m.Name + "/initstate"); string(state) == "live\n" {
		return nil
	}
	image, err := os.ReadFile(filepath.Join(l.dir, m.File))
	if err == nil {
		image, err = l.decoder.DecodeAll(image, nil)
	}
	if err == nil {
		err = unix.InitModule(image, strings.Join(l.options[m.Name], " "))
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("load %s: %w", m.Name, err)
	}
	return nil
}

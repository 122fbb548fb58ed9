// Package reload keeps a value that is made from files up to date with them.
package reload

import (
	"fmt"
	"os"
	"sync"
	"syscall"
)

// Files caches what load makes of some files until one of them changes.
type Files[T any] struct {
	paths []string
	load  func() (T, error)

	mu    sync.Mutex
	stamp string
	value T
	err   error
}

// New loads the files for the first time.
func New[T any](load func() (T, error), paths ...string) (*Files[T], error) {
	f := &Files[T]{paths: paths, load: load}
	_, _, err := f.Get()
	return f, err
}

// Get returns the last value that could be loaded, whether the files have
// changed since the previous call, and the error that they now give, if any.
func (f *Files[T]) Get() (value T, changed bool, err error) {
	// Stat follows links, so a swapped link, as Kubernetes makes, counts too.
	stamp := "files:"
	for _, path := range f.paths {
		if info, err := os.Stat(path); err == nil {
			stamp += fmt.Sprint(info.ModTime().UnixNano(), info.Size(), inode(info), " ")
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if changed = stamp != f.stamp; changed {
		f.stamp = stamp
		if value, f.err = f.load(); f.err == nil {
			f.value = value
		}
	}
	return f.value, changed, f.err
}

func inode(info os.FileInfo) uint64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ino
	}
	return 0
}

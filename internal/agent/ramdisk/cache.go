package ramdisk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// cache is a folder of finished work, locked so that builds can run side by side.
type cache struct {
	dir  string
	lock *os.File
}

func openCache(ctx context.Context, dir string) (*cache, error) {
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("find a cache folder: %w", err)
		}
		dir = filepath.Join(base, "ingot", "ramdisk")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return &cache{dir: dir, lock: lock}, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil {
			lock.Close()
			return nil, errors.Join(fmt.Errorf("lock %s: %w", dir, err), ctx.Err())
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (c *cache) close() { c.lock.Close() }

// entry returns the folder of that name, calling fill to make it the first
// time. The folder gets its name only once it is complete.
func (c *cache) entry(name string, fill func(dir string) error) (string, error) {
	dir := filepath.Join(c.dir, name)
	if exists(dir) {
		return dir, nil
	}
	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := os.Mkdir(partial, 0o755); err != nil {
		return "", err
	}
	if err := fill(partial); err != nil {
		return "", errors.Join(err, os.RemoveAll(partial))
	}
	return dir, os.Rename(partial, dir)
}

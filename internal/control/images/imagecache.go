// Package images keeps the disk images that this server gives to agents: those
// of Ingot's own library, and copies of Glance's, so that no machine needs a
// login to the cloud, and a hundred deploys need one download.
package images

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

const (
	partial = ".partial"
	// inUse spares a copy that was asked for so lately that a boot may still need it.
	inUse = time.Hour
	// spare is left free for the database, which may share the disk.
	spare = 256 << 20
)

// Cache is a folder of images whose hashes have been checked.
type Cache struct {
	Dir      string
	MaxBytes int64
	Lifetime time.Duration
	Download func(ctx context.Context, id string, w io.Writer) error

	mu      sync.Mutex
	running map[string]*download
	closed  bool
	tasks   sync.WaitGroup
}

type download struct {
	done   chan struct{}
	cancel context.CancelFunc
	size   int64
	got    atomic.Int64
	// These two are set before done is closed.
	err   error
	ended time.Time
}

// Hash returns the hash that an image is checked with.
func Hash(image model.CloudImage) (hash.Hash, error) {
	create := map[string]func() hash.Hash{"md5": md5.New, "sha256": sha256.New, "sha512": sha512.New}[image.HashAlgo]
	if create == nil {
		return nil, model.Unsupported.Errorf("the image %s has a hash by %q; only sha512, sha256 and md5 can be checked", image.ID, model.Shorten(image.HashAlgo, 40))
	}
	sum := create()
	if digest, err := hex.DecodeString(image.HashValue); err != nil || len(digest) != sum.Size() {
		return nil, model.Invalid.Errorf("Glance's hash of the image %s is not a %s in hexadecimal", image.ID, image.HashAlgo)
	}
	return sum, nil
}

// Fetch returns the path of an image's copy. If the download is still under way
// after patience, it returns no path, and the bytes that have come so far.
func (c *Cache) Fetch(ctx context.Context, image model.CloudImage, patience time.Duration) (path string, got int64, err error) {
	sum, err := Hash(image)
	if err != nil {
		return "", 0, err
	}
	// An ID can be used again once Glance has purged its image, so the name has the hash too.
	path = filepath.Join(c.Dir, image.ID+"."+strings.ToLower(image.HashValue))
	d, err := c.start(image, sum, path)
	if err != nil {
		return "", 0, err
	} else if d == nil {
		return path, image.Size, nil
	}
	select {
	case <-d.done:
	case <-time.After(patience):
		return "", d.got.Load(), nil
	case <-ctx.Done():
		return "", 0, ctx.Err()
	}
	if d.err == nil {
		return path, image.Size, nil
	}
	c.forget(path, d)
	return "", 0, d.err
}

// Latest returns the copy of an image that was last asked for, or "".
func (c *Cache) Latest(id string) string {
	for _, file := range slices.Backward(c.files()) {
		if strings.HasPrefix(file.Name(), id+".") && !strings.HasSuffix(file.Name(), partial) {
			return filepath.Join(c.Dir, file.Name())
		}
	}
	return ""
}

// start returns nil if the copy is there.
func (c *Cache) start(image model.CloudImage, sum hash.Hash, path string) (*download, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if os.Chtimes(path, time.Time{}, time.Now()) == nil {
		return nil, nil
	}
	if d := c.running[path]; d != nil && !d.stale() {
		return d, nil
	}
	if c.closed {
		return nil, model.Unavailable.Errorf("the server is stopping")
	}
	if err := c.makeRoom(image); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	d := &download{done: make(chan struct{}), cancel: cancel, size: image.Size}
	if c.running == nil {
		c.running = map[string]*download{}
	}
	c.running[path] = d
	c.tasks.Go(func() {
		defer cancel()
		defer close(d.done)
		// A failure stays until somebody who waits for the image has seen it.
		if d.err, d.ended = c.save(ctx, image, sum, path, &d.got), time.Now(); d.err == nil {
			c.forget(path, d)
		}
	})
	return d, nil
}

func (d *download) over() bool {
	select {
	case <-d.done:
		return true
	default:
		return false
	}
}

// stale reports a failure that nobody came back for.
func (d *download) stale() bool { return d.over() && time.Since(d.ended) > time.Minute }

func (c *Cache) forget(path string, d *download) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running[path] == d {
		delete(c.running, path)
	}
}

// counter refuses more than an image's size, which would fill the disk.
type counter struct {
	got   *atomic.Int64
	image model.CloudImage
}

func (c counter) Write(p []byte) (int, error) {
	if c.got.Add(int64(len(p))) > c.image.Size {
		return 0, model.DeviceFailed.Errorf("Glance sent more than the %d bytes of the image %s", c.image.Size, c.image.ID)
	}
	return len(p), nil
}

func (c *Cache) save(ctx context.Context, image model.CloudImage, sum hash.Hash, path string, got *atomic.Int64) error {
	file, err := os.OpenFile(path+partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := c.Download(ctx, image.ID, io.MultiWriter(counter{got, image}, sum, file)); err != nil {
		return errors.Join(err, file.Close())
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	if actual := fmt.Sprintf("%x", sum.Sum(nil)); !strings.EqualFold(actual, image.HashValue) {
		return model.DeviceFailed.Errorf("the %d bytes that Glance sent for the image %s have the %s %s, but it lists %s", got.Load(), image.ID, image.HashAlgo, actual, image.HashValue)
	}
	return os.Rename(file.Name(), path)
}

// files lists the folder, with the file that was last used last.
func (c *Cache) files() (files []os.FileInfo) {
	entries, _ := os.ReadDir(c.Dir) // There is none before the first download.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b os.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return files
}

// free returns the bytes of the disk that no download has a claim on.
func (c *Cache) free() (int64, error) {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return 0, err
	}
	var disk syscall.Statfs_t
	err := syscall.Statfs(c.Dir, &disk)
	free := int64(disk.Bavail*uint64(disk.Bsize)) - spare
	for _, d := range c.running {
		if !d.over() {
			free -= d.size - d.got.Load()
		}
	}
	return free, err
}

// makeRoom also removes what has expired, and what a crash left half done.
func (c *Cache) makeRoom(image model.CloudImage) error {
	free, err := c.free()
	if err != nil {
		return err
	}
	files, room := c.files(), c.MaxBytes
	for _, file := range files {
		room -= file.Size()
	}
	for _, file := range files {
		path, age := filepath.Join(c.Dir, file.Name()), time.Since(file.ModTime())
		whole, unfinished := strings.CutSuffix(path, partial)
		unwanted := unfinished || age > max(c.Lifetime, inUse) || (image.Size > min(room, free) && age > inUse)
		if unwanted && c.running[whole] == nil && os.Remove(path) == nil {
			room, free = room+file.Size(), free+file.Size()
		}
	}
	if image.Size > free {
		return model.Conflict.Errorf("the image %s has %d MiB, but the disk of the server's data folder has room for %d", image.ID, image.Size>>20, max(free, 0)>>20)
	}
	return nil
}

// Close ends the downloads.
func (c *Cache) Close() error {
	c.mu.Lock()
	c.closed = true
	for _, d := range c.running {
		d.cancel()
	}
	c.mu.Unlock()
	c.tasks.Wait()
	return nil
}

// Package publish offers files to BMCs at URLs that cannot be guessed.
package publish

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// Prefix starts the path of every published file.
const Prefix = "/files/"

// keepFor is how long a file lasts that nobody withdrew.
const keepFor = 7 * 24 * time.Hour

// A Folder implements driver.Publisher and serves the files. It keeps each as
// NODE/NAME/KEY, and nothing in memory.
type Folder struct {
	Dir string
	// BaseURL is how BMCs reach the handler. If it is empty, they cannot.
	BaseURL string
}

func plain(names ...string) bool {
	for _, name := range names {
		if name == "" || name[0] == '.' || len(name) > 200 || strings.ContainsAny(name, "/\x00") {
			return false
		}
	}
	return true
}

// Publish implements driver.Publisher.
func (f *Folder) Publish(ctx context.Context, node, name string, write func(io.Writer) error) (string, error) {
	return f.offer(ctx, node, name, func(path string) error { return create(path, write) })
}

// Share is Publish for a file that never changes, and so need not be copied.
func (f *Folder) Share(ctx context.Context, node, name, source string) (string, error) {
	return f.offer(ctx, node, name, func(path string) error {
		if os.Link(source, path) == nil {
			return nil
		}
		file, err := os.Open(source)
		if err != nil {
			return err
		}
		defer file.Close()
		return create(path, func(w io.Writer) error {
			_, err := io.Copy(w, file)
			return err
		})
	})
}

func create(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Sync(), file.Close())
}

func (f *Folder) offer(ctx context.Context, node, name string, put func(path string) error) (string, error) {
	if f.BaseURL == "" {
		return "", model.Invalid.Errorf("the BMC must fetch a file from Ingot, which serves none: start it with --boot-address or --dhcp-interface")
	}
	if err := f.Withdraw(ctx, node, name); err != nil {
		return "", err
	}
	f.sweep()
	dir, key := filepath.Join(f.Dir, node, name), rand.Text()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	// Nobody can ask for the file before its key is returned.
	if err := put(filepath.Join(dir, key)); err != nil {
		return "", errors.Join(err, f.Withdraw(ctx, node, name))
	}
	return strings.TrimSuffix(f.BaseURL, "/") + Prefix + url.PathEscape(node) + "/" + key + "/" + url.PathEscape(name), nil
}

// Withdraw implements driver.Publisher.
func (f *Folder) Withdraw(_ context.Context, node, name string) error {
	if !plain(node, name) {
		return model.Invalid.Errorf("%q cannot be the name of a file for a BMC", model.Shorten(name, 80))
	}
	return os.RemoveAll(filepath.Join(f.Dir, node, name))
}

// sweep removes what a failed job or a deleted node left behind.
func (f *Folder) sweep() {
	dirs, _ := filepath.Glob(filepath.Join(f.Dir, "*", "*"))
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err == nil && time.Since(info.ModTime()) > keepFor {
			_ = os.RemoveAll(dir) // The next sweep tries again.
		}
	}
}

func (f *Folder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	parts := strings.Split(strings.TrimPrefix(r.URL.Path, Prefix), "/")
	if len(parts) != 3 || !plain(parts...) {
		http.NotFound(w, r)
		return
	}
	file, err := os.Open(filepath.Join(f.Dir, parts[0], parts[2], parts[1]))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	http.ServeContent(w, r, "", time.Time{}, file)
}

package media

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

const (
	// maxDownload is the largest file that an ISO can hold.
	maxDownload   = math.MaxUint32
	downloadLimit = 15 * time.Minute
	// keepDownloads is how long a copy lasts that no boot has asked for.
	keepDownloads = 7 * 24 * time.Hour
	// tagSuffix marks the file with the header that asks whether a copy is stale.
	tagSuffix = ".tag"
)

// Downloads is a folder with copies of the kernels and ramdisks that lie on
// other servers, for the loaders that cannot fetch them themselves.
type Downloads string

func (d Downloads) path(location string) string {
	return filepath.Join(string(d), fmt.Sprintf("%x", sha256.Sum256([]byte(location))))
}

// Open opens a local path, or the copy of an http(s) URL, fetching it if there is none.
func (d Downloads) Open(ctx context.Context, location string) (*os.File, int64, error) {
	path := location
	if !filepath.IsAbs(location) {
		path = d.path(location)
		if _, err := os.Stat(path); err != nil {
			if err := d.Refresh(ctx, location); err != nil {
				return nil, 0, err
			}
		}
	}
	// Look before opening: a pipe would block, and a device is not ours to hand out.
	if info, err := os.Stat(path); err != nil {
		return nil, 0, err
	} else if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, size, nil
}

// Refresh brings the copy of a URL up to date. A local path needs nothing.
func (d Downloads) Refresh(ctx context.Context, location string) error {
	if filepath.IsAbs(location) {
		return nil
	}
	defer d.sweep()
	ctx, cancel := context.WithTimeout(ctx, downloadLimit)
	defer cancel()
	err := d.fetch(ctx, location, d.path(location))
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // The rest repeats the URL, with any signature.
	}
	if err != nil {
		return fmt.Errorf("cannot fetch %s: %w", model.Redact(location), err)
	}
	return nil
}

func (d Downloads) fetch(ctx context.Context, location, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept-Encoding", "identity")
	tag, _ := os.ReadFile(path + tagSuffix)
	// Touching the copy shows that it is there, and keeps it from the sweep.
	if name, value, ok := strings.Cut(string(tag), ": "); ok && value != "" && os.Chtimes(path, time.Time{}, time.Now()) == nil {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotModified:
		return nil
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("the server answered %d", response.StatusCode)
	}
	if err := d.save(path, response); err != nil {
		return err
	}
	tag = []byte("If-Modified-Since: " + response.Header.Get("Last-Modified"))
	if etag := response.Header.Get("ETag"); etag != "" {
		tag = []byte("If-None-Match: " + etag)
	}
	return os.WriteFile(path+tagSuffix, tag, 0o600)
}

func (d Downloads) save(path string, response *http.Response) error {
	tooLarge := errors.New("it is larger than 4 GiB")
	if response.ContentLength > maxDownload {
		return tooLarge
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(string(d), "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	n, err := io.Copy(file, io.LimitReader(response.Body, maxDownload+1))
	if n > maxDownload {
		err = tooLarge
	}
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func (d Downloads) sweep() {
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !strings.HasSuffix(entry.Name(), tagSuffix) && time.Since(info.ModTime()) > keepDownloads {
			// The next sweep tries again.
			path := filepath.Join(string(d), entry.Name())
			_, _ = os.Remove(path+tagSuffix), os.Remove(path)
		}
	}
}

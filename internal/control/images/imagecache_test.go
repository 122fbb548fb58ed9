package images

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

func imageOf(id, data string) model.CloudImage {
	return model.CloudImage{ID: id, Size: int64(len(data)), HashAlgo: "sha256", HashValue: fmt.Sprintf("%X", sha256.Sum256([]byte(data)))}
}

func newCache(t *testing.T, send func(ctx context.Context, id string) string) *Cache {
	c := &Cache{Dir: filepath.Join(t.TempDir(), "images"), MaxBytes: 10, Lifetime: 24 * time.Hour, Download: func(ctx context.Context, id string, w io.Writer) error {
		_, err := io.WriteString(w, send(ctx, id))
		return err
	}}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestManyDeploysShareOneDownload(t *testing.T) {
	var downloads atomic.Int32
	release := make(chan struct{})
	c, image := newCache(t, func(context.Context, string) string {
		downloads.Add(1)
		<-release
		return "data"
	}), imageOf("a", "data")
	if path, _, err := c.Fetch(t.Context(), image, 0); path != "" || err != nil || c.Latest("a") != "" {
		t.Errorf("an unfinished download gives %q, %v", path, err)
	}
	var deploys sync.WaitGroup
	for range 20 {
		deploys.Go(func() {
			path, _, err := c.Fetch(t.Context(), image, time.Minute)
			if data, _ := os.ReadFile(path); err != nil || string(data) != "data" || c.Latest("a") != path {
				t.Errorf("got %q, %v", data, err)
			}
		})
	}
	close(release)
	if deploys.Wait(); downloads.Load() != 1 {
		t.Errorf("%d downloads", downloads.Load())
	}
}

func TestWrongDataIsNeverKept(t *testing.T) {
	sent := ""
	c := newCache(t, func(context.Context, string) string { return sent })
	for data, cause := range map[string]string{"date": "but it lists", "dat": "the 3 bytes", "data and more": "more than the 4 bytes"} {
		sent = data
		if _, _, err := c.Fetch(t.Context(), imageOf("a", "data"), time.Minute); err == nil || !strings.Contains(err.Error(), cause) || len(c.files()) > 0 {
			t.Errorf("%q: got %v, with %d files", data, err, len(c.files()))
		}
	}
	for _, image := range []model.CloudImage{{HashAlgo: "sha1", HashValue: "00"}, {HashAlgo: "sha256", HashValue: "../../key"}} {
		if _, _, err := c.Fetch(t.Context(), image, time.Minute); model.KindOf(err) == "" {
			t.Errorf("%+v: got %v", image, err)
		}
	}
	// The same ID with another hash is another image.
	for _, sent = range []string{"data", "next"} {
		path, _, err := c.Fetch(t.Context(), imageOf("a", sent), time.Minute)
		if data, _ := os.ReadFile(path); err != nil || string(data) != sent {
			t.Errorf("got %q, %v", data, err)
		}
	}
}

func TestOldImagesMakeRoom(t *testing.T) {
	c := newCache(t, func(context.Context, string) string { return "data" })
	add := func(id string, age time.Duration, want string) {
		t.Helper()
		path, _, err := c.Fetch(t.Context(), imageOf(id, "data"), time.Minute)
		if err == nil {
			err = os.Chtimes(path, time.Time{}, time.Now().Add(-age))
		}
		held := ""
		for _, file := range c.files() {
			held += file.Name()[:1]
		}
		if err != nil || held != want {
			t.Errorf("after %s it holds %s, not %s: %v", id, held, want, err)
		}
	}
	add("a", 25*time.Hour, "a")
	if err := os.WriteFile(filepath.Join(c.Dir, "z"+partial), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	add("b", 3*time.Hour, "b")
	add("c", 2*time.Hour, "bc")
	add("d", 3*time.Minute, "cd")
	add("e", 2*time.Minute, "de")
	add("f", time.Minute, "def")
}

func TestDownloadsNeverFillTheDisk(t *testing.T) {
	c := newCache(t, func(ctx context.Context, _ string) string {
		<-ctx.Done()
		return ""
	})
	free, err := c.free()
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		id   string
		size int64
		fits bool
	}{{"a", 1<<63 - 1, false}, {"b", free / 4 * 3, true}, {"c", free / 2, false}, {"d", free / 100, true}} {
		image := imageOf(step.id, "")
		image.Size = step.size
		if path, _, err := c.Fetch(t.Context(), image, 0); path != "" || (err == nil) != step.fits || (err != nil && !strings.Contains(err.Error(), "has room for")) {
			t.Errorf("%+v: got %q, %v", step, path, err)
		}
	}
}

func TestClosingEndsADownload(t *testing.T) {
	c := newCache(t, func(ctx context.Context, _ string) string {
		<-ctx.Done()
		return ""
	})
	_, _, _ = c.Fetch(t.Context(), imageOf("a", "data"), 0)
	if err := c.Close(); err != nil || len(c.files()) > 0 {
		t.Errorf("got %v, with %d files", err, len(c.files()))
	}
}

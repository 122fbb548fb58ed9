package kmod

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Watcher loads a driver for each device, present or yet to appear.
type Watcher struct {
	loader *Loader
	log    *slog.Logger

	mu      sync.Mutex
	seen    map[string]bool
	loading int
	changed time.Time
}

// Watch starts a Watcher, which lasts as long as the process.
func Watch(loader *Loader, log *slog.Logger) (*Watcher, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_KOBJECT_UEVENT)
	if err != nil {
		return nil, fmt.Errorf("listen for devices: %w", err)
	}
	events := os.NewFile(uintptr(fd), "uevents")
	// Listening comes before the scan, so that no device falls between them.
	if err := unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: 1}); err != nil {
		events.Close()
		return nil, fmt.Errorf("listen for devices: %w", err)
	}
	w := &Watcher{loader: loader, log: log, seen: map[string]bool{}, changed: time.Now()}
	w.scan()
	go w.listen(events)
	return w, nil
}

func (w *Watcher) scan() {
	files, _ := filepath.Glob("/sys/bus/*/devices/*/modalias")
	for _, file := range files {
		if alias, err := os.ReadFile(file); err == nil {
			w.Want(strings.TrimSpace(string(alias)))
		}
	}
}

func (w *Watcher) listen(events *os.File) {
	buf := make([]byte, 16<<10)
	for {
		n, err := events.Read(buf)
		if err != nil { // the queue overflowed, and events were lost
			time.Sleep(100 * time.Millisecond)
			w.finished(0)
			w.scan()
			continue
		}
		event := string(buf[:n])
		if !strings.HasPrefix(event, "add@") || strings.Contains(event, "\x00DEVTYPE=partition") {
			continue
		}
		w.finished(0)
		if _, rest, ok := strings.Cut(event, "\x00MODALIAS="); ok {
			alias, _, _ := strings.Cut(rest, "\x00")
			w.Want(strings.TrimSpace(alias))
		}
	}
}

// Want loads a module by name or alias in the background, so that a slow
// storage controller does not hold up the network.
func (w *Watcher) Want(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Modules for processor features are only faster checksums; they load when needed.
	if w.seen[name] || name == "" || strings.HasPrefix(name, "cpu:") {
		return
	}
	w.seen[name] = true
	w.loading++
	go func() {
		defer w.finished(1)
		if err := w.loader.Load(name); err != nil && !errors.Is(err, ErrUnknown) && !errors.Is(err, unix.ENODEV) {
			w.log.Warn("a driver did not load", "device", name, "error", err)
		}
	}()
}

func (w *Watcher) finished(loads int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.loading -= loads
	w.changed = time.Now()
}

// Quiet is how long no driver has been loading and no device has appeared.
func (w *Watcher) Quiet() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.loading > 0 {
		return 0
	}
	return time.Since(w.changed)
}

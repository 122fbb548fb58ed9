package lab

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"
)

// A Log is a growing text file, such as a serial console.
type Log struct {
	Path string
	// start is the offset where this view of the file begins.
	start int64
}

// terminalControl matches the escape sequences and control characters that
// firmware draws its screens with.
var terminalControl = regexp.MustCompile(`\x1b(\[[0-9;?=]*[A-Za-z]|c)|[\x00-\x08\x0b-\x1f\x7f]`)

// FromNow returns a view that leaves out what the file holds so far.
func (l Log) FromNow() Log {
	if info, err := os.Stat(l.Path); err == nil {
		l.start = info.Size()
	}
	return l
}

// Text returns the plain text so far. A file that is not there yet has none.
func (l Log) Text() string {
	content, err := os.ReadFile(l.Path)
	if err != nil || int64(len(content)) < l.start {
		return ""
	}
	return string(terminalControl.ReplaceAll(content[l.start:], nil))
}

// Tail returns the last lines that are not blank.
func (l Log) Tail(lines int) string {
	var kept []string
	for line := range strings.Lines(l.Text()) {
		if strings.TrimSpace(line) != "" {
			kept = append(kept, strings.TrimSuffix(line, "\n"))
		}
	}
	return strings.Join(kept[max(0, len(kept)-lines):], "\n")
}

// WaitFor waits until the log holds text.
func (l Log) WaitFor(ctx context.Context, text string) error {
	if err := Until(ctx, func() (bool, error) { return strings.Contains(l.Text(), text), nil }); err != nil {
		return fmt.Errorf("waiting for %q in %s: %w", text, l.Path, err)
	}
	return nil
}

// Until calls done a few times a second until it reports true or fails, or
// ctx ends.
func Until(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// Package hardware reads what a machine has from /sys and /proc, and chooses
// disks by hints. It changes nothing.
package hardware

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Machine is a view of one machine's hardware.
type Machine struct {
	// Root is the folder that holds sys and proc: "/" outside tests.
	Root string
}

func (m Machine) path(parts ...string) string {
	return filepath.Join(append([]string{m.Root}, parts...)...)
}

// raw returns an attribute, or nothing: which attributes exist depends on the driver.
func raw(parts ...string) []byte {
	data, _ := os.ReadFile(filepath.Join(parts...))
	return data
}

func text(parts ...string) string { return clean(raw(parts...)) }

func clean(p []byte) string { return strings.Trim(strings.ToValidUTF8(string(p), "?"), " \t\n\x00") }

func number(parts ...string) int64 {
	n, _ := strconv.ParseInt(text(parts...), 10, 64)
	return n
}

func exists(parts ...string) bool {
	_, err := os.Stat(filepath.Join(parts...))
	return err == nil
}

func glob(parts ...string) []string {
	matches, _ := filepath.Glob(filepath.Join(parts...))
	return matches
}

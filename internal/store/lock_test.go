package store

import (
	"path/filepath"
	"syscall"
	"testing"
)

func TestALockEndsThoughAChildHasItsDescriptor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	for range 2 {
		lock, err := lockFile(path)
		if err != nil {
			t.Fatal(err)
		}
		inherited, err := syscall.Dup(int(lock.Fd()))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = syscall.Close(inherited) })
		if err := unlockFile(lock); err != nil {
			t.Fatal(err)
		}
	}
}

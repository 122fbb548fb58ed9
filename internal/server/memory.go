package server

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// headroom is garbage that may gather on top of Go's usual allowance. The
	// live heap is so small that the collector would otherwise run all the time.
	headroom = 32 << 20
	// A server that allocates less than idleBytes in idleCheck is idle.
	idleBytes = 256 << 10
	idleCheck = 2 * time.Second
	// worthFreeing is how much must have been allocated since memory was last
	// given back, so that an idle server does not keep doing so.
	worthFreeing = 4 << 20
)

// manageMemory trades memory for speed while the server is busy, and gives it
// back when the server falls idle. shrink lets go of the store's caches.
func manageMemory(ctx context.Context, shrink func(context.Context)) {
	// It counts toward the heap but takes up no memory, once the pages that Go may
	// have cleared for it are given back.
	ballast := make([]byte, headroom)
	_ = unix.Madvise(ballast, unix.MADV_DONTNEED) // Failing that, it only costs memory.
	defer runtime.KeepAlive(ballast)
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var seen, freedAt uint64
	for ticks := time.Tick(idleCheck); ctx.Err() == nil; {
		metrics.Read(sample)
		total := sample[0].Value.Uint64()
		if freedAt == 0 || (total-seen < idleBytes && total-freedAt > worthFreeing) {
			shrink(ctx)
			debug.FreeOSMemory()
			unmapProgram()
			freedAt = total
		}
		seen = total
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

// unmapProgram lets go of the program's own pages. The kernel maps far more of
// them than were used, and most of those only for the start. They stay in the
// page cache while there is room, and come back when they are needed.
func unmapProgram() {
	self, err := os.Executable()
	if err != nil {
		return
	}
	mappings, _ := os.ReadFile("/proc/self/smaps") // Without it nothing is released.
	var start, end uintptr
	readOnly := false
	for line := range strings.Lines(string(mappings)) {
		var from, to uintptr
		var rights string
		if n, _ := fmt.Sscanf(line, "%x-%x %s", &from, &to, &rights); n == 3 {
			start, end, readOnly = from, to, strings.HasPrefix(rights, "r-") && strings.HasSuffix(line, " "+self+"\n")
		} else if copied, ok := strings.CutPrefix(line, "Anonymous:"); ok && readOnly && strings.TrimSpace(copied) == "0 kB" {
			// A page that a loader or debugger has changed would be lost, hence the test.
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}

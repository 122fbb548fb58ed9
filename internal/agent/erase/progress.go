package erase

import (
	"fmt"
	"sync"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// A meter adds up the progress of disks. Each counts for its size, whatever
// its method and however many passes that takes.
type meter struct {
	report func(proto.Progress)

	mu    sync.Mutex
	done  map[*target]int64
	total proto.Progress
}

func newMeter(targets []*target, report func(proto.Progress)) *meter {
	m := &meter{report: report, done: map[*target]int64{}}
	m.total.Activity = "erasing " + targets[0].Name
	if len(targets) > 1 {
		m.total.Activity = fmt.Sprintf("erasing %d disks", len(targets))
	}
	for _, t := range targets {
		m.total.Total += t.Size
	}
	m.set(targets[0], 0)
	return m
}

func (m *meter) set(t *target, part float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	done := int64(part * float64(t.Size))
	m.total.Done += done - m.done[t]
	if m.done[t] = done; m.report != nil {
		m.report(m.total)
	}
}

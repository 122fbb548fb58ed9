package agent

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/hardware"
)

func TestAFailedFlushCountsUnlessTheDiskIsKnownToBeUnwritten(t *testing.T) {
	for name, c := range map[string]struct {
		iostats, stat string
		fails         bool
	}{
		"only read and flushed": {"1", "90 0 4200 12 1 0 0 0 0 9 12 0 0 0 0 1 0", false},
		"written":               {"1", "90 0 4200 12 1 0 8 0 0 9 12 0 0 0 0 1 0", true},
		"discarded":             {"1", "90 0 4200 12 0 0 0 0 0 9 12 1 0 2048 0 1 0", true},
		"not counted":           {"0", "0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0", true},
		"gone":                  {"1", "", true},
	} {
		root := t.TempDir()
		dir := filepath.Join(root, "sys/block/sdz")
		must(t, os.MkdirAll(dir+"/queue", 0o755))
		must(t, os.WriteFile(dir+"/queue/iostats", []byte(c.iostats+"\n"), 0o644))
		must(t, os.WriteFile(dir+"/stat", []byte(c.stat+"\n"), 0o644))
		h := &ramdiskHost{machine: hardware.Machine{Root: root}, log: slog.New(slog.DiscardHandler)}
		// The device is missing, so its flush fails.
		if err := h.flush(filepath.Join(root, "dev/sdz")); (err != nil) != c.fails {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

package inspection_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func TestTheLogsOfAnInspectionAreKeptAsTheSettingSays(t *testing.T) {
	for policy, want := range map[string]int{"never": 0, "on_failure": 1, "always": 2} {
		r := newRig(t, "[agent]\ndeploy_logs_collect="+policy)
		id := r.node("n", "", macA)
		r.inspect("n", machine, lifecycle.Manageable)
		r.inspect("n", machine.With("error", "a collector failed"), lifecycle.InspectFailed)
		files, _ := filepath.Glob(filepath.Join(r.Dir, "ramdisk-logs", id, "*-inspection-data.tar.gz"))
		if len(files) != want {
			t.Errorf("%s: got %q", policy, files)
		}
		for _, file := range files {
			if data, _ := os.ReadFile(file); string(data) != "\x1f\x8b\x08" {
				t.Errorf("%s holds %q", file, data)
			}
		}
	}
}

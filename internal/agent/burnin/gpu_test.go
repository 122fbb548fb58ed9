package burnin

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// standIn prints what gpu-burn would for two GPUs, and then runs a case's lines.
const standIn = `#!/bin/sh
[ "$1" = -l ] && exec printf 'ID 0: A100, 40960MB\nID 1: A100, 40960MB\n'
[ "$* ${PWD##*/}" = "-m 95% 60 gpu-burn" ] || exit 2
`

func TestGPUsAreJudgedByWhatGPUBurnPrints(t *testing.T) {
	const good = `printf 'Tested 2 GPUs:\n\tGPU 0: OK\n\tGPU 1: OK\n'`
	for _, c := range []struct {
		count        int
		script, want string
	}{
		{2, good, "{2} <nil>"},
		{0, `printf '\r10%%  errors: 0 - 0'; ` + good, "{2} <nil>"},
		{4, good, "has 2 GPUs, and should have 4"},
		{0, `printf '\tGPU 0: OK\n\tGPU 1: FAULTY\n'`, "GPU 1 gave wrong results"},
		{0, `printf '\r10%%  errors: 0 - 0  (DIED!)\n'; ` + good, "stopped working"},
		{0, "", "a verdict on only 0 GPUs"},
		{0, "echo No CUDA devices >&2; exit 19", `exit status 19: "No CUDA devices"`},
	} {
		dir := filepath.Join(t.TempDir(), "gpu-burn")
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, "gpu_burn"), []byte(standIn+c.script), 0o700); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(GPU{Dir: dir, Memory: "95%", Runtime: time.Minute, Count: c.count}.Run(t.Context())); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.script, got, c.want)
		}
	}
}

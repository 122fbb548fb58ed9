package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheMachinesFitTheImage(t *testing.T) {
	image := filepath.Join(t.TempDir(), "image.qcow2")
	if output, err := exec.CommandContext(t.Context(), "qemu-img", "create", "-f", "qcow2", image, "3G").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for want, flags := range map[string]machineFlags{
		"disk 128, memory 0, secure false":     {},
		"disk 954, memory 0, secure true":      {diskSize: "1GB", secureBoot: true},
		"disk 4096, memory 1024, secure false": {image: image},
		"disk 8192, memory 1024, secure false": {image: image, diskSize: "8gib"},
		"needs at least 3072MiB":               {image: image, diskSize: "2GiB"},
		"needs at least 128MiB":                {diskSize: "4"},
		"want a size such as":                  {diskSize: "large"},
		"at most 1TiB":                         {diskSize: "2TiB"},
		"is not a file":                        {image: "https://images.test/debian.qcow2"},
	} {
		specs, err := flags.specs(t.Context())
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("disk %d, memory %d, secure %t", specs[0].DiskSize/mib, specs[0].MemoryMiB, specs[0].SecureBoot)
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

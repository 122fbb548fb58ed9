package lab

import (
	"os"
	"path/filepath"
	"testing"
)

// The checks are the evidence for an erase, so each must be seen to fail.
func TestDiskChecks(t *testing.T) {
	for _, c := range []struct {
		name               string
		at                 int64
		content            string
		erased, unbootable bool
	}{
		{"empty", 0, "", true, true},
		{"last byte", DiskSize - 1, "x", false, true},
		{"boot signature", 510, "\x55\xaa", false, false},
		{"backup GPT header", DiskSize - 512, "EFI PART", false, false},
		{"primary GPT header", 512, "EFI PART", false, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			disk := Disk{Path: filepath.Join(t.TempDir(), "disk"), Size: DiskSize}
			file, err := os.Create(disk.Path)
			must(t, err)
			defer file.Close()
			must(t, file.Truncate(DiskSize))
			_, err = file.WriteAt([]byte(c.content), c.at)
			must(t, err)
			if err := disk.CheckErased(); (err == nil) != c.erased {
				t.Errorf("CheckErased() = %v, want success: %t", err, c.erased)
			}
			if err := disk.CheckUnbootable(); (err == nil) != c.unbootable {
				t.Errorf("CheckUnbootable() = %v, want success: %t", err, c.unbootable)
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

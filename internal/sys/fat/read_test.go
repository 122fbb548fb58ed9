package fat

import (
	"bytes"
	"encoding/binary"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func runTool(t *testing.T, tool string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath(tool); err != nil {
		tool = "/usr/sbin/" + tool
	}
	if out, err := exec.CommandContext(t.Context(), tool, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", tool, err, out)
	}
}

func TestReadingWhatOtherToolsWrite(t *testing.T) {
	files := map[string]int{"BOOTX64.EFI": 70_000, "grubx64.efi": 512, "a name that is long, with ünïcode.efi": 4097, "empty": 0}
	for _, format := range []string{"-F 12 1024", "-F 16 20000", "-F 32 40000", "-F 32 -S 4096 300000"} {
		t.Run(format, func(t *testing.T) {
			volume, options := filepath.Join(t.TempDir(), "volume"), strings.Fields(format)
			last := len(options) - 1
			runTool(t, "mkfs.vfat", append(options[:last:last], "-n", "LABEL", "-C", volume, options[last])...)
			runTool(t, "mmd", "-i", volume, "::EFI", "::EFI/debian")
			want := map[string][]byte{}
			add := func(name string, size int) {
				want[name] = make([]byte, size)
				_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(want[name])
				source := filepath.Join(t.TempDir(), "source")
				if err := os.WriteFile(source, want[name], 0o600); err != nil {
					t.Fatal(err)
				}
				t.Setenv("LC_ALL", "C.UTF-8")
				runTool(t, "mcopy", "-i", volume, source, "::EFI/debian/"+name)
			}
			// The gap that this leaves splits a later file.
			add("a deleted file", 3000)
			add("kept", 1)
			runTool(t, "mdel", "-i", volume, "::EFI/debian/a deleted file")
			delete(want, "a deleted file")
			for name, size := range files {
				add(name, size)
			}

			file, err := os.Open(volume)
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			reader, err := NewReader(file)
			if err != nil {
				t.Fatal(err)
			}
			listed, err := fs.ReadDir(reader, "efi/DEBIAN")
			if err != nil || len(listed) != len(want) {
				t.Fatalf("listed %v, %v", listed, err)
			}
			for _, entry := range listed {
				content, isWanted := want[entry.Name()]
				if got, err := fs.ReadFile(reader, "EFI/debian/"+entry.Name()); err != nil || !isWanted || !bytes.Equal(got, content) {
					t.Errorf("%q: read %d of %d bytes, %v", entry.Name(), len(got), len(content), err)
				}
			}
		})
	}
}

func smallVolume(t testing.TB) []byte {
	parts, err := Volume{Size: 16 << 10, SectorSize: 512, Label: "ESP", Files: map[string][]byte{"EFI/BOOT/a long name.efi": make([]byte, 1500)}}.Layout()
	if err != nil {
		t.Fatal(err)
	}
	volume := make([]byte, 16<<10)
	for _, part := range parts {
		copy(volume[part.Offset:], part.Data)
	}
	return volume
}

func TestAChainThatLoopsEnds(t *testing.T) {
	volume := smallVolume(t)
	// Cluster 2, the folder EFI, follows itself.
	entry := volume[512+3:]
	binary.LittleEndian.PutUint16(entry, binary.LittleEndian.Uint16(entry)&0xf000|2)
	reader, err := NewReader(bytes.NewReader(volume))
	if err != nil {
		t.Fatal(err)
	}
	if listed, err := reader.ReadDir("EFI"); err != nil || len(listed) != 1 {
		t.Errorf("listed %v, %v", listed, err)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(smallVolume(f))
	f.Fuzz(func(t *testing.T, volume []byte) {
		reader, err := NewReader(bytes.NewReader(volume))
		if err != nil {
			return
		}
		visited := 0
		_ = fs.WalkDir(reader, ".", func(name string, _ fs.DirEntry, _ error) error {
			if visited++; visited > 20 {
				return fs.SkipAll
			}
			if !fs.ValidPath(name) {
				t.Errorf("the path %q is not valid", name)
			}
			if file, err := reader.OpenFile(name); err == nil {
				_, _ = io.CopyN(io.Discard, file, 1<<16)
			}
			return nil
		})
	})
}

package image

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
)

func sectionOf(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// patchyDisk has random bytes, text and holes, and ends within a cluster.
func patchyDisk(size int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	content := make([]byte, size+1536)
	for range 12 {
		part := content[random.IntN(size):]
		part = part[:min(len(part), random.IntN(size/16))]
		spread := 1 + 255*random.IntN(2)
		for i := range part {
			part[i] = byte('a' + random.IntN(spread))
		}
	}
	copy(content[len(content)-3:], "end")
	return content
}

func asQcow2(t testing.TB, content []byte, options string) []byte {
	converted := filepath.Join(t.TempDir(), "image")
	args := append([]string{"convert", "-f", "raw", "-O", "qcow2"}, strings.Fields(options)...)
	dt.Run(t, "", "qemu-img", append(args, dt.File(t, content), converted)...)
	return dt.Read(t, converted)
}

func TestContentIsWhatQEMUWasGiven(t *testing.T) {
	want := patchyDisk(3 << 20)
	for _, options := range []string{
		"", "-c", "-c -o compression_type=zstd", "-o compat=0.10", "-o cluster_size=512", "-c -o cluster_size=2M", "-o extended_l2=on", "-o preallocation=metadata",
	} {
		file := asQcow2(t, want, options)
		content, err := OpenContent(sectionOf(file))
		dt.Must(t, err)
		if got, err := io.ReadAll(content); err != nil || !bytes.Equal(got, want) {
			t.Errorf("with %q the disk differs: %v", options, err)
		}
		// However much is cut off, the file is refused, or what is left is the whole disk.
		for _, size := range []int{200, len(file) / 2, len(file) * 9 / 10, len(file) - 600, len(file) - 1} {
			content, err := OpenContent(sectionOf(file[:size]))
			if err != nil {
				continue
			}
			if got, err := io.ReadAll(content); err != nil || !bytes.Equal(got, want) {
				t.Errorf("with %q, %d of %d bytes were accepted: %v", options, size, len(file), err)
			}
		}
	}
}

func xzOf(t testing.TB, content []byte, options ...string) []byte {
	file := dt.File(t, content)
	dt.Run(t, "", "xz", append(options, file)...)
	return dt.Read(t, file+".xz")
}

func TestEveryWindowOfAnXZFileIsLookedAt(t *testing.T) {
	want := patchyDisk(1 << 20)
	plain := xzOf(t, want, "-0")
	for name, file := range map[string][]byte{
		"one block":   plain,
		"many blocks": xzOf(t, want, "-0", "-T2", "--block-size=100k", "--check=sha256"),
		"two streams": append(append(xzOf(t, want[:999], "-0", "--check=crc32"), 0, 0, 0, 0), xzOf(t, want[999:], "-0")...),
	} {
		inside, compression, err := Unpack(sectionOf(file))
		dt.Must(t, err)
		if got, err := io.ReadAll(inside); err != nil || compression != formatXZ || !bytes.Equal(got, want) {
			t.Errorf("%s: the content differs: %v", name, err)
		}
	}
	greedy := append(bytes.Clone(plain), xzOf(t, []byte("more"), "--lzma2=dict=96MiB,mf=hc3,mode=fast")...)
	if _, _, err := Unpack(sectionOf(greedy)); !errors.Is(err, errWindow) {
		t.Errorf("a large window in a later block gave %v", err)
	}
	_, _, err := Unpack(sectionOf(plain[:len(plain)/2]))
	dt.WantError(t, err, "cut short")
}

func FuzzContent(f *testing.F) {
	small := patchyDisk(8 << 10)
	f.Add(asQcow2(f, small, "-o cluster_size=512"))
	f.Add(asQcow2(f, small, "-c -o cluster_size=512"))
	f.Add(asQcow2(f, small, "-o cluster_size=16k,extended_l2=on"))
	f.Add(xzOf(f, small, "-0"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if inside, compression, _ := Unpack(sectionOf(file)); compression != "" {
			_, _ = io.CopyN(io.Discard, inside, 1<<20)
		}
		content, err := OpenContent(sectionOf(file))
		if err != nil {
			return
		}
		_, err = io.CopyN(io.Discard, content, 1<<18)
		if err != nil && strings.Contains(err.Error(), "beyond its end") {
			t.Errorf("the check of the tables missed this: %v", err)
		}
	})
}

package erase

import (
	"bytes"
	"compress/flate"
	"flag"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

func TestMain(m *testing.M) {
	// A fixed seed, unless the command line gives another.
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func TestOverwrite(t *testing.T) {
	for _, c := range []struct {
		passes  int
		zeroize bool
	}{{1, true}, {2, false}, {0, true}} {
		d := usedDiskOf(t, 9*disk.MiB+512) // three chunks, so that a buffer is used again
		e := eraserFor(d)
		e.Settings.RandomPasses, e.Settings.Zeroize = c.passes, c.zeroize
		report, err := e.Data(t.Context())
		dt.Must(t, err)
		data, got := dt.Read(t, d.Name), report[0]
		if secrets(t, d) != 0 || int64(len(data)) != d.Size || disk.IsZero(data) != c.zeroize ||
			got.Method != proto.Overwrite || got.Samples < minSamples || got.RandomPasses != c.passes || got.Zeroized != c.zeroize {
			t.Errorf("%+v: not erased as asked: %+v", c, got)
		}
	}
}

func TestADriveCanNeitherCompressNorDeduplicateThePattern(t *testing.T) {
	data, blocks := make([]byte, 4*poolSize), map[string]bool{}
	for _, pass := range []pattern{newRandom(), newRandom()} {
		pass(data, 0)
		for block := range slices.Chunk(data, 512) {
			blocks[string(block)] = true
		}
	}
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestSpeed)
	_, _ = w.Write(data)
	if w.Close(); len(blocks) != 2*len(data)/512 || packed.Len() < len(data) {
		t.Errorf("%d distinct blocks; %d bytes pack into %d", len(blocks), len(data), packed.Len())
	}
}

func TestThePatternIsTheSameHoweverItIsCut(t *testing.T) {
	fill, whole := newRandom(), make([]byte, 3*poolSize)
	fill(whole, 0)
	rapid.Check(t, func(r *rapid.T) {
		off := sampleSize * rapid.IntRange(0, len(whole)/sampleSize-1).Draw(r, "block")
		part := make([]byte, rapid.IntRange(1, len(whole)-off).Draw(r, "length"))
		if fill(part, int64(off)); !bytes.HasPrefix(whole[off:], part) {
			r.Fatal("it differs")
		}
	})
}

func TestSamplesCoverAnyDisk(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		size, end := 512*rapid.Int64Range(1, 1<<41).Draw(r, "sectors"), int64(0)
		places := samples(size)
		for _, s := range places {
			if s.Start < end || s.Size <= 0 || s.Start-end > 3*max(size/maxSamples, sampleSpan) {
				r.Fatalf("%+v follows %d", s, end)
			}
			end = s.Start + s.Size
		}
		if places[0].Start != 0 || end != size {
			r.Fatal("an end is not sampled")
		}
	})
}

func TestVerifyFindsDataThatRemains(t *testing.T) {
	path := dt.Blank(t, size)
	dt.Poke(t, path, size-1, []byte{1})
	dev, err := disk.OpenReadOnly(path)
	dt.Must(t, err)
	defer dev.Close()
	dt.WantError(t, expectPattern(dev, samples(size), zeros), "verification failed")
}

func TestBuffersStayWithinTheirBudget(t *testing.T) {
	for disks := 1; disks <= 64; disks++ {
		if chunk := chunkFor(disks); chunk%poolSize != 0 || chunk == 0 || 2*chunk*disks > bufferBudget {
			t.Errorf("%d disks write %d bytes at once", disks, chunk)
		}
	}
}

func BenchmarkRandomPattern(b *testing.B) {
	fill, buf := newRandom(), disk.Buffer(chunkFor(1))
	b.SetBytes(int64(len(buf)))
	for b.Loop() {
		fill(buf, 0)
	}
}

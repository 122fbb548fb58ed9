package erase

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/disk"
)

const (
	chunk       = disk.MiB
	sampleSize  = 4096
	sampleCount = 256
)

// pattern fills p with what belongs at an offset, a multiple of sampleSize.
// p does not cross a chunk.
type pattern func(p []byte, off int64)

func zeros(p []byte, _ int64) { clear(p) }

// newRandom returns a pattern that can be computed again for verification.
// One random chunk, masked differently at each position, is much cheaper than
// a cipher stream and still gives a drive nothing to compress or deduplicate.
func newRandom() pattern {
	pool := make([]byte, chunk)
	rand.Read(pool)
	seed := mathrand.Uint64()
	return func(p []byte, off int64) {
		mask := mathrand.NewPCG(seed, uint64(off/chunk)).Uint64()
		copy(p, pool[off%chunk:])
		for ; len(p) >= 8; p = p[8:] {
			binary.LittleEndian.PutUint64(p, binary.LittleEndian.Uint64(p)^mask)
		}
	}
}

func (e Eraser) overwrite(ctx context.Context, dev *disk.Device, out *Outcome) error {
	s := e.Settings
	passes := s.RandomPasses
	if s.Zeroize {
		passes++
	}
	if passes == 0 {
		return errors.New("the settings ask for no random pass and no zeros, which would erase nothing")
	}
	for pass := 1; pass <= passes; pass++ {
		// Zeros are really written: a drive's own zeroing may only unmap the blocks.
		fill := pattern(zeros)
		if pass <= s.RandomPasses {
			fill = newRandom()
		}
		if err := e.writePass(ctx, dev, fill, fmt.Sprintf("%d/%d", pass, passes)); err != nil {
			return err
		}
		places := samples(dev.Size)
		if err := verify(dev, places, fill, true); err != nil {
			return err
		}
		out.Samples = len(places)
	}
	out.Method, out.RandomPasses, out.Zeroized = Overwrite, s.RandomPasses, s.Zeroize
	return nil
}

func (e Eraser) writePass(ctx context.Context, dev *disk.Device, fill pattern, pass string) error {
	buf := disk.Buffer(chunk)
	var reported time.Time
	for off := int64(0); off < dev.Size; off += chunk {
		if err := ctx.Err(); err != nil {
			return err
		}
		if time.Since(reported) > 30*time.Second {
			e.Log.Info("overwriting", "disk", dev.Path, "pass", pass, "percent", off/(dev.Size/100+1))
			reported = time.Now()
		}
		p := buf[:min(chunk, dev.Size-off)]
		fill(p, off)
		if _, err := dev.WriteAt(p, off); err != nil {
			return fmt.Errorf("at offset %d: %w", off, err)
		}
	}
	return dev.Sync()
}

// samples picks both ends of the disk and a random place in each of
// sampleCount equal parts.
func samples(size int64) []disk.Extent {
	blocks := (size + sampleSize - 1) / sampleSize
	at := func(block int64) disk.Extent {
		return disk.Extent{Start: block * sampleSize, Size: min(sampleSize, size-block*sampleSize)}
	}
	places := []disk.Extent{at(0), at(blocks - 1)}
	for i := range int64(sampleCount) {
		if low, high := blocks*i/sampleCount, blocks*(i+1)/sampleCount; high > low {
			places = append(places, at(low+mathrand.Int64N(high-low)))
		}
	}
	return places
}

// verify checks that the pattern is present at every place, or at none.
func verify(dev *disk.Device, places []disk.Extent, fill pattern, present bool) error {
	have, want := make([]byte, sampleSize), make([]byte, sampleSize)
	for _, s := range places {
		if _, err := dev.ReadAt(have[:s.Size], s.Start); err != nil {
			return fmt.Errorf("verification failed: %w", err)
		}
		fill(want[:s.Size], s.Start)
		if bytes.Equal(have[:s.Size], want[:s.Size]) != present {
			return fmt.Errorf("verification failed: offset %d was not erased", s.Start)
		}
	}
	return nil
}

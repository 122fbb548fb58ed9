package erase

import (
	"bytes"
	"fmt"
	mathrand "math/rand/v2"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

const (
	sampleSize = 4096
	// A disk gets a sample for each sampleSpan, within these bounds.
	minSamples, maxSamples = 64, 1024
	sampleSpan             = 4 * disk.MiB
	// traceSize is how little of a marker counts as a trace of it.
	traceSize = 16
)

// samples picks both ends of the disk and a random place in each of many equal parts.
func samples(size int64) []disk.Extent {
	blocks := (size + sampleSize - 1) / sampleSize
	parts := min(max(size/sampleSpan, minSamples), maxSamples)
	var places []disk.Extent
	add := func(block int64) {
		if start := block * sampleSize; len(places) == 0 || places[len(places)-1].Start != start {
			places = append(places, disk.Extent{Start: start, Size: min(sampleSize, size-start)})
		}
	}
	add(0)
	for i := range parts {
		if low, high := blocks*i/parts, blocks*(i+1)/parts; high > low {
			add(low + mathrand.Int64N(high-low))
		}
	}
	add(max(0, blocks-1))
	return places
}

// readBack fails unless each place stands to the pattern as good wants.
func readBack(dev *disk.Device, places []disk.Extent, fill pattern, good func(have, pattern []byte) bool, fault string) error {
	have, want := make([]byte, sampleSize), make([]byte, sampleSize)
	for _, s := range places {
		if _, err := dev.ReadAt(have[:s.Size], s.Start); err != nil {
			return fmt.Errorf("verification failed at offset %d: %w", s.Start, err)
		}
		if fill(want[:s.Size], s.Start); !good(have[:s.Size], want[:s.Size]) {
			return fmt.Errorf("verification failed: offset %d %s", s.Start, fault)
		}
	}
	return nil
}

func expectPattern(dev *disk.Device, places []disk.Extent, fill pattern) error {
	return readBack(dev, places, fill, bytes.Equal, "does not hold what was written")
}

func noTrace(have, marker []byte) bool {
	for at := 0; at+traceSize <= len(have); at += traceSize {
		if bytes.Equal(have[at:at+traceSize], marker[at:at+traceSize]) {
			return false
		}
	}
	return true
}

// witness runs an erase that the drive does by itself. What a drive returns
// afterwards is up to it, and is noise after a cryptographic erase. So the
// proof is that markers, which did read back before, are gone.
func (t *target) witness(how proto.EraseMethod, erase func() error) error {
	marker, places := newRandom(), samples(t.dev.Size)
	if err := plant(t.dev, places, marker); err != nil {
		return fmt.Errorf("%s: plant markers: %w", how, err)
	}
	err := erase()
	if err == nil {
		err = t.dev.Sync()
	}
	if err == nil {
		err = readBack(t.dev, places, marker, noTrace, "was not erased")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", how, err)
	}
	t.out.Method, t.out.Verification, t.out.Samples = how, proto.MarkersGone, len(places)
	return nil
}

func plant(dev *disk.Device, places []disk.Extent, marker pattern) error {
	buf := disk.Buffer(sampleSize)
	for _, s := range places {
		marker(buf[:s.Size], s.Start)
		if _, err := dev.WriteAt(buf[:s.Size], s.Start); err != nil {
			return err
		}
	}
	if err := dev.Sync(); err != nil {
		return err
	}
	return expectPattern(dev, places, marker)
}

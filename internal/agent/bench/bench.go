// Package bench measures processors, memory and disks for an inspection, under
// the names that hardware-detect uses. It never writes to a disk.
package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/hardware"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// Suite runs benchmarks, and collects their records.
type Suite struct {
	// Time is that of each measurement.
	Time time.Duration
	// FirstCPUs has one logical processor of each socket.
	FirstCPUs []int
	// FreeMemory is in bytes. Block sizes that need over half of it are left out.
	FreeMemory int64
	Records    hardware.Records
}

const anyCPU = -1

// rate returns how often the workers together can do their work in a second.
func (s *Suite) rate(ctx context.Context, workers, cpu int, work func(worker int) error) (float64, error) {
	var done atomic.Int64
	began := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for worker := range workers {
		group.Go(func() error {
			if cpu != anyCPU {
				runtime.LockOSThread() // never undone, so the pinned thread ends with this goroutine
				var only unix.CPUSet
				only.Set(cpu)
				if err := unix.SchedSetaffinity(0, &only); err != nil {
					return fmt.Errorf("run on processor %d: %w", cpu, err)
				}
			}
			for first := true; first || time.Since(began) < s.Time; first = false {
				if err := errors.Join(ctx.Err(), work(worker)); err != nil {
					return err
				}
				done.Add(1)
			}
			return nil
		})
	}
	err := group.Wait()
	return float64(done.Load()) / time.Since(began).Seconds(), err
}

// onEach measures one processor of each socket, and then all together.
func (s *Suite) onEach(measure func(name, prefix string, workers, cpu int) error) error {
	for _, cpu := range s.FirstCPUs {
		if err := measure("logical_"+strconv.Itoa(cpu), "", 1, cpu); err != nil {
			return err
		}
	}
	return measure("logical", "threaded_", runtime.NumCPU(), anyCPU)
}

func whole(x float64) string { return strconv.FormatFloat(x, 'f', 0, 64) }

// CPU counts how often the primes up to 15,000 can be found.
func (s *Suite) CPU(ctx context.Context) error {
	return s.onEach(func(name, _ string, workers, cpu int) error {
		rate, err := s.rate(ctx, workers, cpu, func(int) error {
			if primesUpTo(15000) != 1754 {
				return errors.New("a processor computed a wrong result")
			}
			return nil
		})
		s.Records.Add("cpu", name, "loops_per_sec", whole(rate))
		return err
	})
}

func primesUpTo(limit int) (count int) {
	for n := 2; n <= limit; n++ {
		divisor := 2
		for divisor*divisor <= n && n%divisor != 0 {
			divisor++
		}
		if divisor*divisor > n {
			count++
		}
	}
	return count
}

// Memory measures in MiB/s how fast blocks of several sizes are written.
func (s *Suite) Memory(ctx context.Context) error {
	for _, block := range []struct {
		name string
		size int
	}{{"1K", 1 << 10}, {"4K", 4 << 10}, {"1M", 1 << 20}, {"16M", 16 << 20}, {"128M", 128 << 20}, {"1G", 1 << 30}, {"2G", 2 << 30}} {
		err := s.onEach(func(name, prefix string, workers, cpu int) error {
			if int64(block.size*workers) > s.FreeMemory/2 {
				return nil
			}
			all, err := unix.Mmap(-1, 0, block.size*workers, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_POPULATE)
			if err != nil {
				return err
			}
			// Small blocks are written many times between two looks at the clock.
			times := max(1, 1<<20/block.size)
			rate, err := s.rate(ctx, workers, cpu, func(worker int) error {
				for range times {
					clear(all[worker*block.size:][:block.size])
				}
				return nil
			})
			s.Records.Add("cpu", name, prefix+"bandwidth_"+block.name, whole(rate*float64(times*block.size)/(1<<20)))
			return errors.Join(err, unix.Munmap(all))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Disks measures sequential and random reads of each disk alone, then of all at once.
func (s *Suite) Disks(ctx context.Context, disks []proto.Disk) error {
	for _, pattern := range []readPattern{{"read_1M", 1 << 20, 4, false}, {"randread_4k", 4 << 10, 32, true}} {
		for _, d := range disks {
			if err := s.read(ctx, "standalone_", pattern, d); err != nil {
				return err
			}
		}
		if len(disks) > 1 {
			if err := s.read(ctx, "simultaneous_", pattern, disks...); err != nil {
				return err
			}
		}
	}
	return nil
}

type readPattern struct {
	name        string
	size, depth int
	random      bool
}

func (s *Suite) read(ctx context.Context, prefix string, p readPattern, disks ...proto.Disk) error {
	rates := make([]float64, len(disks))
	group, ctx := errgroup.WithContext(ctx)
	for i, d := range disks {
		group.Go(func() error {
			blocks := d.Size / int64(p.size)
			if blocks == 0 {
				return nil
			}
			f, err := os.OpenFile(d.Name, os.O_RDONLY|unix.O_DIRECT, 0)
			if err != nil {
				return err
			}
			defer f.Close()
			var next atomic.Int64
			buffers := disk.Buffer(p.size * p.depth)
			rates[i], err = s.rate(ctx, p.depth, anyCPU, func(worker int) error {
				block := next.Add(1) % blocks
				if p.random {
					block = rand.Int64N(blocks)
				}
				_, err := f.ReadAt(buffers[worker*p.size:][:p.size], block*int64(p.size))
				return err
			})
			return err
		})
	}
	err := group.Wait()
	for i, d := range disks {
		if rates[i] > 0 {
			s.Records.Add("disk", filepath.Base(d.Name), prefix+p.name+"_KBps", whole(rates[i]*float64(p.size>>10)))
			s.Records.Add("disk", filepath.Base(d.Name), prefix+p.name+"_IOps", whole(rates[i]))
		}
	}
	return err
}

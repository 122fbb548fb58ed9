package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ingot-metal/ingot/internal/client"
)

// spare is a node that is at rest throughout.
const spare = "spare"

// latencies are 99th percentiles.
type latencies struct {
	All, Reads, Changes time.Duration
	// Held is that of changes which must wait while a step talks to their node's BMC. All leaves them out.
	Held time.Duration
}

func (l latencies) String() string {
	ms := func(d time.Duration) float64 { return d.Seconds() * 1e3 }
	return fmt.Sprintf("%.1f ms (reads %.1f, changes %.1f; of a busy node's properties %.0f)", ms(l.All), ms(l.Reads), ms(l.Changes), ms(l.Held))
}

// startProbe runs probe in a process of its own, where it does not queue behind the simulators' goroutines.
func (s *server) startProbe(ctx context.Context, nodes int) (stop func() (latencies, error), _ error) {
	if err := s.Do(ctx, http.MethodPost, "/v1/nodes", client.NodeSpec{Name: spare, Driver: "fake-hardware"}, nil); err != nil {
		return nil, err
	}
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, "/proc/self/exe", "-probe", s.url, "-machines", strconv.Itoa(nodes))
	cmd.Stdout, cmd.Stderr = &output, os.Stderr
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() (found latencies, _ error) {
		if err := errors.Join(input.Close(), cmd.Wait()); err != nil {
			return found, fmt.Errorf("the probe failed: %w", err)
		}
		err := json.Unmarshal(output.Bytes(), &found)
		return found, err
	}, cmd.Start()
}

// probe reads and changes nodes 50 times a second, each on time whether or not
// the last has been answered. When its input ends, it prints the latencies.
func probe(ctx context.Context, url string, nodes int) error {
	api := client.New(url)
	api.HTTP.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
	probing, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	var requests errgroup.Group
	var mu sync.Mutex
	var reads, changes, held []time.Duration
	for i, ticks := 0, time.Tick(20*time.Millisecond); probing.Err() == nil; i++ {
		<-ticks
		requests.Go(func() (err error) {
			began, name, took := time.Now(), nodeName(i*7919%nodes), &reads
			switch i % 10 {
			case 0:
				took = &changes
				err = api.Do(ctx, http.MethodPatch, "/v1/ports/"+name+"-port", []client.PatchOp{client.Set(i, "extra", "probe")}, nil)
			case 3:
				took = &held
				_, err = api.PatchNode(ctx, name, client.Set(i, "properties", "probe"))
			case 5:
				took = &changes
				_, err = api.PatchNode(ctx, spare, client.Set(i, "properties", "probe"))
			default:
				_, err = api.GetNode(ctx, name)
			}
			mu.Lock()
			defer mu.Unlock()
			*took = append(*took, time.Since(began))
			return err
		})
	}
	if err := requests.Wait(); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(latencies{p99(slices.Concat(reads, changes)), p99(reads), p99(changes), p99(held)})
}

func p99(took []time.Duration) time.Duration {
	if len(took) == 0 {
		return 0
	}
	slices.Sort(took)
	return took[len(took)*99/100]
}

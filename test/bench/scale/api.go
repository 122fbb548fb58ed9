package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"text/tabwriter"
)

const (
	// flat is how much dearer an operation may get and still count as the same.
	flat = 1.5
	// turns is how often each fleet runs a repeating workload, for a second. A
	// shared machine's speed drifts by more than flat within minutes, so the
	// fleets alternate.
	turns = 6
)

var workloads = []string{
	"enroll", "get", "list", "list-fields", "page-first", "page-last", "page-first-by-name", "page-last-by-name",
	"heartbeat", "lifecycle", "allocate", "patch", "delete",
}

type cost struct {
	Ops int
	CPU float64 `json:"cpu_seconds"`
}

// A fleet is a server, and a benchmark client that runs what it is asked to.
type fleet struct {
	*server
	asks    io.Writer
	answers *json.Decoder
	costs   map[string]cost
}

// withFleet lends use a fleet of that size, which is yet to be enrolled.
func withFleet(ctx context.Context, nodes int, use func(*fleet) error) error {
	dir, err := os.MkdirTemp("", "ingot-scale")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// A sweep would be charged to whatever was running; it is measured by itself.
	s, err := startServer(ctx, dir, "[conductor]\nsync_power_state_interval = 0\n")
	if err != nil {
		return err
	}
	defer s.kill()
	bench := exec.CommandContext(ctx, "go", "run", "./test/bench/api", "-asked", "-time", "1s", "-limit", "30m",
		"-url", s.url, "-pid", strconv.Itoa(s.cmd.Process.Pid), "-nodes", strconv.Itoa(nodes))
	bench.Stderr = os.Stderr
	asks, err := bench.StdinPipe()
	if err != nil {
		return err
	}
	answers, err := bench.StdoutPipe()
	if err != nil {
		return err
	}
	if err := bench.Start(); err != nil {
		return err
	}
	err = use(&fleet{server: s, asks: asks, answers: json.NewDecoder(answers), costs: map[string]cost{}})
	return errors.Join(err, asks.Close(), bench.Wait())
}

// run adds one turn of a workload to its cost.
func (f *fleet) run(workload string) error {
	if _, err := fmt.Fprintln(f.asks, workload); err != nil {
		return err
	}
	var c cost
	if err := f.answers.Decode(&c); err != nil {
		return fmt.Errorf("%s gave no result: %w", workload, err)
	}
	f.costs[workload] = cost{f.costs[workload].Ops + c.Ops, f.costs[workload].CPU + c.CPU}
	return nil
}

// each is the CPU time of one operation, in milliseconds.
func (f *fleet) each(workload string) float64 {
	return f.costs[workload].CPU * 1e3 / float64(f.costs[workload].Ops)
}

func compareFleets(ctx context.Context) error {
	return withFleet(ctx, *small, func(few *fleet) error {
		return withFleet(ctx, *large, func(many *fleet) error {
			for _, workload := range workloads {
				for range turns {
					if err := errors.Join(many.run(workload), few.run(workload)); err != nil {
						return err
					}
					if workload == "enroll" || workload == "delete" {
						break // They take the whole fleet.
					}
				}
			}
			return reportFleets(few, many)
		})
	})
}

func reportFleets(few, many *fleet) error {
	_, fewPeak := few.kill()
	_, manyPeak := many.kill()
	missed := []error{checkMemory(manyPeak)}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "CPU ms/op\t%d nodes\t%d nodes\tratio\n", *small, *large)
	for _, workload := range workloads {
		less, more := few.each(workload), many.each(workload)
		fmt.Fprintf(w, "%s\t%.3g\t%.3g\t%.2f\n", workload, less, more, more/less)
		if more > flat*less {
			missed = append(missed, fmt.Errorf("the cost of %s grows with the fleet", workload))
		}
	}
	for _, order := range []string{"", "-by-name"} {
		if first, last := many.each("page-first"+order), many.each("page-last"+order); max(first, last) > flat*min(first, last) {
			missed = append(missed, fmt.Errorf("the cost of a page%s depends on where it starts", order))
		}
	}
	fmt.Fprintf(w, "peak MiB\t%d\t%d\n", fewPeak, manyPeak)
	return errors.Join(append(missed, w.Flush())...)
}

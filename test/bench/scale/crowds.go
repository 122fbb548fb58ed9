package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	crowd = 16
	// slowestGet is the limit of a get's 99th percentile beside a crowd.
	slowestGet = 100 * time.Millisecond
)

// compareCrowds times gets while many clients ask for filtered pages, and then for pages that no index serves.
func (s *server) compareCrowds(ctx context.Context, report io.Writer) error {
	var missed []error
	for _, queries := range [][]string{filters, scans} {
		get, page, err := s.getBeside(ctx, queries)
		if err != nil {
			return err
		}
		fmt.Fprintf(report, "%d clients of %s and the like\t%.0f ms for a page (median), %.1f ms for a get (99th percentile)\n", crowd, queries[0], page.Seconds()*1e3, get.Seconds()*1e3)
		if get >= slowestGet {
			missed = append(missed, fmt.Errorf("a get beside %s takes over %s", queries[0], slowestGet))
		}
	}
	return errors.Join(missed...)
}

func (s *server) getBeside(ctx context.Context, queries []string) (get, page time.Duration, _ error) {
	timed := func(path string, into *[]time.Duration) error {
		began := time.Now()
		err := s.Do(ctx, http.MethodGet, path, nil, nil)
		*into = append(*into, time.Since(began))
		return err
	}
	end := time.Now().Add(5 * time.Second)
	var clients errgroup.Group
	var gets []time.Duration
	var pages [crowd][]time.Duration
	for client := range crowd {
		clients.Go(func() (err error) {
			for turn := client; err == nil && time.Now().Before(end); turn++ {
				err = timed("/v1/nodes?limit=100&"+queries[turn%len(queries)], &pages[client])
			}
			return err
		})
	}
	clients.Go(func() (err error) {
		for turn := 0; err == nil && time.Now().Before(end); turn++ {
			err = timed("/v1/nodes/"+copyUUID(2+turn*7919%(*large-2)), &gets)
			time.Sleep(10 * time.Millisecond)
		}
		return err
	})
	if err := clients.Wait(); err != nil {
		return 0, 0, err
	}
	all := slices.Sorted(slices.Values(slices.Concat(pages[:]...)))
	return p99(gets), all[len(all)/2], nil
}

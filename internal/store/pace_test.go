package store

import (
	"context"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

func TestAQueueOfBackgroundWritesIsACrowd(t *testing.T) {
	s, err := Open(t.Context(), Options{Dir: t.TempDir(), Host: "here"})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	stalled, resume := context.WithCancel(t.Context())
	defer resume()
	var writes errgroup.Group
	for range longQueue + 1 {
		writes.Go(func() error {
			return s.Write(t.Context(), func(*Tx) error {
				<-stalled.Done()
				return nil
			})
		})
	}
	for s.backgroundWrites.Load() <= longQueue {
		time.Sleep(time.Millisecond)
	}
	if left := s.GiveWay(t.Context(), 20*time.Millisecond); left > 0 {
		t.Errorf("work went ahead with %s of patience left", left)
	}
	resume()
	if err := writes.Wait(); err != nil {
		t.Fatal(err)
	}
	if left := s.GiveWay(t.Context(), time.Minute); left <= 0 {
		t.Error("the crowd outlasted the writes")
	}
}

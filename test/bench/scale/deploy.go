package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	image = "an image that no simulated agent writes"
	story = "erase_devices_metadata, erase_devices, write_image, disk boot"
	// heldGoal allows for the 3 s for which even an idle server talks to a BMC, and so locks its node, to start a machine.
	heldGoal = 5 * time.Second
)

// deploy cleans all machines at once, and then deploys them all at once.
func deploy(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "ingot-scale")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ramdisk := filepath.Join(dir, "ramdisk")
	err = errors.Join(os.Mkdir(ramdisk, 0o700),
		os.WriteFile(filepath.Join(ramdisk, "ingot.kernel"), nil, 0o600), os.WriteFile(filepath.Join(ramdisk, "ingot.initramfs"), nil, 0o600))
	if err != nil {
		return err
	}
	r, err := startRack(*machines)
	if err != nil {
		return err
	}
	defer r.server.Close()
	simulated := &agents{}
	simulated.Server, r.netboot = httptest.NewTLSServer(simulated), simulated.boot
	defer simulated.Close()
	images := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, image) }))
	defer images.Close()

	s, err := startServer(ctx, dir, fmt.Sprintf("[conductor]\nmax_concurrent_clean = %d\nmax_concurrent_deploy = %[1]d\n", *machines), "--boot-address", "127.0.0.1")
	if err != nil {
		return err
	}
	defer s.kill()
	instance := model.NewObject(map[string]string{"image_source": images.URL + "/disk.raw", "image_checksum": fmt.Sprintf("%x", sha256.Sum256([]byte(image)))})
	if err := r.enrol(ctx, s, instance); err != nil {
		return err
	}
	r.latency.Store(int64(bmcLatency))
	stop, err := s.startProbe(ctx, *machines)
	if err != nil {
		return err
	}
	cleaning, err := s.moveAll(ctx, lifecycle.Provide, lifecycle.Available)
	if err != nil {
		return err
	}
	deploying, err := s.moveAll(ctx, lifecycle.Deploy, lifecycle.Active)
	if err != nil {
		return err
	}
	latency, err := stop()
	cpu, peak := s.kill()
	for _, m := range r.machines {
		m.mu.Lock()
		did := strings.Join(m.did, ", ")
		m.mu.Unlock()
		if did != story {
			return fmt.Errorf("machine %d did %q, not %q", m.index, did, story)
		}
	}
	fmt.Printf("Cleaned %d machines in %.1f s, and deployed them in %.1f s. API p99 %s; server CPU %.1f s, peak %d MiB.\n",
		*machines, cleaning.Seconds(), deploying.Seconds(), latency, cpu.Seconds(), peak)
	if latency.Reads >= 100*time.Millisecond || latency.Changes >= 250*time.Millisecond {
		err = errors.Join(err, errors.New("the 99th percentile must be under 100 ms for reads, and 250 ms for changes"))
	}
	if latency.Held >= heldGoal {
		err = errors.Join(err, fmt.Errorf("that of changes to a busy node must be under %s", heldGoal))
	}
	return errors.Join(err, checkMemory(peak))
}

func (s *server) moveAll(ctx context.Context, verb lifecycle.Verb, want lifecycle.State) (time.Duration, error) {
	began := time.Now()
	err := each(*machines, func(i int) error { return s.Provision(ctx, nodeName(i), client.ProvisionRequest{Target: verb}) })
	if err == nil {
		err = s.awaitAll(ctx, "group=busy", 0)
	}
	if err != nil {
		return 0, err
	}
	took := time.Since(began)
	nodes, err := s.ListNodes(ctx, nil)
	for _, n := range nodes {
		if n.ProvisionState != want && n.Name != spare {
			return 0, fmt.Errorf("node %s is %q, not %q: %s", n.Name, n.ProvisionState, want, n.LastError)
		}
	}
	return took, err
}

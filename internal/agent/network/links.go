// Package network brings the ramdisk's links up, with the node's network_data
// if the boot medium carried it, and otherwise with DHCP.
package network

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// Manager configures the links, late ones included.
type Manager struct {
	log        *slog.Logger
	bootMAC    string
	resolvConf string
	cancel     context.CancelFunc
	clients    sync.WaitGroup

	// moveBy, if set, is until when the links may be put on another network with no warning.
	moveBy atomic.Pointer[time.Time]

	mu sync.Mutex
	// dns holds each route metric's name servers, so that the boot link's come first.
	dns map[int][]net.IP
	// Bound receives after a link gets an address.
	Bound chan struct{}
}

// Start starts a Manager. Routes through the link with bootMAC are preferred.
func Start(ctx context.Context, bootMAC string, log *slog.Logger) *Manager {
	m := &Manager{log: log, bootMAC: bootMAC, resolvConf: "/etc/resolv.conf", dns: map[int][]net.IP{}, Bound: make(chan struct{}, 1)}
	ctx, m.cancel = context.WithCancel(ctx)
	if text, err := os.ReadFile(proto.NetworkDataFile); err == nil {
		data, err := parseNetworkData(text)
		if err == nil {
			m.clients.Go(func() {
				if loopback, err := netlink.LinkByName("lo"); err != nil || netlink.LinkSetUp(loopback) != nil {
					log.Warn("the loopback link does not come up")
				}
				m.configure(ctx, data)
			})
			return m
		}
		log.Warn("using DHCP, since the network_data is of no use", "error", err)
	}
	m.clients.Go(func() {
		started, known := time.Now(), map[int]bool{}
		for {
			m.adopt(ctx, known)
			// Drivers load in the first seconds; later, a new link is rare.
			if !sleep(ctx, min(50*time.Millisecond+time.Since(started)/20, 2*time.Second)) {
				return
			}
		}
	})
	return m
}

func (m *Manager) adopt(ctx context.Context, known map[int]bool) {
	links, err := netlink.LinkList()
	if err != nil {
		return // the list changed while it was read; the next round gets it
	}
	for _, link := range links {
		a := link.Attrs()
		if known[a.Index] || link.Type() != "device" {
			continue
		}
		known[a.Index] = true
		m.clients.Go(func() {
			for {
				err := netlink.LinkSetUp(link)
				if err == nil {
					break
				}
				m.log.Warn("a link does not come up; its driver may need firmware", "link", a.Name, "error", err)
				if !sleep(ctx, time.Minute) {
					return
				}
			}
			if a.EncapType == "ether" {
				m.clients.Go(func() { m.keepLease6(ctx, link) })
				m.keepLease(ctx, link)
			}
		})
	}
}

// ExpectMove makes the clients ask again every few seconds for a while. A switch
// can change a port's network without dropping its carrier.
func (m *Manager) ExpectMove() { m.moveBy.Store(new(time.Now().Add(15 * time.Minute))) }

// mayHaveMoved reports whether a lease that was got at that time is worth checking.
func (m *Manager) mayHaveMoved(got time.Time) bool {
	until := m.moveBy.Load()
	return until != nil && time.Now().Before(*until) && time.Since(got) > 3*time.Second
}

// Stop ends the DHCP clients, and leaves the links as they are.
func (m *Manager) Stop() {
	m.cancel()
	m.clients.Wait()
}

// AllDown takes every link down.
func AllDown() error {
	links, err := netlink.LinkList()
	errs := []error{err}
	for _, link := range links {
		if err := netlink.LinkSetDown(link); err != nil {
			errs = append(errs, fmt.Errorf("take %s down: %w", link.Attrs().Name, err))
		}
	}
	return errors.Join(errs...)
}

// sleep reports false if the context ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

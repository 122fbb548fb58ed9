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
// The VLANs use DHCP, with or without network_data.
func Start(ctx context.Context, bootMAC string, vlans []VLAN, log *slog.Logger) *Manager {
	m := &Manager{log: log, bootMAC: bootMAC, resolvConf: "/etc/resolv.conf", dns: map[int][]net.IP{}, Bound: make(chan struct{}, 1)}
	ctx, m.cancel = context.WithCancel(ctx)
	if len(vlans) > 0 {
		m.clients.Go(func() { m.keepVLANs(ctx, vlans) })
	}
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
		m.eachNIC(ctx, func(nic netlink.Link) { m.useDHCP(ctx, nic) })
	})
	return m
}

// eachNIC runs use in the background for every link that is not stacked on
// another, until the context ends.
func (m *Manager) eachNIC(ctx context.Context, use func(netlink.Link)) {
	started, known := time.Now(), map[int]bool{}
	for {
		// If the list changed while it was read, the next round gets the rest.
		links, _ := netlink.LinkList()
		for _, link := range links {
			index := link.Attrs().Index
			if known[index] || link.Type() != "device" {
				continue
			}
			known[index] = true
			m.clients.Go(func() { use(link) })
		}
		// Drivers load in the first seconds; later, a new link is rare.
		if !sleep(ctx, min(50*time.Millisecond+time.Since(started)/20, 2*time.Second)) {
			return
		}
	}
}

// bringUp reports false if the context ended first.
func (m *Manager) bringUp(ctx context.Context, link netlink.Link) bool {
	for {
		err := netlink.LinkSetUp(link)
		if err == nil {
			return true
		}
		m.log.Warn("a link does not come up; its driver may need firmware", "link", link.Attrs().Name, "error", err)
		if !sleep(ctx, time.Minute) {
			return false
		}
	}
}

// useDHCP brings a link up and, if it is Ethernet, holds leases on it.
func (m *Manager) useDHCP(ctx context.Context, link netlink.Link) {
	if !m.bringUp(ctx, link) || link.Attrs().EncapType != "ether" {
		return
	}
	m.clients.Go(func() { m.keepLease6(ctx, link) })
	m.keepLease(ctx, link)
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

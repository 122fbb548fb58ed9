package fleet

import (
	"context"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/netboot"
	"github.com/ingot-metal/ingot/internal/store"
)

const declineQuarantine = 10 * time.Minute

// Directory implements netboot.Directory.
type Directory struct{ s *Services }

func (d Directory) find(ctx context.Context, mac string) (*model.Port, *model.Node, error) {
	r := d.s.Store.Read(ctx)
	port, err := store.Ports.GetBy(r, "address", mac)
	if err != nil {
		return nil, nil, err
	}
	n, err := store.Nodes.Get(r, port.NodeUUID)
	return port, n, err
}

// Payload implements netboot.Directory.
func (d Directory) Payload(ctx context.Context, mac string) (*netboot.Payload, error) {
	port, n, err := d.find(ctx, mac)
	if err != nil || !port.PXEEnabled || n.Boot.Payload.Kernel == "" {
		return nil, err
	}
	p := n.Boot.Payload
	return &netboot.Payload{Kernel: source(p.Kernel), Ramdisk: source(p.Ramdisk), Params: p.Params}, nil
}

func source(location string) netboot.Source {
	if filepath.IsAbs(location) {
		return netboot.Source{Path: location}
	}
	return netboot.Source{URL: location}
}

// Lease implements netboot.Directory.
func (d Directory) Lease(ctx context.Context, mac string, pool netboot.Pool, lifetime time.Duration) (address netip.Addr, err error) {
	if _, err := store.Ports.GetBy(d.s.Store.Read(ctx), "address", mac); err != nil {
		return address, err
	}
	err = d.s.writeOnce(ctx, func(tx *store.Tx) error {
		address, err = tx.LeaseAddress(mac, pool.First, pool.Last, lifetime)
		return err
	})
	return address, err
}

// Decline implements netboot.Directory.
func (d Directory) Decline(ctx context.Context, mac string, address netip.Addr) error {
	return d.s.writeOnce(ctx, func(tx *store.Tx) error { return tx.DeclineAddress(mac, address, declineQuarantine) })
}

// Seen implements netboot.Directory. A sign only helps to explain a wait, so
// one that cannot be stored must not fail the boot.
func (d Directory) Seen(ctx context.Context, mac, sign string) {
	_, n, err := d.find(ctx, mac)
	if err != nil || !n.State.Passing() || (n.LastSign.What == sign && time.Since(n.LastSign.At) < time.Second) {
		return
	}
	_ = d.s.writeOnce(ctx, func(tx *store.Tx) error {
		_, err := store.Nodes.Change(tx, n.UUID, func(n *model.Node) error {
			n.LastSign = model.Sign{What: sign, At: model.Now()}
			return nil
		})
		return err
	})
}

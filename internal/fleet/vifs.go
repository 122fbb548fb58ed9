package fleet

import (
	"context"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

const maxVIFs = 256

// AttachVIF notes that a tenant's network port belongs to the node; with the
// network interface noop there is no switch to program. It ignores the node's
// lock, because Nova takes any 409 to mean that the VIF is already attached.
func (f Nodes) AttachVIF(ctx context.Context, ident, vif string) error {
	return f.changeVIFs(ctx, ident, func(vifs []string) []string {
		if slices.Contains(vifs, vif) {
			return vifs
		}
		return append(vifs, vif)
	})
}

// DetachVIF undoes AttachVIF. Both can be repeated.
func (f Nodes) DetachVIF(ctx context.Context, ident, vif string) error {
	return f.changeVIFs(ctx, ident, func(vifs []string) []string {
		return slices.DeleteFunc(vifs, func(id string) bool { return id == vif })
	})
}

func (f Nodes) changeVIFs(ctx context.Context, ident string, change func([]string) []string) error {
	return f.s.write(ctx, func(tx *store.Tx) error {
		_, err := store.Nodes.Change(tx, ident, func(n *model.Node) error {
			if n.VIFs = change(slices.Clone(n.VIFs)); len(n.VIFs) > maxVIFs {
				return model.Invalid.Errorf("A node can have at most %d VIFs.", maxVIFs)
			}
			return nil
		})
		return err
	})
}

// NoteNetworkEvent puts what the network service reports about an address into
// the history of the node that has it. Other addresses are not Ingot's concern.
func (f Nodes) NoteNetworkEvent(ctx context.Context, mac, text string) error {
	return f.s.write(ctx, func(tx *store.Tx) error {
		ports, err := store.Ports.Where(tx.Reader, store.Equal("address", mac))
		if err != nil || len(ports) == 0 {
			return err
		}
		n, err := store.Nodes.Get(tx.Reader, ports[0].NodeUUID)
		if err != nil {
			return err
		}
		return tx.Record(n, model.Event{Type: "network", Text: text})
	})
}

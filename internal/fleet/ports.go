package fleet

import (
	"context"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// Ports creates, changes and deletes ports.
type Ports struct{ s *Services }

// Create adds a port. Its NodeUUID may be a name.
func (f Ports) Create(ctx context.Context, p *model.Port) error {
	return f.s.write(ctx, func(tx *store.Tx) error {
		if err := checkPort(tx, p); err != nil {
			return err
		}
		return store.Ports.Insert(tx, p)
	})
}

// Update lets edit change a port.
func (f Ports) Update(ctx context.Context, ident string, edit func(store.Reader, *model.Port) error) (*model.Port, error) {
	var p *model.Port
	err := f.s.write(ctx, func(tx *store.Tx) (err error) {
		p, err = store.Ports.Change(tx, ident, func(p *model.Port) error {
			old := *p
			n, err := unlockedNode(tx, p.NodeUUID)
			if err != nil {
				return err
			}
			if err := edit(tx.Reader, p); err != nil {
				return err
			}
			rewired := p.Address != old.Address || p.NodeUUID != old.NodeUUID || p.PXEEnabled != old.PXEEnabled
			if rewired && n.State.Passing() && !n.Maintenance {
				return model.Conflict.Errorf("The address, node and pxe_enabled of a port cannot change while node %s is in the state %q, unless it is in maintenance.", n.Label(), n.State)
			}
			return checkPort(tx, p)
		})
		return err
	})
	return p, err
}

// Delete removes a port.
func (f Ports) Delete(ctx context.Context, ident string) error {
	return f.s.write(ctx, func(tx *store.Tx) error {
		p, err := store.Ports.Get(tx.Reader, ident)
		if err != nil {
			return err
		}
		n, err := unlockedNode(tx, p.NodeUUID)
		if err != nil {
			return err
		}
		if (n.State.Passing() || n.State.HasWorkload()) && !n.Maintenance {
			return model.Conflict.Errorf("A port of node %s cannot be deleted in the state %q, unless the node is in maintenance.", n.Label(), n.State)
		}
		return store.Ports.Delete(tx, p)
	})
}

func unlockedNode(tx *store.Tx, ident string) (*model.Node, error) {
	n, err := referenced(store.Nodes.Get(tx.Reader, ident))
	if err != nil {
		return nil, err
	}
	return n, unlocked(n)
}

func checkPort(tx *store.Tx, p *model.Port) (err error) {
	if p.Address, err = model.ParseMAC(p.Address); err != nil {
		return err
	}
	if p.Name != "" {
		if err := model.CheckName(p.Name); err != nil {
			return err
		}
	}
	n, err := unlockedNode(tx, p.NodeUUID)
	if err != nil {
		return err
	}
	p.NodeUUID = n.UUID
	return nil
}

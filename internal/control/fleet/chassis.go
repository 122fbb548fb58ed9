package fleet

import (
	"context"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// Chassis creates, changes and deletes chassis.
type Chassis struct{ catalogue[model.Chassis] }

func newChassis(s *Services) Chassis {
	return Chassis{newCatalogue(s, store.Chassis, func(*model.Chassis) error { return nil })}
}

// Delete removes a chassis that has no nodes.
func (f Chassis) Delete(ctx context.Context, in Tx, ident string) error {
	return f.s.writeIn(ctx, in, func(tx *store.Tx) error {
		chassis, err := store.Chassis.Get(tx.Reader, ident)
		if err != nil {
			return err
		}
		nodes, err := store.Nodes.Count(tx.Reader, store.Equal("chassis_uuid", chassis.UUID))
		if err != nil {
			return err
		} else if nodes > 0 {
			return model.Invalid.Errorf("Chassis %s cannot be deleted, because it contains %d nodes.", chassis.UUID, nodes)
		}
		return store.Chassis.Delete(tx, chassis)
	})
}

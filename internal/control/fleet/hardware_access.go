package fleet

import (
	"context"
	"slices"

	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// need names a capability C: the interface that has it, and what it is for.
type need[C any] struct {
	kind    model.InterfaceKind
	purpose string
}

// look gets a capability for reading, which takes no notice of locks.
func (n need[C]) look(ctx context.Context, s *Services, ident string) (capability C, m *machine.Machine, err error) {
	if m, err = s.Machines.Load(ctx, ident); err != nil {
		return capability, nil, err
	}
	capability, err = machine.Ready[C](m, n.kind, n.purpose)
	return capability, m, err
}

// await gets a capability for writing, once no operation is acting on the node.
func (n need[C]) await(ctx context.Context, s *Services, ident string) (capability C, m *machine.Machine, err error) {
	err = s.retryWhileLocked(ctx, func() error {
		if capability, m, err = n.look(ctx, s, ident); err != nil {
			return err
		}
		return leftAlone(s.Store.Read(ctx), m.Node)
	})
	return capability, m, err
}

// change runs one write on a node's hardware, and then notes it in the history.
func (n need[C]) change(ctx context.Context, s *Services, ident, done string, write func(context.Context, C, *machine.Machine) error) error {
	capability, m, err := n.await(ctx, s, ident)
	if err != nil {
		return err
	}
	// A client that hangs up must not leave a change half made.
	if err := write(s.Engine.Leased(ctx), capability, m); err != nil {
		return err
	}
	return s.noteHardware(context.WithoutCancel(ctx), m.Node.UUID, done, func(*model.Node) {})
}

// leftAlone returns an error while an operation is using the node's BMC. One
// that is parked for the BMC has no reservation, but is about to go on.
func leftAlone(r store.Reader, n *model.Node) error {
	if err := unlocked(n); err != nil {
		return err
	}
	ops, err := store.Operations.Where(r, store.Equal("node_uuid", n.UUID))
	if err != nil {
		return err
	}
	if slices.ContainsFunc(ops, func(op *model.Operation) bool { return op.Pause == "" || op.Pause == model.PauseDevice }) {
		return model.Locked.Errorf("Node %s is locked by an operation that is using its BMC; please retry.", n.Label())
	}
	return nil
}

// noteHardware records a change that the hardware has taken. It is a fact by
// now, so no lock holds it back.
func (s *Services) noteHardware(ctx context.Context, nodeUUID, done string, edit func(*model.Node)) error {
	return s.writeOnce(ctx, func(tx *store.Tx) error {
		_, err := store.Nodes.Change(tx, nodeUUID, func(n *model.Node) error {
			edit(n)
			n.Stale.Imported = false
			return tx.Record(n, model.Event{Type: "request", Text: model.Shorten(done, model.MaxMessage)})
		})
		return err
	})
}

// Package fleet holds the use cases of the API and their rules, a file for
// each resource.
package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/ingot-metal/ingot/internal/control/engine"
	"github.com/ingot-metal/ingot/internal/control/flow"
	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/control/neutron"
	"github.com/ingot-metal/ingot/internal/control/serial"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/store"
)

// Services are what every use case is built from.
type Services struct {
	Config   *config.Config
	Store    *store.Store
	Engine   *engine.Engine
	Flows    *flow.Flows
	Machines *machine.Binder
	Consoles *serial.Service
}

// Fleet gathers the use cases.
type Fleet struct {
	Nodes     Nodes
	Ports     Ports
	Provision Provision
	Hardware  Hardware
	Agents    Agents
	Runbooks  Runbooks
	Templates Templates
	Directory Directory
	Census    *Census
	Batches   Batches

	Chassis          Chassis
	PortGroups       PortGroups
	Allocations      Allocations
	VolumeConnectors VolumeConnectors
	VolumeTargets    VolumeTargets
}

// New returns the use cases.
func New(s *Services) *Fleet {
	return &Fleet{
		Nodes: Nodes{s}, Ports: newPorts(s), Provision: Provision{s}, Hardware: Hardware{s}, Agents: Agents{s},
		Census: &Census{s: s}, Directory: Directory{s}, Chassis: newChassis(s), PortGroups: newPortGroups(s), Allocations: newAllocations(s),
		VolumeConnectors: newVolumeConnectors(s), VolumeTargets: newVolumeTargets(s), Batches: newBatches(s),
		Runbooks: Runbooks{s, store.Runbooks, checkRunbook}, Templates: Templates{s, store.DeployTemplates, checkTemplate},
	}
}

type actorKey struct{}

// WithActor says who asks for all that is done with the returned context.
func WithActor(ctx context.Context, actor model.Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

func actorOf(ctx context.Context) model.Actor {
	actor, _ := ctx.Value(actorKey{}).(model.Actor)
	return actor
}

// write runs a transaction in the actor's name, again if a node is locked.
func (s *Services) write(ctx context.Context, fn func(*store.Tx) error) error {
	if batchOf(ctx) != nil {
		return s.writeOnce(ctx, fn) // No transaction waits; the whole batch is tried again.
	}
	return s.patiently(ctx, func() error { return s.writeOnce(ctx, fn) })
}

func (s *Services) writeOnce(ctx context.Context, fn func(*store.Tx) error) error {
	if tx := batchOf(ctx); tx != nil {
		return tx.Savepoint(fn)
	}
	return s.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Actor = actorOf(ctx)
		return fn(tx)
	})
}

// patiently gives a lock a little time to pass, since most last milliseconds.
func (s *Services) patiently(ctx context.Context, try func() error) error {
	giveUp := time.Now().Add(s.Config.Ingot.LockWait)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := try()
		if !errors.Is(err, model.Locked) || time.Now().After(giveUp) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}

// unlocked returns an error while a server is acting on the node.
func unlocked(n *model.Node) error {
	if n.Reservation == "" {
		return neutron.Free(n)
	}
	return model.Locked.Errorf("Node %s is locked by host %s, please retry after the current operation is completed.", n.Label(), n.Reservation)
}

// referenced turns "not found" into "invalid" for a record that a body names.
func referenced[T any](rec *T, err error) (*T, error) {
	if errors.Is(err, model.NotFound) {
		return nil, model.Invalid.Errorf("%s", err.Error())
	}
	return rec, err
}

package inspection

import (
	"reflect"
	"slices"

	"github.com/ingot-metal/ingot/internal/control/inspection/rules"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// Result is what an inspection is to change. A transaction that is tried again
// can use it again.
type Result struct {
	guards Guards
	before model.Node
	after  rules.Subject
	// storedPorts are from before the hooks, and hookedPorts from before the
	// rules, in the order of after.Ports.
	storedPorts, hookedPorts []*model.Port
	data                     model.Inventory
}

// ChangeNode makes the changes to n, which the caller then stores.
func (r *Result) ChangeNode(tx *store.Tx, n *model.Node) error {
	old := *n
	carry(n, &r.before, r.after.Node)
	return r.refusal(r.guards.Node(tx, &old, n))
}

// Save stores the ports and the data of a node that exists.
func (r *Result) Save(tx *store.Tx) error {
	for _, old := range r.storedPorts {
		if withUUID(r.after.Ports, old.UUID) == nil {
			if err := store.Ports.Delete(tx, old); err != nil {
				return err
			}
		}
	}
	for i, p := range r.after.Ports {
		if err := r.savePort(tx, r.hookedPorts[i], *p); err != nil {
			return r.refusal(err)
		}
	}
	return store.Inventories.Put(tx, r.before.UUID, r.data)
}

func (r *Result) savePort(tx *store.Tx, hooked *model.Port, p model.Port) error {
	if !reflect.DeepEqual(hooked, &p) {
		if err := r.guards.Port(tx, r.after.Node, hooked, &p); err != nil {
			return err
		}
	}
	old := withUUID(r.storedPorts, p.UUID)
	if old == nil {
		return store.Ports.Insert(tx, &p)
	}
	_, err := store.Ports.Change(tx, p.UUID, func(current *model.Port) error {
		carry(current, old, &p)
		return nil
	})
	return err
}

// refusal keeps a check from quoting what a sensitive rule wrote.
func (r *Result) refusal(err error) error {
	if kind := model.KindOf(err); kind != "" && r.after.Confidential {
		return kind.Errorf("what the inspection rules wrote was refused; the cause is withheld, since it may hold a secret")
	}
	return err
}

func withUUID(ports []*model.Port, uuid string) *model.Port {
	if i := slices.IndexFunc(ports, func(p *model.Port) bool { return p.UUID == uuid }); i >= 0 {
		return ports[i]
	}
	return nil
}

// carry copies only the fields that differ between before and after, since
// heartbeats and maintenance change a node even while it is locked.
func carry[T any](into, before, after *T) {
	target, was, is := reflect.ValueOf(into).Elem(), reflect.ValueOf(before).Elem(), reflect.ValueOf(after).Elem()
	for i := range target.NumField() {
		if !reflect.DeepEqual(was.Field(i).Interface(), is.Field(i).Interface()) {
			target.Field(i).Set(is.Field(i))
		}
	}
}

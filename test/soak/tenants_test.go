//go:build soak

package soak

import (
	"fmt"

	"github.com/google/uuid"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

type allocation struct {
	State string
	Node  string `json:"node_uuid"`
}

// fillPool makes fewer nodes than there are tenants.
func (s *soak) fillPool() {
	for i := range poolNodes {
		name := fmt.Sprint("pool-", i)
		must(s.T, s.pick().do("POST", "/v1/nodes", `{"driver":"fake-hardware","resource_class":"pool","name":"`+name+`"}`, nil))
		must(s.T, s.pick().api.SetPower(s.Context(), name, model.TargetOff))
		s.drive(name, "manage", lifecycle.Manageable)
		s.drive(name, "provide", lifecycle.Available)
	}
}

// drive asks until a node is in a state. Fake hardware can repeat every step,
// so an acknowledged request must get there whatever happens.
func (s *soak) drive(node, verb string, state lifecycle.State) {
	for n := s.settle(node); n.ProvisionState != state && !s.Failed(); {
		err := s.pick().do("PUT", "/v1/nodes/"+node+"/states/provision", `{"target":"`+verb+`"}`, nil)
		s.note(err)
		if n = s.settle(node); err == nil && n.ProvisionState != state {
			s.Errorf("an acknowledged %s left %s in %q: %s", verb, node, n.ProvisionState, n.LastError)
		}
	}
}

// find returns nil for an allocation that does not exist.
func (s *soak) find(id string) (found *allocation) {
	if !waitFor(func() bool {
		err := s.pick().do("GET", "/v1/allocations/"+id, "", &found)
		return err == nil || status(err) == 404
	}) {
		s.Errorf("the allocation %s cannot be read", id)
	}
	return found
}

// rent allocates a node, deploys it, and gives it back.
func (s *soak) rent() {
	id := uuid.NewString()
	err := s.pick().do("POST", "/v1/allocations", `{"resource_class":"pool","uuid":"`+id+`"}`, nil)
	s.note(err)
	a := s.find(id)
	switch {
	case a == nil && err == nil:
		s.Errorf("the acknowledged allocation %s was lost", id)
	case a == nil:
	case a.State == "active":
		s.count("allocations granted")
		s.occupy(id, a.Node)
	default:
		s.count("allocations refused")
		for s.find(id) != nil && !s.Failed() {
			s.note(s.pick().do("DELETE", "/v1/allocations/"+id, "", nil))
		}
	}
}

func (s *soak) occupy(id, node string) {
	if other, taken := s.holders.LoadOrStore(node, id); taken {
		s.Errorf("%s was allocated to both %s and %s", node, other, id)
		return
	}
	s.drive(node, "active", lifecycle.Active)
	if instance := s.settle(node).InstanceUUID; instance != id {
		s.Errorf("%s was allocated to %s, but has the instance %s", node, id, instance)
	}
	// From here on the node may be another tenant's at any moment.
	s.holders.Delete(node)
	for s.find(id) != nil && !s.Failed() {
		err := s.pick().do("PUT", "/v1/nodes/"+node+"/states/provision", `{"target":"deleted"}`, nil)
		s.note(err)
		if !waitFor(func() bool {
			n, unread := s.pick().api.GetNode(s.Context(), node)
			return unread == nil && (n.InstanceUUID != id || err != nil && atRest(n))
		}) {
			s.Errorf("%s does not give up the instance %s", node, id)
		}
	}
	s.count("tenancies ended")
}

// auditPool comes after every tenant has left.
func (s *soak) auditPool() {
	var left struct{ Allocations []allocation }
	if must(s.T, s.pick().do("GET", "/v1/allocations", "", &left)); len(left.Allocations) > 0 {
		s.Errorf("allocations are left: %+v", left)
	}
	for i := range poolNodes {
		if n := s.settle(fmt.Sprint("pool-", i)); n.ProvisionState != lifecycle.Available || n.InstanceUUID != "" {
			s.Errorf("%s is in %q with the instance %q", n.Name, n.ProvisionState, n.InstanceUUID)
		}
	}
}

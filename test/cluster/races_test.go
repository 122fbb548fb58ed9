package cluster

import (
	"fmt"

	"github.com/google/uuid"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// These rules are a check and then a write, which SQLite's one writer makes safe by itself.

func (s *site) pair(conf string) func(i int) member {
	members := []member{s.start("a", conf), s.start("b", conf)}
	s.acquaint(members...)
	return func(i int) member { return members[i%2] }
}

func allocations(s *site) {
	on := s.pair("")
	for i := range 4 {
		node := s.enrol(on(i), `,"resource_class":"c"`)
		s.must(on(i).Client.SetPower(s.Context(), node, "power on"))
		s.provision(on(i), node, lifecycle.Manage, lifecycle.Manageable)
		s.provision(on(i), node, lifecycle.Provide, lifecycle.Available)
	}
	_, failures := race(12, func(i int) error { return on(i).do("POST", "/v1/allocations", `{"resource_class":"c"}`) })
	s.equal(failures, "[]")
	r := on(0).Services.Store.Read(s.Context())
	states, err := store.Allocations.CountBy(r, "state")
	s.equal([]any{states, err}, "[map[active:4 error:8] <nil>]")
	granted, err := store.Allocations.Where(r, store.Set("node_uuid", true))
	s.must(err)
	for _, a := range granted {
		s.equal(s.get(on(1), "/v1/nodes/"+a.NodeUUID).Text("instance_uuid"), a.UUID)
	}
}

func instances(s *site) {
	on := s.pair("")
	var nodes []string
	for i := range 6 {
		nodes = append(nodes, s.enrol(on(i), ""))
	}
	shared := uuid.NewString()
	for _, claim := range []func(i int) (node, instance string){
		func(int) (string, string) { return nodes[0], uuid.NewString() },
		func(i int) (string, string) { return nodes[1+i], shared },
	} {
		won, failures := race(5, func(i int) error {
			node, instance := claim(i)
			_, err := on(i).Client.PatchNode(s.Context(), node, client.Set(instance, "instance_uuid"))
			return err
		})
		s.equal(won, 1)
		for _, err := range failures {
			s.refused(err, 409, "instance")
		}
	}
}

func limits(s *site) {
	on := s.pair("[conductor]\nmax_concurrent_clean = 2\n")
	var nodes []string
	for i := range 10 {
		nodes = append(nodes, s.enrol(on(i), ""))
		s.provision(on(i), nodes[i], lifecycle.Manage, lifecycle.Manageable)
	}
	won, failures := race(len(nodes), func(i int) error {
		return on(i).do("PUT", "/v1/nodes/"+nodes[i]+"/states/provision", `{"target":"clean","clean_steps":[{"interface":"deploy","step":"hold"}]}`)
	})
	for _, err := range failures {
		s.refused(err, 503, "max_concurrent_clean")
	}
	s.equal(won, 2)
}

func parents(s *site) {
	on := s.pair("")
	ring := []string{s.enrol(on(0), ""), s.enrol(on(0), ""), s.enrol(on(0), "")}
	won, failures := race(len(ring), func(i int) error {
		return on(i).do("PATCH", "/v1/nodes/"+ring[i], fmt.Sprintf(`[{"op":"add","path":"/parent_node","value":%q}]`, ring[(i+1)%len(ring)]))
	})
	s.equal(won, 2)
	s.refused(failures[0], 400, "its own ancestor")

	parent := s.enrol(on(0), "")
	won, failures = race(2, func(i int) error {
		if i == 0 {
			return on(i).do("DELETE", "/v1/nodes/"+parent, "")
		}
		return on(i).do("POST", "/v1/nodes", `{"driver":"watched","parent_node":"`+parent+`"}`)
	})
	s.equal([]any{won, status(failures[0]) / 100}, "[1 4]")
}

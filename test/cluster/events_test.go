package cluster

import (
	"context"
	"time"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// events waits at one server, with no polling, for work that is asked of the other.
func events(s *site) {
	server := s.pair("")
	s.equal(s.get(server(1), "/ingot/v1/summary").Text("total"), "0")
	node := s.enrol(server(0), "")
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	asked := false
	for e, err := range server(1).Client.Events(ctx, client.EventFilter{Node: node}) {
		s.must(err)
		if e.Kind == client.Ping {
			continue
		}
		n, err := server(1).Client.GetNode(ctx, node)
		if s.must(err); n.ProvisionState == lifecycle.Manageable {
			break
		} else if !asked {
			asked = true
			s.must(server(0).Client.Provision(ctx, node, client.ProvisionRequest{Target: lifecycle.Manage}))
		}
	}
	s.eventually("the other server's count", func() bool {
		return s.get(server(1), "/ingot/v1/summary").Object("states").Text("manageable") == "1"
	})
}

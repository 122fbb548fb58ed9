package compat

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/server/servertest"
	"github.com/ingot-metal/ingot/internal/store"
)

const small = `,"resource_class":"small"`

// together makes count requests at once.
func together(count int, request func(i int) reply) []reply {
	replies := make([]reply, count)
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { replies[i] = request(i) })
	}
	group.Wait()
	return replies
}

// allocate returns an allocation as it is stored right after its creation.
func (e endpoint) allocate(members string) reply {
	e.t.Helper()
	created := e.must(201, "POST /v1/allocations", `{"resource_class":"small"`+members+`}`)
	return e.must(200, "GET /v1/allocations/"+created.text("uuid"), "")
}

// reserve marks a node as a server at work does.
func reserve(t *testing.T, s *servertest.Server, node, host string) {
	t.Helper()
	if err := s.Services.Store.Write(t.Context(), func(tx *store.Tx) error {
		_, err := store.Nodes.Change(tx, node, func(n *model.Node) error {
			n.Reservation = host
			return nil
		})
		return err
	}); err != nil {
		t.Fatal(err)
	}
}

func TestNoNodeIsAllocatedTwice(t *testing.T) {
	e, _ := startIngot(t, "")
	const pool = 8
	for i := range pool {
		e.available(fmt.Sprint("n", i), small)
	}
	given := map[string]int{}
	for _, created := range together(3*pool, func(int) reply { return e.send(latest, "POST /v1/allocations", `{"resource_class":"small"}`) }) {
		// The outcome is durable before the reply, so there is nothing to wait for.
		a := e.must(200, "GET /v1/allocations/"+created.text("uuid"), "")
		if created.text("state") != "allocating" || a.text("state") == "allocating" {
			t.Errorf("created as %s and stored as %s", created.body, a.body)
		}
		given[a.text("node_uuid")]++
	}
	if len(given) != pool+1 || given[""] != 2*pool {
		t.Errorf("the nodes were given so: %v", given)
	}
}

func TestAllocationSaysWhyNoNodeFits(t *testing.T) {
	e, s := startIngot(t, "[ingot]\nlock_wait = 0\n")
	refused := func(members, why string) {
		t.Helper()
		if a := e.allocate(members); a.text("state") != "error" || !strings.Contains(a.text("last_error"), why) {
			t.Fatalf("want an error with %q: %s", why, a.body)
		}
	}
	refused("", "no node has the resource class")
	id := e.node("n", small+`,"retired":true,"lessee":"us"`)
	refused("", "retired")
	e.must(200, "PATCH /v1/nodes/n", unset("/retired"))
	refused("", "no matching node is available")
	e.provision(id, "manage", "manageable")
	e.provision(id, "provide", "available")
	refused("", "power state")
	e.power(id, "power on")
	e.must(202, "PUT /v1/nodes/n/maintenance", "")
	refused("", "maintenance")
	e.must(202, "DELETE /v1/nodes/n/maintenance", "")
	e.must(204, "PUT /v1/nodes/n/traits/CUSTOM_A_B", "")
	refused(`,"traits":["CUSTOM_A"]`, "traits")
	refused(`,"owner":"them"`, "owned or leased")
	e.node("other", "")
	refused(`,"candidate_nodes":["other"]`, "candidate")
	reserve(t, s, id, "elsewhere")
	refused("", "locked")
	reserve(t, s, id, "")
	if a := e.allocate(`,"owner":"us","traits":["CUSTOM_A_B"],"candidate_nodes":["n"]`); a.text("node_uuid") != id {
		t.Fatalf("the node was not given: %s", a.body)
	}
	refused("", "taken")
	e.must(409, "PATCH /v1/nodes/n", set("/owner", `"them"`))
}

func TestAllocationPrefersTheNodeOfItsName(t *testing.T) {
	e, _ := startIngot(t, "")
	e.available("first", small)
	if id := e.available("second", small); e.allocate(`,"name":"second"`).text("node_uuid") != id {
		t.Error("another node was given")
	}
}

func TestAllocationEndsWithItsInstance(t *testing.T) {
	for name, end := range map[string]func(e endpoint){
		"delete it":            func(e endpoint) { e.must(204, "DELETE /v1/nodes/n/allocation", "") },
		"remove instance_uuid": func(e endpoint) { e.must(200, "PATCH /v1/nodes/n", unset("/instance_uuid")) },
		"undeploy": func(e endpoint) {
			e.provision("n", "active", "active")
			e.must(409, "DELETE /v1/allocations/a", "")
			e.must(409, "PATCH /v1/nodes/n", unset("/instance_uuid"))
			e.provision("n", "deleted", "available")
		},
		"delete the node": func(e endpoint) {
			e.must(409, "DELETE /v1/nodes/n", "")
			e.must(202, "PUT /v1/nodes/n/maintenance", "")
			e.must(204, "DELETE /v1/nodes/n", "")
			e.available("n", small)
		},
	} {
		t.Run(name, func(t *testing.T) {
			e, _ := startIngot(t, "")
			e.available("n", small)
			id := e.allocate(`,"name":"a"`).text("uuid")
			if n := e.must(200, "GET /v1/nodes/n", ""); n.text("instance_uuid") != id || n.text("allocation_uuid") != id {
				t.Fatalf("the node is not marked: %s", n.body)
			}
			end(e)
			e.must(404, "GET /v1/allocations/a", "")
			if n := e.must(200, "GET /v1/nodes/n", ""); n.get("allocation_uuid") != nil || e.allocate("").text("state") != "active" {
				t.Errorf("the node is not free: %s", n.body)
			}
		})
	}
}

func TestBackfillTakesTheInstanceUUID(t *testing.T) {
	e, _ := startIngot(t, "")
	e.available("n", small+`,"instance_uuid":"`+hostUID+`"`)
	e.must(400, "POST /v1/allocations", `{"node":"n"}`)
	e.provision("n", "active", "active")
	e.at(57, 400, "POST /v1/allocations", `{"node":"n"}`)
	e.must(400, "POST /v1/allocations", `{"node":"n","resource_class":"big"}`)
	e.must(400, "POST /v1/allocations", `{"node":"n","traits":["CUSTOM_A"]}`)
	if a := e.must(201, "POST /v1/allocations", `{"node":"n"}`); a.text("uuid") != hostUID || a.text("state") != "active" || a.text("resource_class") != "small" {
		t.Errorf("the allocation is %s", a.body)
	}
	e.must(409, "POST /v1/allocations", `{"node":"n"}`)
	if all := e.must(200, "GET /v1/allocations", ""); len(all.list("allocations")) != 1 {
		t.Errorf("a refused backfill was kept: %s", all.body)
	}
}

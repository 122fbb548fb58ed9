package search

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// maxInRack bounds the nodes that are listed of one rack.
const maxInRack = 200

// Rack is the nodes that have one extra.rack.
type Rack struct {
	Name string `json:"name"`
	// Total may be more than the nodes that are listed, which are in the order from the top down.
	Total int     `json:"total"`
	Nodes []Place `json:"nodes"`
}

// Place is a node in its rack.
type Place struct {
	UUID      string          `json:"uuid"`
	Name      string          `json:"name"`
	Position  string          `json:"position"`
	State     lifecycle.State `json:"provision_state"`
	Attention bool            `json:"attention"`
}

// Racks returns a page of a scope's racks by name, and how many there are.
func (ix *Index) Racks(ctx context.Context, scope Scope, offset, limit int) (page []Rack, total int, err error) {
	page = []Rack{}
	err = ix.consult(ctx, func(cards []*card) {
		byRack := map[string][]*card{}
		for _, c := range cards {
			if c.rack() != "" && c.within(scope) {
				byRack[c.rack()] = append(byRack[c.rack()], c)
			}
		}
		keys := map[string]string{}
		for name := range byRack {
			keys[name] = sortKey(name)
		}
		names := slices.SortedFunc(maps.Keys(byRack), func(a, b string) int { return cmp.Or(cmp.Compare(keys[a], keys[b]), cmp.Compare(a, b)) })
		total, names = len(names), names[min(offset, len(names)):]
		for _, name := range names[:min(limit, len(names))] {
			inside := byRack[name]
			rack := Rack{Name: name, Total: len(inside)}
			inside = inside[:min(len(inside), maxInRack)]
			slices.SortStableFunc(inside, func(a, b *card) int { return cmp.Compare(sortKey(b.position), sortKey(a.position)) })
			for _, c := range inside {
				rack.Nodes = append(rack.Nodes, Place{c.uuid, c.name, c.position, c.state(), c.in[0]})
			}
			page = append(page, rack)
		}
	})
	return page, total, err
}

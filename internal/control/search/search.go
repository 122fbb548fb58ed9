package search

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// Group is a set of nodes that an operator looks at together. Groups overlap.
type Group string

// The groups, in the order of their bits in a card.
const (
	// NeedsAttention are the nodes that stay as they are until somebody acts:
	// failed, held, faulty or of critical health.
	NeedsAttention Group = "attention"
	Busy           Group = "busy"
	InMaintenance  Group = "maintenance"
	Retired        Group = "retired"
	PoweredOn      Group = "on"
	PoweredOff     Group = "off"
)

const groupCount = 6

// Groups lists every group.
func Groups() []Group {
	return []Group{NeedsAttention, Busy, InMaintenance, Retired, PoweredOn, PoweredOff}
}

// searchedText bounds how much of a description is searched.
const searchedText = 256

// card is what the index knows of a node.
type card struct {
	uuid string
	// key sorts the cards, and text is all that is searched, in lower case.
	key, text     string
	owner, lessee string
	state         lifecycle.State
	changed       int64
	in            [groupCount]bool
	gone          bool
}

var cardColumns = strings.Fields(`created_at updated_at name description resource_class owner lessee shard conductor_group instance_uuid instance_name
	traits driver provision_state provision_updated_at power_state last_error maintenance fault retired health`)

func newCard(n *model.Node) *card {
	words := append([]string{
		n.Name, n.UUID, string(n.State), n.Driver, n.ResourceClass, n.Owner, n.Lessee, n.Shard, n.ConductorGroup,
		n.InstanceUUID, n.InstanceName, n.Description[:min(len(n.Description), searchedText)],
	}, n.Traits...)
	// A node that could not be verified goes back to enroll.
	failed := n.State.Failed() || (n.State == lifecycle.Enroll && n.LastError != "")
	changed := cmp.Or(n.StateChangedAt, n.CreatedAt)
	if n.Fault != "" {
		// A BMC can fail long after the last change of state.
		changed = cmp.Or(n.UpdatedAt, changed)
	}
	return &card{
		uuid: n.UUID, key: sortKey(n), text: strings.ToLower(strings.Join(words, " ")), owner: n.Owner, lessee: n.Lessee,
		state: n.State, changed: changed.UnixMicro(),
		in: [groupCount]bool{
			failed || n.State.Held() || n.Fault != "" || n.Health == "Critical", n.State.Passing() && !n.State.Held(),
			n.Maintenance, n.Retired, n.PowerState == model.PowerOn, n.PowerState == model.PowerOff,
		},
	}
}

// sortKey puts node-9 before node-10, by writing its length before each number,
// and unnamed nodes last.
func sortKey(n *model.Node) string {
	if n.Name == "" {
		return "\xff"
	}
	var key []byte
	for rest := strings.ToLower(n.Name); rest != ""; {
		digits := len(rest) - len(strings.TrimLeft(rest, "0123456789"))
		if digits == 0 {
			key, rest = append(key, rest[0]), rest[1:]
			continue
		}
		number := strings.TrimLeft(rest[:digits], "0")
		key, rest = append(append(key, '0', byte(len(number))), number...), rest[digits:]
	}
	return string(key)
}

func compareCards(a, b *card) int {
	if order := strings.Compare(a.key, b.key); order != 0 {
		return order
	}
	return strings.Compare(a.uuid, b.uuid)
}

// Scope is the nodes that a caller may know of: all, or those that a project
// owns or leases.
type Scope struct {
	All     bool
	Project string
}

// Includes reports whether a node with this owner and lessee is in the scope.
func (s Scope) Includes(owner, lessee string) bool {
	return s.All || (s.Project != "" && (owner == s.Project || lessee == s.Project))
}

// Summary counts nodes.
type Summary struct {
	Total  int
	States map[lifecycle.State]int
	Groups map[Group]int
}

// Summary counts the nodes of a scope, child nodes too.
func (ix *Index) Summary(ctx context.Context, scope Scope) (Summary, error) {
	sum := Summary{States: map[lifecycle.State]int{}, Groups: map[Group]int{}}
	var groups [groupCount]int
	err := ix.consult(ctx, func(cards []*card) {
		for _, c := range cards {
			if !scope.Includes(c.owner, c.lessee) {
				continue
			}
			sum.Total++
			sum.States[c.state]++
			for i, in := range c.in {
				if in {
					groups[i]++
				}
			}
		}
	})
	for i, group := range Groups() {
		sum.Groups[group] = groups[i]
	}
	return sum, err
}

// Query selects a page of nodes. Its zero fields select all.
type Query struct {
	Scope Scope
	// Words must all be in the node's text, in any letter case, or be the MAC
	// address of one of its ports.
	Words  []string
	States []lifecycle.State
	Group  Group
	// Recent puts the latest change of state, or fault, first, instead of sorting by name.
	Recent        bool
	Offset, Limit int
	// Columns are read of each node on the page.
	Columns []string
}

// term is a word, and the node that has it as a MAC address.
type term struct{ word, node string }

// Search returns a page of the nodes that match, and how many match in all.
func (ix *Index) Search(ctx context.Context, s Query) (nodes []*model.Node, total int, err error) {
	reader := ix.Store.Read(ctx)
	terms, err := readTerms(reader, s.Words)
	if err != nil {
		return nil, 0, err
	}
	group := slices.Index(Groups(), s.Group)
	var page []string
	err = ix.consult(ctx, func(cards []*card) {
		var found []*card
		for _, c := range cards {
			if s.Scope.Includes(c.owner, c.lessee) && (group < 0 || c.in[group]) && (s.States == nil || slices.Contains(s.States, c.state)) && c.matches(terms) {
				found = append(found, c)
			}
		}
		if s.Recent {
			slices.SortFunc(found, func(a, b *card) int { return cmp.Compare(b.changed, a.changed) })
		}
		total, found = len(found), found[min(s.Offset, len(found)):]
		for _, c := range found[:min(s.Limit, len(found))] {
			page = append(page, c.uuid)
		}
	})
	if err != nil {
		return nil, 0, err
	}
	nodes, err = store.Nodes.List(reader, store.Query{Where: []store.Cond{store.In("uuid", page...)}, Columns: append([]string{"owner", "lessee"}, s.Columns...)})
	// The stored node, not its card, decides who may see it.
	nodes = slices.DeleteFunc(nodes, func(n *model.Node) bool { return !s.Scope.Includes(n.Owner, n.Lessee) })
	place := make(map[string]int, len(page))
	for i, id := range page {
		place[id] = i
	}
	slices.SortFunc(nodes, func(a, b *model.Node) int { return place[a.UUID] - place[b.UUID] })
	return nodes, total, err
}

func readTerms(reader store.Reader, words []string) ([]term, error) {
	terms := make([]term, len(words))
	for i, word := range words {
		terms[i].word = strings.ToLower(word)
		if mac, err := model.ParseMAC(word); err == nil {
			if port, err := store.Ports.GetBy(reader, "address", mac); err == nil {
				terms[i].node = port.NodeUUID
			} else if !errors.Is(err, model.NotFound) {
				return nil, err
			}
		}
	}
	return terms, nil
}

func (c *card) matches(terms []term) bool {
	for _, t := range terms {
		if t.node != c.uuid && !strings.Contains(c.text, t.word) {
			return false
		}
	}
	return true
}

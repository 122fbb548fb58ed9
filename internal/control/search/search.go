package search

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/google/uuid"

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

// card is what the index knows of a node. There may be a million, so it is kept small.
type card struct {
	uuid string
	// key sorts the cards, and text is all that is searched, in lower case.
	key, text      string
	name, position string
	instance       uuid.UUID
	common         unique.Handle[common]
	changed        int64
	in             [groupCount]bool
}

// common is what many cards have alike, and so is kept once.
type common struct {
	owner, lessee, rack string
	state               lifecycle.State
}

func (c *card) rack() string           { return c.common.Value().rack }
func (c *card) state() lifecycle.State { return c.common.Value().state }

func (c *card) within(scope Scope) bool {
	return scope.Includes(c.common.Value().owner, c.common.Value().lessee)
}

var cardColumns = strings.Fields(`created_at fault_at extra alerts name description resource_class owner lessee shard conductor_group instance_uuid instance_name
	traits driver provision_state provision_updated_at power_state last_error maintenance fault retired health`)

func newCard(n *model.Node) *card {
	// A node that could not be verified goes back to enroll.
	failed := n.State.Failed() || (n.State == lifecycle.Enroll && n.LastError != "")
	instance, _ := uuid.Parse(n.InstanceUUID) // It is uuid.Nil if the node has none.
	return &card{
		uuid: n.UUID, key: sortKey(n.Name), text: strings.ToLower(strings.Join(valuesOf(n), between)),
		name: n.Name, instance: instance, position: model.Shorten(n.Extra.Text("position"), 40),
		common: unique.Make(common{n.Owner, n.Lessee, model.Shorten(n.Rack(), 200), n.State}), changed: changedAt(n).UnixMicro(),
		in: [groupCount]bool{
			failed || n.State.Held() || n.Fault != "" || n.Health == "Critical" || n.CriticalAlert() != "", n.State.Passing() && !n.State.Held(),
			n.Maintenance, n.Retired, n.PowerState == model.PowerOn, n.PowerState == model.PowerOff,
		},
	}
}

// changedAt allows for a BMC that fails long after the last change of state.
func changedAt(n *model.Node) time.Time {
	changed := cmp.Or(n.StateChangedAt, n.CreatedAt)
	if n.Fault != "" && n.FaultAt.After(changed) {
		return n.FaultAt
	}
	return changed
}

// sortKey puts node-9 before node-10, by writing its length before each number,
// and unnamed nodes last.
func sortKey(name string) string {
	if name == "" {
		return "\xff"
	}
	var key []byte
	for rest := strings.ToLower(name); rest != ""; {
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
			if !c.within(scope) {
				continue
			}
			sum.Total++
			sum.States[c.state()]++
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
	Words []string
	// Among, unless it is nil, has the UUIDs of the only nodes that can match.
	Among  map[string]bool
	States []lifecycle.State
	Group  Group
	// Recent puts the latest change of state, or fault, first, instead of sorting by name.
	Recent        bool
	Offset, Limit int
	// Columns are read of each node on the page.
	Columns []string
}

// Hit is a node that was found.
type Hit struct {
	*model.Node
	ChangedAt time.Time
	Matches   []Match
}

// Found is a page of a search.
type Found struct {
	Hits  []Hit
	Total int
	// Groups and States count what would be found with each in place of the query's own. The group "" is any.
	Groups map[Group]int
	States map[lifecycle.State]int
}

// Search returns a page of the nodes that match.
func (ix *Index) Search(ctx context.Context, s Query) (found Found, err error) {
	reader := ix.Store.Read(ctx)
	terms, err := readTerms(reader, s.Words)
	if err != nil {
		return found, err
	}
	var page []string
	err = ix.consult(ctx, func(cards []*card) {
		matching := found.sift(cards, s, terms)
		if s.Recent {
			slices.SortFunc(matching, func(a, b *card) int { return cmp.Compare(b.changed, a.changed) })
		}
		found.Total, matching = len(matching), matching[min(s.Offset, len(matching)):]
		for _, c := range matching[:min(s.Limit, len(matching))] {
			page = append(page, c.uuid)
		}
	})
	if err != nil {
		return found, err
	}
	nodes, err := store.Nodes.List(reader, store.Query{Where: []store.Cond{store.In("uuid", page...)}, Columns: slices.Concat(cardColumns, s.Columns)})
	place := make(map[string]int, len(page))
	for i, id := range page {
		place[id] = i
	}
	slices.SortFunc(nodes, func(a, b *model.Node) int { return place[a.UUID] - place[b.UUID] })
	for _, n := range nodes {
		hit := Hit{Node: n, ChangedAt: changedAt(n)}
		for _, t := range terms {
			hit.Matches = append(hit.Matches, t.explain(n))
		}
		// The stored node, not its card, decides who may see it.
		if s.Scope.Includes(n.Owner, n.Lessee) {
			found.Hits = append(found.Hits, hit)
		}
	}
	return found, err
}

// sift returns the cards that match, and counts those that miss only by their group or their state.
func (f *Found) sift(cards []*card, s Query, terms []term) (matching []*card) {
	group := slices.Index(Groups(), s.Group)
	var inGroup [groupCount]int
	f.Groups, f.States = map[Group]int{}, map[lifecycle.State]int{}
	inAny := 0
	for _, c := range cards {
		if !c.within(s.Scope) || (s.Among != nil && !s.Among[c.uuid]) || !c.matches(terms) {
			continue
		}
		fitsGroup := group < 0 || c.in[group]
		if fitsGroup {
			f.States[c.state()]++
		}
		if s.States != nil && !slices.Contains(s.States, c.state()) {
			continue
		}
		inAny++
		for i, in := range c.in {
			if in {
				inGroup[i]++
			}
		}
		if fitsGroup {
			matching = append(matching, c)
		}
	}
	for i, name := range Groups() {
		f.Groups[name] = inGroup[i]
	}
	f.Groups[""] = inAny
	return matching
}

package store

import (
	"strings"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// explainer notes how SQLite means to run each query.
type explainer struct {
	querier
	plans *[]string
}

func (e explainer) each(text string, args []any, scan func(row) error) error {
	err := e.querier.each("EXPLAIN QUERY PLAN "+text, args, func(next row) error {
		var id, parent, cost int
		var detail string
		err := next.Scan(&id, &parent, &cost, &detail)
		*e.plans = append(*e.plans, detail)
		return err
	})
	if err != nil {
		return err
	}
	return e.querier.each(text, args, scan)
}

func TestFrequentQueriesDoNotGrowWithTheFleet(t *testing.T) {
	s, err := Open(t.Context(), Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	marker := &model.Node{Name: "n", Driver: "fake-hardware", State: "enroll"}
	if err := s.Write(t.Context(), func(tx *Tx) error { return Nodes.Insert(tx, marker) }); err != nil {
		t.Fatal(err)
	}
	free := []Cond{Equal("resource_class", "a"), Equal("provision_state", "available"), Set("instance_uuid", false), Flag("maintenance", false)}
	for want, q := range map[string]Query{
		"nodes_to_allocate (resource_class=? AND provision_state=?)": {Where: free, SortKey: "provision_updated_at", Limit: 1},
		"(instance_uuid=?)": {Where: []Cond{Equal("instance_uuid", "x")}},
		"(rowid>?)":         {Where: []Cond{Set("parent_node", false)}, After: marker.UUID, Limit: 10},
	} {
		var plans []string
		if _, err := Nodes.List(Reader{store: s, querier: explainer{s.db.reader(t.Context()), &plans}}, q); err != nil {
			t.Fatal(err)
		}
		if plan := strings.Join(plans, "; "); !strings.Contains(plan, want) || strings.Contains(plan, "SCAN") || strings.Contains(plan, "B-TREE FOR ORDER BY") {
			t.Errorf("want a search by %s, got %s", want, plan)
		}
	}
}

func TestEachFilterOfNodesHasAnIndex(t *testing.T) {
	s, err := Open(t.Context(), Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for index, filter := range map[string]Cond{
		"nodes_by_state": Equal("provision_state", "a"), "nodes_by_class": Equal("resource_class", "a"), "nodes_by_driver": Equal("driver", "a"),
		"nodes_by_owner": Equal("owner", "a"), "nodes_by_lessee": Any(Equal("owner", "a"), Equal("lessee", "a")), "nodes_by_shard": In("shard", "a"),
		"nodes_by_group": Equal("conductor_group", "a"), "nodes_by_fault": Equal("fault", "a"), "nodes_by_instance_name": Equal("instance_name", "a"),
		"nodes_in_maintenance": Flag("maintenance", true), "nodes_retired": Flag("retired", true), "nodes_associated": Set("instance_uuid", true),
		"nodes_unassociated": Set("instance_uuid", false), "nodes_by_shard (shard=?)": Set("shard", false),
	} {
		var plans []string
		q := Query{Where: []Cond{filter, Set("parent_node", false)}, Limit: 10}
		if _, err := Nodes.List(Reader{store: s, querier: explainer{s.db.reader(t.Context()), &plans}}, q); err != nil {
			t.Fatal(err)
		}
		if plan := strings.Join(plans, "; "); !strings.Contains(plan, "INDEX "+index) || strings.Contains(plan, "B-TREE FOR ORDER BY") {
			t.Errorf("want %s and no sorting, got %s", index, plan)
		}
	}
}

func TestEachIndexedOrderReadsOnlyItsPage(t *testing.T) {
	f := opened(t, "")
	markers := []string{"", f.add(model.Node{}).UUID, f.add(model.Node{Name: "n", ResourceClass: "c", Shard: "s"}).UUID}
	for _, key := range Nodes.indexedOrders {
		for _, marker := range markers {
			for _, descending := range []bool{false, true} {
				var plans []string
				q := Query{Where: []Cond{Set("parent_node", false)}, SortKey: key, Descending: descending, After: marker, Limit: 10}
				_, err := Nodes.List(Reader{store: f.Store, querier: explainer{f.db.reader(t.Context()), &plans}}, q)
				f.must(err)
				// Only the pages of the sides of an OR may be sorted, at the end.
				plan := strings.TrimSuffix(strings.Join(plans, "; "), "SCAN side; USE TEMP B-TREE FOR ORDER BY")
				if strings.Contains(plan, "B-TREE FOR ORDER BY") || (marker != "" && strings.Contains(plan, "SCAN nodes")) {
					t.Errorf("%+v: %s", q, plan)
				}
			}
		}
	}
}

func TestEachQueryOfTheAuditLogHasAnIndex(t *testing.T) {
	f, now := opened(t, ""), time.Now()
	for want, q := range map[string]AuditQuery{
		"audit_by_time (created_at>? AND created_at<?)":                 {Before: now},
		"audit_by_time (created_at<?)":                                  {OlderThan: 1},
		"audit_by_user (user_name=? AND created_at>? AND created_at<?)": {Before: now, User: "a"},
		"audit_by_node (node_uuid=?)":                                   {Before: now, User: "a", Node: f.add(model.Node{}).UUID},
	} {
		var plans []string
		_, err := Reader{store: f.Store, querier: explainer{f.db.reader(t.Context()), &plans}}.AuditPage(q)
		f.must(err)
		if plan := strings.Join(plans, "; "); !strings.Contains(plan, want) || strings.Contains(plan, "B-TREE FOR ORDER BY") {
			t.Errorf("want %s and no sorting, got %s", want, plan)
		}
	}
}

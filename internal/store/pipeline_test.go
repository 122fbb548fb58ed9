package store

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/ingot-metal/ingot/internal/model"
)

func rename(tx *Tx, from, to string) error {
	_, err := Nodes.Change(tx, from, func(n *model.Node) error {
		n.Name = to
		return nil
	})
	return err
}

// A write that PostgreSQL gets later fails as it does in SQLite, whatever follows it.
func lateFailures(f *fixture) {
	first := f.add(model.Node{Name: "first"})
	f.add(model.Node{Name: "second"})
	for name, follow := range map[string]func(*Tx) error{
		"the commit": func(*Tx) error { return nil },
		"a read whose error is dropped": func(tx *Tx) error {
			_, _ = Nodes.Get(tx.Reader, "first")
			return nil
		},
		"a read whose error is reworded": func(tx *Tx) error {
			if _, err := Nodes.Get(tx.Reader, "first"); err != nil {
				return model.Invalid.Errorf("there is no such node")
			}
			return nil
		},
		"a savepoint that may fail": func(tx *Tx) error {
			_ = tx.Savepoint(func(*Tx) error { return nil })
			return nil
		},
	} {
		err := f.Write(f.Context(), func(tx *Tx) error {
			if err := tx.Record(first, model.Event{Text: name}); err != nil {
				return err
			}
			if err := rename(tx, "second", "first"); err != nil {
				return err
			}
			return follow(tx)
		})
		f.equal([]any{name, model.KindOf(err), fmt.Sprint(err)}, []any{name, model.Conflict, "A node with name first already exists."})
	}
	count, err := History.Count(f.read())
	f.equal([]any{count, err}, []any{0, nil})

	f.write(func(tx *Tx) error {
		err := tx.Savepoint(func(tx *Tx) error { return fmt.Errorf("row 2: %w", rename(tx, "second", "first")) })
		f.equal(err.Error(), "row 2: A node with name first already exists.")
		return rename(tx, "second", "third")
	})
	_, err = Nodes.Get(f.read(), "third")
	f.must(err)
}

func nodeWithItsOperation(f *fixture) {
	n, op := f.add(model.Node{Name: "first"}), &model.Operation{Work: "power"}
	op.NodeUUID = n.UUID
	f.write(func(tx *Tx) error {
		f.must(rename(tx, "first", "second"))
		f.must(Operations.Append(tx, op))
		gotNode, gotOp, err := tx.NodeAndOperation(n.UUID, op.UUID)
		f.must(err)
		f.equal([]any{gotNode.Name, gotOp.UUID, gotOp.ID}, []any{"second", op.UUID, op.ID})
		for _, uuids := range [][2]string{{n.UUID, n.UUID}, {op.UUID, op.UUID}} {
			gotNode, gotOp, err = tx.NodeAndOperation(uuids[0], uuids[1])
			f.equal([]any{gotNode == nil, gotOp == nil, err}, []any{true, true, nil})
		}
		return nil
	})
}

func manyWritesKeepTheirOrder(f *fixture) {
	n := f.add(model.Node{})
	var want, got []string
	f.write(func(tx *Tx) error {
		for i := range 200 {
			want = append(want, fmt.Sprint(i))
			if err := tx.Record(n, model.Event{Text: want[i]}); err != nil {
				return err
			}
		}
		return nil
	})
	entries, err := History.Where(f.read(), Equal("node_uuid", n.UUID))
	f.must(err)
	for _, e := range entries {
		got = append(got, e.Text)
	}
	f.equal(got, want)
}

func TestWritesShareARoundTrip(t *testing.T) {
	f := &fixture{T: t}
	var trips []int
	p := &pipeline{send: func(batch *pgx.Batch) error {
		trips = append(trips, batch.Len())
		return nil
	}}
	tx, n := &Tx{Reader: Reader{store: &Store{}, querier: p}, writer: p}, &model.Node{}
	f.must(tx.Record(n, model.Event{}))
	_, err := Nodes.Count(tx.Reader)
	f.must(err)
	f.must(tx.Record(n, model.Event{}))
	f.must(tx.Record(n, model.Event{}))
	f.must(p.commit())
	f.equal(trips, []int{2, 3})
}

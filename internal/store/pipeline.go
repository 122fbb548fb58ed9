package store

import (
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// A pipeline runs the statements of a transaction on PostgreSQL. It holds
// writes back until an answer is needed, so that they share that round trip.
type pipeline struct {
	// send makes a round trip.
	send func(*pgx.Batch) error
	held pgx.Batch
	// failure is set once a write may have failed whose caller was told nothing. All that follows fails with it.
	failure error
}

func (p *pipeline) each(text string, args []any, scan func(row) error) error {
	if err := p.eachLater(text, args, scan); err != nil {
		return err
	}
	return p.flush()
}

func (p *pipeline) eachLater(text string, args []any, scan func(row) error) error {
	p.held.Queue(renumber(text), args...).Query(func(rows pgx.Rows) error { return scanAll(rows, scan) })
	return p.failure
}

func (p *pipeline) exec(w write) error {
	if w.id != nil {
		w.text += " RETURNING id"
	}
	p.held.Queue(renumber(w.text), w.args...).Fn = func(results pgx.BatchResults) error {
		if w.id != nil {
			return w.explained(results.QueryRow().Scan(w.id))
		}
		_, err := results.Exec()
		return w.explained(err)
	}
	// Both ends buffer a batch whole.
	const maxHeld = 64
	if w.atOnce || p.held.Len() >= maxHeld {
		return p.flush()
	}
	return p.failure
}

func (p *pipeline) flush() error {
	batch := p.held
	p.held = pgx.Batch{}
	if p.failure != nil || batch.Len() == 0 {
		return p.failure
	}
	// Only the last statement has a caller who waits for it.
	last, reached := batch.QueuedQueries[batch.Len()-1], batch.Len() == 1
	read := last.Fn
	last.Fn = func(results pgx.BatchResults) error {
		reached = true
		return read(results)
	}
	err := p.send(&batch)
	if !reached {
		p.failure = err
	}
	return err
}

func (p *pipeline) commit() error {
	p.held.Queue("COMMIT").Exec(func(tag pgconn.CommandTag) error {
		if tag.String() != "COMMIT" {
			return pgx.ErrTxCommitRollback
		}
		return nil
	})
	return p.flush()
}

// run calls fn, and puts the failure of a held write before whatever fn has made of it.
func (p *pipeline) run(fn func(runner) error) error {
	err := fn(p)
	if p.failure != nil {
		return p.failure
	}
	return err
}

func scanAll(rows pgx.Rows, scan func(row) error) error {
	current := row(postgresRow{rows})
	for rows.Next() {
		if err := scan(current); err != nil {
			return err
		}
	}
	return rows.Err()
}

type postgresRow struct{ pgx.Rows }

// numbersAsText has a connection get integers as digits.
func numbersAsText(conn *pgx.Conn) {
	for _, oid := range []uint32{pgtype.Int4OID, pgtype.Int8OID} {
		integer, _ := conn.TypeMap().TypeForOID(oid)
		conn.TypeMap().RegisterType(&pgtype.Type{Name: integer.Name, OID: oid, Codec: &pgtype.TextFormatOnlyCodec{Codec: integer.Codec}})
	}
}

// texts relies on numbersAsText.
func (r postgresRow) texts(into []string) error {
	for i, raw := range r.RawValues() {
		into[i] = string(raw)
	}
	return nil
}

// renumber turns question marks into PostgreSQL's $1, $2, ...
func renumber(text string) string {
	var b strings.Builder
	b.Grow(len(text) + 2*strings.Count(text, "?"))
	for i := 1; ; i++ {
		before, after, found := strings.Cut(text, "?")
		b.WriteString(before)
		if !found {
			return b.String()
		}
		b.WriteByte('$')
		b.WriteString(strconv.Itoa(i))
		text = after
	}
}

package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"sync"
)

// These bound the cache, as clients choose the columns and filters of a list.
const (
	maxStatements    = 512
	maxStatementText = 8 << 10
)

// statements runs SQL through a cache of prepared statements. When that is
// full, the one that has gone unused for longest makes room.
type statements struct {
	on interface {
		PrepareContext(ctx context.Context, text string) (*sql.Stmt, error)
		QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error)
		ExecContext(ctx context.Context, text string, args ...any) (sql.Result, error)
	}
	mu    sync.Mutex
	cache map[string]*statement
	// clock counts the uses of all statements.
	clock uint64
}

type statement struct {
	*sql.Stmt
	text     string
	lastUsed uint64
	// users counts the callers that have borrowed it, for whom it must stay open.
	users int
}

func (s *statements) each(text string, args []any, scan func(row) error) error {
	rows, err := s.query(text, args)
	if err != nil {
		return err
	}
	defer rows.Close()
	current := &sqliteRow{Rows: rows}
	for rows.Next() {
		if err := scan(current); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (s *statements) eachLater(text string, args []any, scan func(row) error) error {
	return s.each(text, args, scan)
}

type sqliteRow struct {
	*sql.Rows
	targets []any
}

func (r *sqliteRow) texts(into []string) error {
	r.targets = slices.Grow(r.targets[:0], len(into))
	for i := range into {
		r.targets = append(r.targets, (*spelt)(&into[i]))
	}
	return r.Scan(r.targets...)
}

// spelt is a column as text.
type spelt string

// Scan implements sql.Scanner.
func (s *spelt) Scan(value any) error {
	switch value := value.(type) {
	case nil:
		*s = ""
	case string:
		*s = spelt(value)
	case []byte:
		*s = spelt(value)
	case int64:
		*s = spelt(strconv.FormatInt(value, 10))
	default:
		return fmt.Errorf("a column holds a %T", value)
	}
	return nil
}

// exec holds nothing back, since SQLite has no round trips to save.
func (s *statements) exec(w write) error {
	result, err := s.result(w.text, w.args)
	if err == nil && w.id != nil {
		*w.id, err = result.LastInsertId()
	}
	return w.explained(err)
}

func (s *statements) do(text string) error { return s.exec(write{text: text}) }

func (s *statements) query(text string, args []any) (*sql.Rows, error) {
	stmt := s.borrow(text)
	if stmt == nil {
		return s.on.QueryContext(context.Background(), text, args...)
	}
	defer s.giveBack(stmt)
	return stmt.Query(args...)
}

func (s *statements) result(text string, args []any) (sql.Result, error) {
	stmt := s.borrow(text)
	if stmt == nil {
		return s.on.ExecContext(context.Background(), text, args...)
	}
	defer s.giveBack(stmt)
	return stmt.Exec(args...)
}

// borrow returns nil if the statement must be run unprepared.
func (s *statements) borrow(text string) *statement {
	if len(text) > maxStatementText {
		return nil
	}
	s.mu.Lock()
	stmt := s.use(text)
	s.mu.Unlock()
	if stmt != nil {
		return stmt
	}
	// Preparing may wait for a connection, so it is done without the lock.
	prepared, err := s.on.PrepareContext(context.Background(), text)
	if err != nil {
		return nil
	}
	s.mu.Lock()
	spare := s.add(&statement{Stmt: prepared, text: text})
	stmt = s.use(text)
	s.mu.Unlock()
	if spare != nil {
		_ = spare.Close() // Failing that, it only costs memory.
	}
	return stmt
}

func (s *statements) giveBack(stmt *statement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stmt.users--
}

// use borrows a statement if it is in the cache. The caller holds the lock.
func (s *statements) use(text string) *statement {
	stmt := s.cache[text]
	if stmt != nil {
		s.clock++
		stmt.lastUsed = s.clock
		stmt.users++
	}
	return stmt
}

// add returns the statement, if any, for which the cache has no more room. The
// caller holds the lock.
func (s *statements) add(stmt *statement) (spare *statement) {
	if s.cache[stmt.text] != nil {
		return stmt
	}
	if s.cache == nil {
		s.cache = map[string]*statement{}
	}
	if len(s.cache) >= maxStatements {
		spare = s.leastRecentlyUsed()
		if spare == nil {
			return stmt
		}
		delete(s.cache, spare.text)
	}
	s.cache[stmt.text] = stmt
	return spare
}

// leastRecentlyUsed returns nil if every statement is borrowed.
func (s *statements) leastRecentlyUsed() (oldest *statement) {
	for _, stmt := range s.cache {
		if stmt.users == 0 && (oldest == nil || stmt.lastUsed < oldest.lastUsed) {
			oldest = stmt
		}
	}
	return oldest
}

func (s *statements) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stmt := range s.cache {
		_ = stmt.Close()
	}
}

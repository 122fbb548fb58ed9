// Package store keeps Ingot's records in SQLite or PostgreSQL, through one
// layer of portable SQL.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ingot-metal/ingot/internal/model"
)

// ErrPanic marks a transaction that failed from a bug, so that trying again is no use.
var ErrPanic = errors.New("panic in a transaction")

// Options say where the data is.
type Options struct {
	// Dir holds the sealing key and, by default, the database. It is locked
	// for as long as the store is open.
	Dir string
	// URL is empty, sqlite:///PATH or postgres://...
	URL string
	// Host is this server's name in history.
	Host string
	// BeforeWrite, if set, can refuse each transaction. Crash tests use it.
	BeforeWrite func() error
}

// backend is what differs between the databases.
type backend interface {
	dialect() dialect
	pool() *sql.DB
	reader(ctx context.Context) querier
	// transact runs fn atomically and returns once the result is durable.
	transact(ctx context.Context, fn func(runner) error) error
	// onCopy runs fn on a private copy of the records.
	onCopy(ctx context.Context, fn func(runner) error) error
	close() error
}

// dialect is the SQL that is not portable.
type dialect struct {
	name, idType, blobType string
	// asJSON follows a text that is to be read as JSON.
	asJSON string
	// now is the database's clock in microseconds.
	now string
	// forUpdate locks the selected row, where transactions can overlap.
	forUpdate string
	// skipLocked follows forUpdate, to pass over the rows that another transaction has locked.
	skipLocked string
	// forShare keeps the selected rows from being deleted, likewise.
	forShare string
	// duplicate returns text that names the column of a broken UNIQUE rule.
	duplicate func(err error) (string, bool)
}

// Store is an open database.
type Store struct {
	opts    Options
	db      backend
	sql     dialect
	sealer  *sealer
	lock    *os.File
	feed    *feed
	members membership
	// scanTurns bounds the clients' lists that read a whole table.
	scanTurns *semaphore.Weighted
	// backgroundWrites counts those that wait or run.
	backgroundWrites atomic.Int64
	// writeFailure is set while the database fails to store what is written.
	writeFailure atomic.Pointer[error]
}

// Open opens the database, creating or migrating it as needed.
func Open(ctx context.Context, opts Options) (_ *Store, err error) {
	s := &Store{opts: opts, feed: newFeed(), scanTurns: newScanTurns()}
	s.Introduce(model.Server{Host: opts.Host, Seat: opts.Host})
	defer func() {
		if err != nil {
			_ = s.Close()
		}
	}()
	if err := os.MkdirAll(opts.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data folder: %w", err)
	}
	if s.lock, err = lockFile(filepath.Join(opts.Dir, "lock")); err != nil {
		return nil, err
	}
	if s.db, err = openBackend(ctx, opts); err != nil {
		return nil, err
	}
	s.sql = s.db.dialect()
	if err := migrate(ctx, s.db.pool(), s.sql); err != nil {
		return nil, err
	}
	if err := s.openSealer(ctx); err != nil {
		return nil, err
	}
	err = s.Write(ctx, func(tx *Tx) error {
		if s.SingleServer() {
			// Holding the file's lock proves that every earlier server is dead.
			return tx.exec(`DELETE FROM servers`)
		}
		return tx.dropOldReceipts()
	})
	return s, err
}

// Close releases the database and the data folder.
func (s *Store) Close() error {
	var errs []error
	if s.db != nil {
		errs = append(errs, s.db.close())
	}
	if s.lock != nil {
		errs = append(errs, unlockFile(s.lock))
	}
	return errors.Join(errs...)
}

// Reader reads committed records or, inside a Tx, that transaction's view.
type Reader struct {
	querier
	store *Store
	// locking is set in a transaction: a row that is fetched stays unchanged.
	locking bool
}

// Read returns a Reader for the life of ctx. It takes no locks.
func (s *Store) Read(ctx context.Context) Reader {
	return Reader{store: s, querier: s.db.reader(ctx)}
}

// Tx is a transaction. Nothing in one may wait for the network, and one that
// touches a node's other records fetches the node first.
type Tx struct {
	Reader
	// Actor is named in the history that the transaction writes.
	Actor model.Actor
	// WorkBegan, if set, is when the operation began that the transaction ends.
	WorkBegan time.Time
	writer    runner
	// savepoints counts those that are open.
	savepoints  int
	afterCommit []func()
	touched     touches
	audit       auditing
}

// WithoutLocks reads the transaction's view without locking the rows that it
// fetches. It is how to learn which node to fetch first.
func (tx *Tx) WithoutLocks() Reader { return Reader{store: tx.store, querier: tx.querier} }

// AfterCommit arranges for fn to run once the transaction is durable.
func (tx *Tx) AfterCommit(fn func()) { tx.afterCommit = append(tx.afterCommit, fn) }

// Write runs fn in a transaction, which is durable when Write returns nil.
func (s *Store) Write(ctx context.Context, fn func(*Tx) error) error {
	if s.opts.BeforeWrite != nil {
		if err := s.opts.BeforeWrite(); err != nil {
			return fmt.Errorf("%w: %w", errCannotWrite, err)
		}
	}
	if !isRequest(ctx) {
		s.backgroundWrites.Add(1)
		defer s.backgroundWrites.Add(-1)
	}
	tx := &Tx{Reader: Reader{store: s, locking: true}, audit: auditing{trail: TrailOf(ctx)}}
	err := s.db.transact(ctx, func(run runner) (err error) {
		// One caller's bug must not take down the writer that serves all.
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("%w: %v\n%s", ErrPanic, p, debug.Stack())
			}
		}()
		tx.querier, tx.writer = run, run
		if err := fn(tx); err != nil {
			return err
		}
		return tx.writeAudit()
	})
	s.noteWrite(err)
	if err != nil {
		return err
	}
	if len(tx.audit.entries) > 0 {
		tx.audit.trail.written.Store(true)
	}
	s.feed.committed(&tx.touched)
	for _, fn := range tx.afterCommit {
		fn()
	}
	return nil
}

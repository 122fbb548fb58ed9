package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	modernc "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// maxGroup bounds how long the first request of a group waits for the rest.
const maxGroup = 256

// maxBackground bounds the background work in a group. All that a commit frees
// becomes runnable at once, and every request then waits behind it for a core.
const maxBackground = 16

// smallGroup is the size below which a group looks once more for company.
const smallGroup = 8

var errClosed = errors.New("the database is closed")

// sqlite has many readers and one writer, which commits all the requests that
// are waiting as a group, so that they share one fsync.
type sqlite struct {
	path                 string
	db                   *sql.DB
	conn                 *sql.Conn
	lock                 *os.File
	reads, writes        *statements
	backgroundReads      querier
	requests, background chan *job
	stop, stopped        chan struct{}
}

type job struct {
	fn   func(runner) error
	err  error
	done chan struct{}
}

func openSQLite(ctx context.Context, path string) (backend, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	lock, err := lockFile(path + ".lock")
	if err != nil {
		return nil, err
	}
	// SQLite would let every user read the file; its log takes the file's mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	// It is as durable as fsync, and skips only the file's times.
	_, _ = modernc.Fdatasync(true) // Where there is none, fsync stays.
	pragmas := url.Values{"_pragma": {
		"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(1)", "temp_store(MEMORY)", "cache_size(-8192)",
		// Most commits change the same few pages of the indexes, which a longer log copies to the file less often.
		"wal_autocheckpoint(4000)",
	}}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: pragmas.Encode()}).String())
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	// Beside those that background work may read on, there is the writer's, and two that are left to requests.
	backgroundReaders := min(runtime.GOMAXPROCS(0), 8) + 1
	db.SetMaxOpenConns(backgroundReaders + 3)
	db.SetMaxIdleConns(backgroundReaders + 3)
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open %s: %w", path, err), db.Close(), lock.Close())
	}
	s := &sqlite{
		path: path, db: db, conn: conn, lock: lock, reads: &statements{on: db}, writes: &statements{on: conn},
		requests: make(chan *job), background: make(chan *job), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	s.backgroundReads = takingTurns{s.reads, make(chan struct{}, backgroundReaders)}
	go s.write()
	return s, nil
}

func (*sqlite) dialect() dialect {
	return dialect{
		name: "sqlite3", idType: "INTEGER PRIMARY KEY", blobType: "BLOB",
		now: "CAST(unixepoch('subsec') * 1000000 AS INTEGER)",
		duplicate: func(err error) (string, bool) {
			e, ok := errors.AsType[*modernc.Error](err)
			if !ok || e.Code() != sqlite3.SQLITE_CONSTRAINT_UNIQUE {
				return "", false
			}
			_, columns, _ := strings.Cut(e.Error(), "UNIQUE constraint failed: ")
			columns, _, _ = strings.Cut(columns, " (")
			return strings.ReplaceAll(columns, ".", "_"), true
		},
	}
}

func (s *sqlite) pool() *sql.DB { return s.db }

// reader goes on if ctx ends: local reads are short, and the driver would start a
// goroutine for each statement to watch it.
func (s *sqlite) reader(ctx context.Context) querier {
	if isRequest(ctx) {
		return s.reads
	}
	return s.backgroundReads
}

// takingTurns runs only as many queries at once as turns has room for.
type takingTurns struct {
	querier
	turns chan struct{}
}

func (t takingTurns) each(text string, args []any, scan func(row) error) error {
	t.turns <- struct{}{}
	defer func() { <-t.turns }()
	return t.querier.each(text, args, scan)
}

func (s *sqlite) transact(ctx context.Context, fn func(runner) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	j := &job{fn: fn, done: make(chan struct{})}
	queue := s.background
	if isRequest(ctx) {
		queue = s.requests
	}
	select {
	case queue <- j:
		<-j.done
		return j.err
	case <-s.stop:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *sqlite) write() {
	defer close(s.stopped)
	for {
		var first *job
		select {
		case first = <-s.requests:
		case first = <-s.background:
		case <-s.stop:
			return
		}
		group, err := s.commitGroup(first)
		if err != nil {
			_ = s.writes.do("ROLLBACK") // SQLite may have rolled back already.
		}
		for _, j := range group {
			if err != nil {
				j.err = fmt.Errorf("%w: %w", errCannotWrite, err)
			}
			close(j.done)
		}
	}
}

func (s *sqlite) commitGroup(next *job) ([]*job, error) {
	group := []*job{next}
	if err := s.writes.do("BEGIN IMMEDIATE"); err != nil {
		return group, err
	}
	for background := 0; next != nil; {
		if err := s.runJob(next); err != nil {
			return group, err
		}
		if next = nil; len(group) < maxGroup {
			next = waiting(s.requests)
		}
		if next == nil && background < maxBackground {
			next = waiting(s.background)
			background++
		}
		if next == nil && len(group) < smallGroup {
			// Requests that only wait for this core can still share the sync. An idle server loses no time.
			runtime.Gosched()
			next = waiting(s.requests)
		}
		if next != nil {
			group = append(group, next)
		}
	}
	err := s.writes.do("COMMIT")
	return group, err
}

func waiting(queue <-chan *job) *job {
	select {
	case j := <-queue:
		return j
	default:
		return nil
	}
}

// runJob returns an error only if the whole group is lost.
func (s *sqlite) runJob(j *job) error {
	if err := s.writes.do("SAVEPOINT job"); err != nil {
		return err
	}
	if j.err = j.fn(s.writes); j.err != nil {
		if err := s.writes.do("ROLLBACK TO job"); err != nil {
			// A full disk ends the whole transaction; that is the cause to report.
			if cause, ok := errors.AsType[*modernc.Error](j.err); ok {
				return cause
			}
			return errors.New(j.err.Error())
		}
	}
	err := s.writes.do("RELEASE job")
	return err
}

func (s *sqlite) close() error {
	close(s.stop)
	<-s.stopped
	s.reads.close()
	s.writes.close()
	return errors.Join(s.conn.Close(), s.db.Close(), s.lock.Close())
}

package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	modernc "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/ingot-metal/ingot/internal/model"
)

// These errors have no kind, so that the engine waits for them to pass
// instead of failing an operation.
var (
	// ErrInDoubt marks a transaction that may or may not have been committed.
	ErrInDoubt     = errors.New("the connection to PostgreSQL was lost during a commit")
	errUnreachable = errors.New("PostgreSQL is out of reach")
	// errCannotWrite marks a transaction that failed through no fault of its own.
	errCannotWrite = errors.New("cannot write to the database")
)

// PostgreSQL's codes of errors.
const (
	diskFull            = "53100"
	readOnlyTransaction = "25006"
)

// disconnected reports whether an error of PostgreSQL's driver means that the
// connection was lost or could not be made, or that its host is not the primary.
func disconnected(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		// The classes are connection exceptions and shutdowns; 25P03 is an abandoned transaction.
		return strings.HasPrefix(e.Code, "08") || strings.HasPrefix(e.Code, "57P") || e.Code == "25P03" || e.Code == readOnlyTransaction
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, driver.ErrBadConn) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func markOutage(err error) error {
	if model.KindOf(err) == "" && disconnected(err) {
		return fmt.Errorf("%w: %w", errUnreachable, err)
	}
	return err
}

// Temporary reports whether a transaction failed from the state that the
// database is in, and not from what it holds, so that it can succeed later.
func Temporary(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		// The classes are rollbacks, lack of resources, locks, an operator's acts and failing disks.
		for _, class := range []string{"40", "53", "55", "57", "58"} {
			if strings.HasPrefix(e.Code, class) {
				return true
			}
		}
	}
	if e, ok := errors.AsType[*modernc.Error](err); ok {
		codes := []int{sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN}
		if slices.Contains(codes, e.Code()&0xff) {
			return true
		}
	}
	for _, cause := range []error{errCannotWrite, model.Locked, context.DeadlineExceeded, sql.ErrTxDone} {
		if errors.Is(err, cause) {
			return true
		}
	}
	return Outage(err) != ""
}

// Outage returns what to tell a client if err comes from a database that is
// full, failing or out of reach, and otherwise "".
func Outage(err error) string {
	code := 0
	if e, ok := errors.AsType[*modernc.Error](err); ok {
		code = e.Code()
	}
	remote, _ := errors.AsType[*pgconn.PgError](err)
	switch {
	case errors.Is(err, ErrInDoubt):
		return "The connection to the database was lost, and the change may or may not have been stored. Look before you try again."
	case errors.Is(err, errUnreachable):
		return "The database is out of reach. Try again later."
	case code == sqlite3.SQLITE_FULL, code == sqlite3.SQLITE_IOERR_SHMSIZE, remote != nil && remote.Code == diskFull:
		return "The database's disk is full, so the change was not stored. Make room on it and try again."
	case code&0xff == sqlite3.SQLITE_READONLY:
		return "The database's file is read-only."
	case code&0xff == sqlite3.SQLITE_IOERR:
		return "The database's disk is full or failing."
	}
	return ""
}

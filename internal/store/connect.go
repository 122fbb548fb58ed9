package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/ingot-metal/ingot/internal/model"
)

// sessionSettings are sent as statements, since a pooler refuses them as
// parameters of the connection. Fetching a row waits for it and then sees its
// newest state only at the level "read committed".
const sessionSettings = `SET idle_in_transaction_session_timeout = '` + abandonedAfter + `';
	SET default_transaction_isolation = 'read committed'`

var errSharedSessions = errors.New("the database is behind a pooler that shares its sessions among clients, " +
	"so Ingot's servers could not hear one another: connect directly, or set PgBouncer's pool_mode to session")

// postgresConfig reads a URL. Of the hosts in it, only one that takes writes is used.
func postgresConfig(url string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("bad database URL: %s", model.Redact(err.Error()))
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	config.DialFunc = (&net.Dialer{
		Timeout: config.ConnectTimeout, Control: limitSilence,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: outagePatience / 2, Interval: time.Second, Count: 5},
	}).DialContext
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	// A connection whose host stops taking writes is closed, so that the next looks for the primary again.
	staysOpen := config.OnPgError
	config.OnPgError = func(conn *pgconn.PgConn, e *pgconn.PgError) bool {
		return e.Code != readOnlyTransaction && staysOpen(conn, e)
	}
	return config, nil
}

// namesOneHost reports whether the URL leaves no choice of host.
func namesOneHost(config *pgx.ConnConfig) bool {
	return !slices.ContainsFunc(config.Fallbacks, func(other *pgconn.FallbackConfig) bool {
		return other.Host != config.Host || other.Port != config.Port
	})
}

// limitSilence ends a connection whose far end has vanished. Linux would send
// again for a quarter of an hour, and hold the caller for as long.
func limitSilence(network, _ string, socket syscall.RawConn) error {
	const tcpUserTimeout = 0x12
	if runtime.GOOS != "linux" || !strings.HasPrefix(network, "tcp") {
		return nil
	}
	return socket.Control(func(fd uintptr) {
		// A kernel without the option is only slower to notice.
		_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, tcpUserTimeout, int(outagePatience.Milliseconds()))
	})
}

func connectPostgres(ctx context.Context, config *pgx.ConnConfig) (*sql.DB, error) {
	db := stdlib.OpenDB(*config)
	if err := db.PingContext(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot reach PostgreSQL: %w", err), db.Close())
	}
	return db, nil
}

func applySessionSettings(ctx context.Context, conn *pgconn.PgConn) error {
	return conn.Exec(ctx, sessionSettings).Close()
}

// checkOwnSessions refuses a pooler in transaction or statement mode. Such a
// pooler gives one connection several of PostgreSQL's processes in turn, or
// gives one process to two connections.
func checkOwnSessions(ctx context.Context, config *pgx.ConnConfig) error {
	var conns [2]*pgx.Conn
	for i := range conns {
		conn, err := pgx.ConnectConfig(ctx, config)
		if err != nil {
			return fmt.Errorf("cannot reach PostgreSQL: %w", err)
		}
		defer func() { _ = conn.Close(ctx) }()
		conns[i] = conn
	}
	userOf := map[int]*pgx.Conn{}
	for _, turn := range []int{0, 0, 1, 0, 1, 1, 0, 1} {
		conn := conns[turn]
		var process int
		if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeExec).Scan(&process); err != nil {
			return fmt.Errorf("cannot reach PostgreSQL: %w", err)
		}
		if user := userOf[process]; user != nil && user != conn {
			return errSharedSessions
		}
		userOf[process] = conn
	}
	if len(userOf) > len(conns) {
		return errSharedSessions
	}
	return nil
}

package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A Topic is what servers wake one another about. A notice is only a hint to
// look: it may be lost, so whoever listens also polls.
type Topic string

// The topics.
const (
	WorkDue        Topic = "work"
	ServersChanged Topic = "servers"
)

const (
	noticeChannel = "ingot"
	// listenCheck is how soon a listener finds that its connection has died silently.
	listenCheck = 10 * time.Second
)

// Notify wakes every server's listeners once the transaction is committed.
func (tx *Tx) Notify(topic Topic) error {
	if tx.store.SingleServer() {
		return nil
	}
	return tx.exec(`SELECT pg_notify('`+noticeChannel+`', ?)`, string(topic))
}

// Listen calls heard, which must not block, for each notice until ctx ends.
// On SQLite there are none, and it returns at once.
func (s *Store) Listen(ctx context.Context, heard func(Topic)) {
	p, shared := s.db.(*postgres)
	for shared && ctx.Err() == nil {
		_ = p.listen(ctx, heard) // Those who poll report an outage.
		pause(ctx, time.Second)
	}
}

func (p *postgres) listen(ctx context.Context, heard func(Topic)) error {
	conn, err := pgx.ConnectConfig(ctx, p.config)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	if _, err := conn.Exec(ctx, "LISTEN "+noticeChannel); err != nil {
		return err
	}
	// Anything may have happened while nobody listened.
	heard(ServersChanged)
	for {
		received, err := nextNotification(ctx, conn)
		if err != nil {
			return err
		}
		heard(Topic(received.Payload))
	}
}

// nextNotification waits for as long as the connection answers.
func nextNotification(ctx context.Context, conn *pgx.Conn) (*pgconn.Notification, error) {
	for {
		waiting, cancel := context.WithTimeout(ctx, listenCheck)
		received, err := conn.WaitForNotification(waiting)
		if cancel(); err == nil {
			return received, nil
		}
		waiting, cancel = context.WithTimeout(ctx, listenCheck)
		err = conn.Ping(waiting)
		if cancel(); err != nil {
			return nil, err
		}
	}
}

// AdvisoryLock waits for every other transaction that has asked for the same
// name, so that a count stays true until the commit. Fetch nodes before it.
func (tx *Tx) AdvisoryLock(name string) error {
	if tx.store.SingleServer() {
		return nil
	}
	return tx.exec(advisoryLock(name))
}

// advisoryLock takes a name from code, never from a client.
func advisoryLock(name string) string {
	return `SELECT pg_advisory_xact_lock(hashtext('ingot'), hashtext('` + name + `'))`
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

package store

import (
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// Conductors is the table of the hosts that hold or have held a lease.
var Conductors = newTable("conductors", "Conductor", func(c *model.Conductor) *model.Record { return &c.Record },
	stamp("alive_until", func(c *model.Conductor) *time.Time { return &c.AliveUntil }),
)

// announce shows this host as alive for as long as a lease of that lifetime.
func (tx *Tx) announce(lifetime time.Duration) error {
	now := tx.store.sql.now
	return tx.exec(`INSERT INTO conductors (uuid, created_at, updated_at, alive_until) VALUES (?, `+now+`, `+now+`, `+now+` + ?)
		ON CONFLICT (uuid) DO UPDATE SET updated_at = excluded.updated_at, alive_until = excluded.alive_until`,
		tx.store.opts.Host, lifetime.Microseconds())
}

// AddServer gives a server a lease. Expiry goes by the database's clock, so
// that servers need not agree on the time.
func (tx *Tx) AddServer(lease string, lifetime time.Duration) error {
	if err := tx.announce(lifetime); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO servers (lease, host, expires_at) VALUES (?, ?, `+tx.store.sql.now+` + ?)`,
		lease, tx.store.opts.Host, lifetime.Microseconds())
}

// RenewServer extends a lease, and reports false if it has been taken away.
func (tx *Tx) RenewServer(lease string, lifetime time.Duration) (bool, error) {
	if err := tx.announce(lifetime); err != nil {
		return false, err
	}
	result, err := tx.run.exec(`UPDATE servers SET expires_at = `+tx.store.sql.now+` + ? WHERE lease = ?`,
		lifetime.Microseconds(), lease)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n == 1, err
}

// DropServer gives up a lease.
func (tx *Tx) DropServer(lease string) error {
	if err := tx.announce(-time.Second); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM servers WHERE lease = ?`, lease)
}

// DropExpiredServers takes away the leases that were not renewed in time.
func (tx *Tx) DropExpiredServers() error {
	return tx.exec(`DELETE FROM servers WHERE expires_at < ` + tx.store.sql.now)
}

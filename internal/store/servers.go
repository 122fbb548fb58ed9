package store

import "time"

// AddServer gives a server a lease. Expiry goes by the database's clock, so
// that servers need not agree on the time.
func (tx *Tx) AddServer(lease string, lifetime time.Duration) error {
	return tx.exec(`INSERT INTO servers (lease, host, expires_at) VALUES (?, ?, `+tx.store.sql.now+` + ?)`,
		lease, tx.store.opts.Host, lifetime.Microseconds())
}

// RenewServer extends a lease, and reports false if it has been taken away.
func (tx *Tx) RenewServer(lease string, lifetime time.Duration) (bool, error) {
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
	return tx.exec(`DELETE FROM servers WHERE lease = ?`, lease)
}

// DropExpiredServers takes away the leases that were not renewed in time.
func (tx *Tx) DropExpiredServers() error {
	return tx.exec(`DELETE FROM servers WHERE expires_at < ` + tx.store.sql.now)
}

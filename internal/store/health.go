package store

import (
	"context"
	"errors"
)

// CheckHealth returns an error if a read or a write would fail now. It writes
// nothing and waits for no transaction, so that anyone may ask. That a disk is
// full or failing is known from the latest write; a server renews its lease
// every few seconds, so there always is a recent one.
func (s *Store) CheckHealth(ctx context.Context) error {
	if _, err := Nodes.List(s.Read(ctx), Query{Columns: []string{}, Limit: 1}); err != nil {
		return err
	}
	if p, shared := s.db.(*postgres); shared {
		if err := p.checkWritable(ctx); err != nil {
			return err
		}
	}
	if failure := s.writeFailure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// noteWrite keeps a transaction's outcome for CheckHealth. A connection that
// is lost is not kept, since the check sees for itself whether it is back.
func (s *Store) noteWrite(err error) {
	switch {
	case err == nil:
		s.writeFailure.Store(nil)
	case Outage(err) != "" && !errors.Is(err, errUnreachable):
		s.writeFailure.Store(&err)
	}
}

// checkWritable runs a write that matches no row, which PostgreSQL refuses
// wherever it would refuse a real one.
func (p *postgres) checkWritable(ctx context.Context) error {
	_, err := p.db.ExecContext(ctx, `UPDATE receipts SET serial = serial WHERE false`)
	return markOutage(err)
}

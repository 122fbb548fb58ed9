package machine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

var errNotTriedAgain = fmt.Errorf("%w before, so it was not tried again, which could lock the account: "+
	"correct it in driver_info, or end the node's maintenance to try once more", driver.ErrLoginRefused)

// loginGuard implements driver.LoginGuard in the database, so that a refusal
// holds on every server and after a restart.
type loginGuard struct {
	store    *store.Store
	nodeUUID string
}

// Try implements driver.LoginGuard.
func (g loginGuard) Try(ctx context.Context, login string, use func() error) error {
	digest, err := g.store.LoginDigest(login)
	if err != nil {
		return err
	}
	// An outage of the database must not fail the step that is under way.
	refused, elsewhere, _ := g.store.Read(ctx).RefusedLogins(g.nodeUUID, digest)
	if slices.Contains(refused, digest) {
		return errNotTriedAgain
	}
	if elsewhere {
		// A request for this node must be able to lift the refusal too.
		return errors.Join(errNotTriedAgain, g.remember(ctx, digest, errNotTriedAgain))
	}
	err = use()
	switch {
	case errors.Is(err, driver.ErrLoginRefused):
		return errors.Join(err, g.remember(ctx, digest, err))
	case err == nil && len(refused) > 0:
		// The earlier refusals are history. If this fails, the next call forgets them.
		_ = g.store.Write(ctx, func(tx *store.Tx) error { return tx.DropRefusedLogins(g.nodeUUID) })
	}
	return err
}

// remember goes on even if the caller has given up, as the BMC has counted the try.
// The history keeps the BMC's reason, which no later call will hear.
func (g loginGuard) remember(ctx context.Context, digest string, reason error) error {
	return g.store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		n, err := store.Nodes.Get(tx.Reader, g.nodeUUID)
		if err != nil {
			return err
		}
		if err := tx.Record(n, model.Event{Type: "monitoring", Text: "A login failed: " + reason.Error()}); err != nil {
			return err
		}
		return tx.RefuseLogin(g.nodeUUID, digest)
	})
}

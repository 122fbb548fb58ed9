package ironicimport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/client/wire"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/manifest"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

const (
	historySince, inventorySince = 78, 81
	// nodesAtOnce spares an Ironic that is still in use.
	nodesAtOnce = 4
	// entriesAtOnce fit in one request, however long each is.
	entriesAtOnce = 500
)

// CopyPast gives the imported nodes their history and their inventories. It
// returns a note of how much was new, and a problem for each node that failed.
func (s *Source) CopyPast(ctx context.Context, records []manifest.Record, ingot *client.Client) (note manifest.Remark, problems []manifest.Remark) {
	var mu sync.Mutex
	var entries, inventories int
	var group errgroup.Group
	group.SetLimit(nodesAtOnce)
	for _, record := range records {
		if record.Kind != schema.NodeKind || ctx.Err() != nil {
			continue
		}
		group.Go(func() error {
			stored, err := s.copyPast(ctx, client.NodePath(record.Fields.Text("uuid")), ingot)
			mu.Lock()
			defer mu.Unlock()
			if entries += stored.Entries; stored.Inventory {
				inventories++
			}
			if err != nil {
				problems = append(problems, manifest.Remark{Place: record.Place, Message: "Its history or inventory was not copied: " + err.Error()})
			}
			return nil
		})
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		problems = append(problems, manifest.Remark{Message: "Copying history and inventories was cut short: " + err.Error()})
	}
	return manifest.Remark{Message: fmt.Sprintf("History entries copied: %d. Inventories copied: %d.", entries, inventories)}, problems
}

func (s *Source) copyPast(ctx context.Context, path string, ingot *client.Client) (total wire.PastStored, err error) {
	parts, err := s.readPast(ctx, path)
	if err != nil {
		return total, fmt.Errorf("reading Ironic: %w", err)
	}
	for _, part := range parts {
		var stored wire.PastStored
		if err := ingot.Do(ctx, http.MethodPost, "/ingot"+path+"/import", part, &stored); err != nil || stored.Kept {
			return total, err
		}
		total.Entries += stored.Entries
		total.Inventory = total.Inventory || stored.Inventory
	}
	return total, nil
}

// readPast returns a node's past in parts, each of which fits in a request.
func (s *Source) readPast(ctx context.Context, path string) (parts []wire.Past, err error) {
	if s.version < historySince {
		return nil, nil
	}
	history, err := client.List[wire.PastEvent](ctx, s.api, path+"/history", "history", url.Values{"detail": {"true"}})
	if err != nil {
		return nil, err
	}
	for entries := range slices.Chunk(history, entriesAtOnce) {
		parts = append(parts, wire.Past{History: entries})
	}
	if s.version < inventorySince {
		return parts, nil
	}
	var inventory model.Inventory
	err = s.api.Do(ctx, http.MethodGet, path+"/inventory", nil, &inventory)
	if isNotFound(err) {
		return parts, nil
	}
	return append(parts, wire.Past{Inventory: &inventory}), err
}

func isNotFound(err error) bool {
	refusal, refused := errors.AsType[*client.Error](err)
	return refused && refusal.Status == http.StatusNotFound
}

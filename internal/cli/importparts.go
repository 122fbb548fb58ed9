package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/ingot-metal/ingot/internal/cli/ironicimport"
	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model/manifest"
)

const (
	importPath = "/ingot/v1/import"
	// A part is well within the limits of a request, and of a transaction's time.
	partRecords, partBytes = 2000, 8 << 20
)

// importRecords stores all records in one transaction if it can, and otherwise in parts.
func (s *session) importRecords(ctx context.Context, request manifest.Request) (manifest.Result, error) {
	bytes := 0
	for _, record := range request.Records {
		bytes += len(record.Fields)
	}
	if len(request.Records) <= manifest.MaxRecords && bytes <= manifest.MaxBytes*9/10 {
		result, err := s.sendFleet(ctx, importPath, request)
		if refusal, refused := errors.AsType[*client.Error](err); !refused || refusal.Status != http.StatusRequestEntityTooLarge {
			return result, err
		}
	}
	parts := ironicimport.Split(request.Records, partRecords, partBytes)
	result, err := s.importParts(ctx, parts, true)
	if err != nil || request.DryRun || len(result.Problems) > 0 {
		return result, err
	}
	return s.importParts(ctx, parts, false)
}

// importParts gives one result for all parts, as if they had been one request.
func (s *session) importParts(ctx context.Context, parts []ironicimport.Part, dryRun bool) (manifest.Result, error) {
	whole := manifest.Result{Applied: !dryRun, Changes: []manifest.Change{}}
	// sent has the records of earlier parts, as several may need one chassis.
	sent := map[int]bool{}
	for i, part := range parts {
		result, err := s.sendFleet(ctx, importPath, manifest.Request{Records: part.Records, DryRun: dryRun})
		if err == nil && !dryRun && len(result.Problems) > 0 {
			result.Locate(part.Records)
			err = errors.New(result.Problems[0].String())
		}
		if err != nil && !dryRun {
			return whole, fmt.Errorf("%d of %d parts are stored, and a second run goes on from there: %w", i, len(parts), err)
		} else if err != nil {
			return whole, err
		}
		result.Renumber(part.Numbers)
		for _, number := range part.Numbers {
			if sent[number] {
				result.Unchanged--
			}
		}
		for _, change := range result.Changes {
			if sent[change.Record] {
				result.Unchanged++
			} else {
				whole.Changes = append(whole.Changes, change)
			}
		}
		for _, number := range part.Numbers {
			sent[number] = true
		}
		whole.Unchanged += result.Unchanged
		whole.Problems = append(whole.Problems, result.Problems...)
		whole.Notes = append(whole.Notes, result.Notes...)
	}
	return whole, nil
}

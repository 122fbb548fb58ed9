package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/ingot-metal/ingot/internal/client"
)

const (
	// aged is the size of the fleet, and asked is how many of its nodes the requests are about.
	aged, asked = 3_000, 100
	day         = 24 * time.Hour
)

// fillPast gives the first nodes a year of the audit log, an entry a day, and as much history and as many
// recordings as the default limits keep. The rows are stored in the order of their times.
func fillPast(ctx context.Context, dir string, nodes int) error {
	db, err := openDatabase(dir)
	if err != nil {
		return err
	}
	defer db.Close()
	daily := func(days int, insert string) string {
		at := fmt.Sprintf("(%d - (%d - d) * %d + nodes.id)", time.Now().UnixMicro(), days, day.Microseconds())
		return fmt.Sprintf(`WITH RECURSIVE days (d) AS (SELECT CAST(0 AS BIGINT) UNION ALL SELECT d + 1 FROM days WHERE d < %d)
			%s FROM days CROSS JOIN nodes WHERE nodes.id <= %d ORDER BY d, nodes.id`, days-1, strings.ReplaceAll(insert, "{at}", at), nodes)
	}
	const newUUID = `'00000000-0000-4000-9000-' || (100000000000 + d * 1000000 + nodes.id)`
	statements := []string{
		"DELETE FROM audit", "DELETE FROM history", "DELETE FROM recordings",
		"UPDATE nodes SET instance_uuid = NULL", // Otherwise they cannot be deleted.
		daily(365, `INSERT INTO audit (uuid, created_at, user_name, action, node_uuid, node_name, changes)
			SELECT `+newUUID+`, {at}, CASE WHEN d < 2 THEN 'former' ELSE 'nova' END, 'PATCH /v1/nodes/' || uuid, uuid, name,
			'[{"verb":"changed","kind":"node","fields":[{"field":"instance_name","from":"web-1","to":"web-2"}]}]'`),
		daily(300, `INSERT INTO history (uuid, created_at, node_uuid, severity, event_type, event, state, duration)
			SELECT `+newUUID+`, {at}, uuid, 'INFO', 'transition', 'deploying -> active', 'active', 0`),
		daily(30, `INSERT INTO recordings (node_uuid, source, position, owner, lessee, last_at, lines)
			SELECT uuid, 'console', (d + 1) * 1100, '', '', {at}, {at} || ' `+strings.Repeat("x", 1000)+`'`),
	}
	if postgresURL != "" {
		statements = append(statements, "ANALYZE")
	}
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// pastRequests are about a node, which stands for {node}. Only those of {spare} may delete it.
func pastRequests() []string {
	longAgo := time.Now().Add(-300 * day).Format(time.DateOnly)
	return []string{
		"GET /v1/nodes/{node}", "PATCH /v1/nodes/{node}", "DELETE /v1/nodes/{spare}", "GET /v1/nodes/{node}/history",
		"GET /ingot/v1/nodes/{node}/timeline", "GET /ingot/v1/nodes/{node}/why", "GET /ingot/v1/nodes/{node}/progress",
		"GET /ingot/v1/audit?limit=100", "GET /ingot/v1/audit?limit=100&node={node}", "GET /ingot/v1/audit?limit=100&user=former",
		"GET /ingot/v1/audit?limit=100&since=" + longAgo, "GET /ingot/v1/audit?limit=100&until=" + longAgo,
		"GET /ingot/v1/audit?limit=100&user=nova&until=" + longAgo, "GET /ingot/v1/audit?limit=100&user=nova&node={node}",
	}
}

// timePast gives some nodes a past, and times each request. The nodes that it deletes start at spare.
func timePast(ctx context.Context, dir string, nodes, spare int) (times []time.Duration, _ error) {
	if err := fillPast(ctx, dir, nodes); err != nil {
		return nil, err
	}
	s, err := startServer(ctx, dir, "")
	if err != nil {
		return nil, err
	}
	defer s.kill()
	for _, request := range pastRequests() {
		took, err := medianTimes(func(turn int) error {
			method, path, _ := strings.Cut(strings.NewReplacer("{node}", copyUUID(2+turn), "{spare}", copyUUID(spare+turn)).Replace(request), " ")
			if method == http.MethodPatch {
				return s.Do(ctx, method, path, []client.PatchOp{client.Set(nodes, "extra", "probe")}, nil)
			}
			return s.Do(ctx, method, path, nil, nil)
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", request, err)
		}
		times = append(times, took...)
	}
	return times, nil
}

// compareAges times the same requests when only their nodes have a past, and when the whole fleet has.
func compareAges(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "ingot-scale")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := multiply(ctx, dir, aged); err != nil {
		return err
	}
	young, err := timePast(ctx, dir, asked, asked/2)
	if err != nil {
		return err
	}
	old, err := timePast(ctx, dir, aged, asked/2+repeats)
	if err != nil {
		return err
	}
	var missed []error
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "ms with a year's past of\t%d nodes\t%d nodes\n", asked, aged)
	for i, request := range pastRequests() {
		fmt.Fprintf(w, "%s\t%.2f\t%.2f\n", request, young[i].Seconds()*1e3, old[i].Seconds()*1e3)
		if old[i] > dearest*young[i] {
			missed = append(missed, fmt.Errorf("%s takes over %d times as long", request, dearest))
		}
	}
	return errors.Join(append(missed, w.Flush())...)
}

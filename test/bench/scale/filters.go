package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // The driver pgx.
	_ "modernc.org/sqlite"             // The driver sqlite.

	"github.com/ingot-metal/ingot/internal/model"
)

// postgresURL is set by scripts/with-postgres.
var postgresURL = os.Getenv("OS_DATABASE__CONNECTION")

// dearest is how many plain pages a filtered or sorted page may cost.
const dearest = 3

// Each filter is met by a hundred of the last nodes, or by all the others.
var filters = strings.Fields(`provision_state=active provision_state=enroll maintenance=true maintenance=false retired=true associated=true associated=false
	owner=few owner=many project=few project=many lessee=few resource_class=few fault=power+failure instance_name=few
	shard=few shard=few,many sharded=true sharded=false conductor_group=few chassis_uuid=` + chassis + ` sort_dir=desc`)

// Each order is read both ways, from the start and from the middle.
var orders = strings.Fields(`name uuid created_at driver provision_state resource_class shard`)

// scans are pages that no index serves.
var scans = strings.Fields(`sort_key=updated_at description_contains=few`)

const chassis = "00000000-0000-4000-8000-200000000000"

func openDatabase(dir string) (*sql.DB, error) {
	if postgresURL != "" {
		return sql.Open("pgx", postgresURL)
	}
	return sql.Open("sqlite", filepath.Join(dir, "ingot.db"))
}

// copyUUID is the UUID of one of multiply's copies, which are numbered from 2.
func copyUUID(i int) string { return fmt.Sprintf("00000000-0000-4000-8000-1%011d", i) }

// multiply enrols one node and copies its row, since a million requests would take long.
func multiply(ctx context.Context, dir string, size int) error {
	s, err := startServer(ctx, dir, "")
	if err != nil {
		return err
	}
	err = s.Do(ctx, http.MethodPost, "/v1/nodes", model.Object(`{"driver": "fake-hardware"}`).With("extra", map[string]string{"note": strings.Repeat("x", 1500)}), nil)
	err = errors.Join(err, s.Do(ctx, http.MethodPost, "/v1/chassis", model.Object("").With("uuid", chassis), nil))
	if s.kill(); err != nil {
		return err
	}
	db, err := openDatabase(dir)
	if err != nil {
		return err
	}
	defer db.Close()
	rows, err := db.QueryContext(ctx, "SELECT * FROM nodes")
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err := errors.Join(err, rows.Err(), rows.Close()); err != nil {
		return err
	}
	either := func(few, many string) string {
		return fmt.Sprintf("CASE WHEN i > %d THEN %s ELSE %s END", size-100, few, many)
	}
	uuid := "'00000000-0000-4000-8000-' || (100000000000 + i)"
	values := map[string]string{
		"uuid": uuid, "name": "'node' || (i * 7919 % 10000019)", "provision_state": either("'active'", "'enroll'"), "instance_uuid": either("NULL", uuid),
		"maintenance": either("1", "0"), "retired": either("1", "0"), "fault": either("'power failure'", "NULL"),
		"owner": either("'few'", "'many'"), "resource_class": either("'few'", "'many'"),
		"shard": either("'few'", fmt.Sprintf("CASE WHEN i <= %d THEN 'many' END", size-200)), "created_at": "created_at + i",
		"conductor_group": either("'few'", "NULL"), "chassis_uuid": either("'"+chassis+"'", "NULL"), "description": either("'few'", "'many'"),
		"lessee": either("'few'", "NULL"), "instance_name": either("'few'", "NULL"),
	}
	columns = slices.DeleteFunc(columns, func(name string) bool { return name == "id" })
	selected := slices.Clone(columns)
	for i, name := range columns {
		if value, varies := values[name]; varies {
			selected[i] = value
		}
	}
	_, err = db.ExecContext(ctx, fmt.Sprintf(`WITH RECURSIVE numbers (i) AS (SELECT CAST(2 AS BIGINT) UNION ALL SELECT i + 1 FROM numbers WHERE i < %d)
		INSERT INTO nodes (%s) SELECT %s FROM numbers, (SELECT * FROM nodes LIMIT 1) model`, size, strings.Join(columns, ", "), strings.Join(selected, ", ")))
	if err == nil && postgresURL != "" {
		// PostgreSQL would do both by itself a minute later, in the midst of the timing.
		if _, err = db.ExecContext(ctx, "VACUUM ANALYZE"); err == nil {
			_, err = db.ExecContext(ctx, "CHECKPOINT")
		}
	}
	return err
}

// repeats is how often a request is timed. PostgreSQL may change to a plan for any value at the sixth use on a connection.
const repeats = 21

// medianTimes makes the requests in turns, so that all of them see the same machine.
func medianTimes(requests ...func(turn int) error) (medians []time.Duration, _ error) {
	took := make([][]time.Duration, len(requests))
	for turn := range repeats {
		for i, request := range requests {
			began := time.Now()
			if err := request(turn); err != nil {
				return nil, err
			}
			took[i] = append(took[i], time.Since(began))
		}
	}
	for _, times := range took {
		slices.Sort(times)
		medians = append(medians, times[repeats/2])
	}
	return medians, nil
}

// page returns a request for a page of a hundred.
func (s *server) page(ctx context.Context, filter string) func(int) error {
	return func(int) error {
		var page struct{ Nodes []struct{} }
		if err := s.Do(ctx, http.MethodGet, "/v1/nodes?limit=100&"+filter, nil, &page); err != nil || len(page.Nodes) != 100 {
			return errors.Join(fmt.Errorf("%s gave %d nodes", filter, len(page.Nodes)), err)
		}
		return nil
	}
}

// compareFilters runs -servers servers on a fleet of -large nodes.
func compareFilters(ctx context.Context) error {
	root, err := os.MkdirTemp("", "ingot-scale")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	if err := multiply(ctx, root, *large); err != nil {
		return err
	}
	var running []*server
	for i, dir := 0, root; i < *servers; i, dir = i+1, filepath.Join(root, fmt.Sprint(i)) {
		if i > 0 {
			err = errors.Join(os.Mkdir(dir, 0o700), os.Link(filepath.Join(root, "seal.key"), filepath.Join(dir, "seal.key")))
		}
		s, failure := startServer(ctx, dir, fmt.Sprintf("[DEFAULT]\nhost = server%d\n", i))
		if failure != nil {
			return errors.Join(err, failure)
		}
		defer s.kill()
		running = append(running, s)
	}
	var missed []error
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "a page of 100 among %d\tms\tplain pages\n", *large)
	pages := slices.Clone(filters)
	for _, key := range orders {
		for _, start := range []string{"sort_dir=asc", "sort_dir=desc"} {
			pages = append(pages, "sort_key="+key+"&"+start, "sort_key="+key+"&"+start+"&marker="+copyUUID(*large/2))
		}
	}
	for i, filter := range pages {
		s := running[i%len(running)]
		times, err := medianTimes(s.page(ctx, ""), s.page(ctx, filter))
		if err != nil {
			return err
		}
		plain, took := times[0], times[1]
		fmt.Fprintf(w, "%s\t%.2f\t%.1f\n", filter, took.Seconds()*1e3, float64(took)/float64(plain))
		if took > dearest*plain {
			missed = append(missed, fmt.Errorf("%s costs over %d plain pages", filter, dearest))
		}
	}
	missed = append(missed, running[0].compareCrowds(ctx, w))
	for i, s := range running {
		// The pages' search is what a server needs memory for.
		began := time.Now()
		missed = append(missed, s.awaitAll(ctx, "", *large))
		first := time.Since(began)
		// With several servers the next one reads every node again, as changes may have been missed meanwhile.
		missed = append(missed, s.awaitAll(ctx, "", *large))
		_, peak := s.kill()
		fmt.Fprintf(w, "server %d\t%d MiB at the peak, after a first search of %.1f s\n", i, peak, first.Seconds())
		if peak >= 1024 {
			missed = append(missed, fmt.Errorf("server %d took 1 GiB or more", i))
		}
	}
	return errors.Join(append(missed, w.Flush())...)
}

package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrations returns the SQL of each version, which is the number that its
// file's name starts with. Each is written once for both databases.
func migrations() map[int64]string {
	all := map[int64]string{}
	files, _ := migrationFiles.ReadDir("migrations") // They are part of the program.
	for _, file := range files {
		number, _, _ := strings.Cut(file.Name(), "_")
		version, err := strconv.ParseInt(number, 10, 64)
		if _, taken := all[version]; err != nil || taken {
			panic("store: the migration " + file.Name() + " has no number of its own")
		}
		text, _ := migrationFiles.ReadFile("migrations/" + file.Name())
		all[version] = string(text)
	}
	return all
}

// schema runs SQL that makes or copies whole tables, in one transaction.
type schema struct {
	ctx context.Context
	tx  *sql.Tx
	dialect
}

func (s schema) isPostgres() bool { return s.name == "postgres" }

func (s schema) exec(text string, args ...any) error {
	_, err := s.tx.ExecContext(s.ctx, text, args...)
	return err
}

// listOf returns the only column of a query's rows.
func listOf[V any](s schema, text string, args ...any) (all []V, err error) {
	rows, err := s.tx.QueryContext(s.ctx, text, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var v V
		if err := rows.Scan(&v); err != nil {
			return nil, err
		}
		all = append(all, v)
	}
	return all, rows.Err()
}

// withSchema commits if fn returns nil.
func withSchema(ctx context.Context, db *sql.DB, d dialect, opts *sql.TxOptions, fn func(schema) error) error {
	tx, err := db.BeginTx(ctx, opts)
	if err != nil {
		return err
	}
	if err := fn(schema{ctx, tx, d}); err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}

// lock makes servers that start at once take turns. SQLite's file is locked already.
func (s schema) lock() error {
	if !s.isPostgres() {
		return nil
	}
	return s.exec(advisoryLock("schema"))
}

// versions lists the migrations that the database has had, and refuses one
// that is newer than this program.
func (s schema) versions() ([]int64, error) {
	find := `SELECT name FROM sqlite_master WHERE name = 'schema_versions'`
	if s.isPostgres() {
		find = `SELECT tablename FROM pg_tables WHERE tablename = 'schema_versions' AND schemaname = current_schema()`
	}
	var applied []int64
	found, err := listOf[string](s, find)
	if len(found) > 0 {
		applied, err = listOf[int64](s, `SELECT version_id FROM schema_versions ORDER BY version_id`)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the database's schema version: %w", err)
	}
	return applied, checkVersions("database", applied)
}

type newerError struct {
	what            string
	stored, highest int64
}

func (e *newerError) Error() string {
	return fmt.Sprintf("the %s has schema version %d, which this Ingot does not know (its last is %d): use a newer Ingot", e.what, e.stored, e.highest)
}

func checkVersions(what string, versions []int64) error {
	known := slices.Sorted(maps.Keys(migrations()))
	for _, version := range slices.Backward(versions) {
		if !slices.Contains(known, version) {
			return &newerError{what, version, slices.Max(known)}
		}
	}
	return nil
}

func (s schema) apply(versions []int64) error {
	if err := s.exec(`CREATE TABLE IF NOT EXISTS schema_versions (version_id BIGINT PRIMARY KEY)`); err != nil {
		return err
	}
	// SQLite's indexes put NULL first unasked, and cannot be told to.
	postgresOnly, nullsFirst := "--", ""
	if s.isPostgres() {
		postgresOnly, nullsFirst = "", " NULLS FIRST"
	}
	all, types := migrations(), strings.NewReplacer("{id}", s.idType, "{blob}", s.blobType, "{as json}", s.asJSON, "{postgres only}", postgresOnly, "{nulls first}", nullsFirst)
	for _, version := range versions {
		if err := s.exec(types.Replace(all[version])); err != nil {
			return fmt.Errorf("cannot migrate the database to version %d: %w", version, err)
		}
	}
	// They are recorded last, because a migration may change this table too.
	for _, version := range versions {
		if err := s.exec(`INSERT INTO schema_versions (version_id) VALUES ($1)`, version); err != nil {
			return err
		}
	}
	return nil
}

// migrate brings the schema up to date, wholly or not at all.
func migrate(ctx context.Context, db *sql.DB, d dialect) error {
	return withSchema(ctx, db, d, nil, func(s schema) error {
		if err := s.lock(); err != nil {
			return err
		}
		applied, err := s.versions()
		if err != nil {
			return err
		}
		missing := slices.DeleteFunc(slices.Sorted(maps.Keys(migrations())), func(v int64) bool { return slices.Contains(applied, v) })
		if len(missing) > 0 {
			if err := s.apply(missing); err != nil {
				return err
			}
		}
		return s.markRestored()
	})
}

package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"strings"

	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrate brings the schema up to date. Each file is one version, in name
// order, written once for both databases.
func migrate(ctx context.Context, db *sql.DB, d dialect) error {
	files, err := migrationFiles.ReadDir("migrations")
	if err != nil {
		return err
	}
	types := strings.NewReplacer("{id}", d.idType, "{blob}", d.blobType)
	var migrations []*goose.Migration
	for i, file := range files {
		text, err := migrationFiles.ReadFile("migrations/" + file.Name())
		if err != nil {
			return err
		}
		up := func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, types.Replace(string(text)))
			return err
		}
		migrations = append(migrations, goose.NewGoMigration(int64(i+1), &goose.GoFunc{RunTx: up}, nil))
	}
	provider, err := goose.NewProvider(goose.Dialect(d.name), db, nil,
		goose.WithGoMigrations(migrations...), goose.WithDisableGlobalRegistry(true), goose.WithTableName("schema_versions"))
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("cannot read the database's schema version: %w", err)
	}
	if stored > known {
		return fmt.Errorf("the database has schema version %d, but this Ingot knows only %d: use a newer Ingot", stored, known)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("cannot migrate the database: %w", err)
	}
	return nil
}

package store

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// sqlitePath returns the database's file, or "" if it is PostgreSQL.
func (o Options) sqlitePath() (string, error) {
	scheme, rest, _ := strings.Cut(o.URL, "://")
	switch {
	case o.URL == "":
		return filepath.Abs(filepath.Join(o.Dir, "ingot.db"))
	case scheme == "sqlite" && len(rest) > 1 && rest[0] == '/':
		// As in ironic.conf, three slashes start a relative path and four an absolute one.
		return filepath.Abs(rest[1:])
	case scheme == "postgres" || scheme == "postgresql":
		if _, err := url.Parse(o.URL); err != nil {
			return "", errors.New("the database URL is malformed; percent-encode special characters in its password")
		}
		return "", nil
	}
	return "", errors.New("the database URL must start with sqlite:/// or postgres://")
}

// CheckURL refuses a URL that names no kind of database that Ingot has.
func (o Options) CheckURL() error {
	_, err := o.sqlitePath()
	return err
}

func openBackend(ctx context.Context, opts Options) (backend, error) {
	path, err := opts.sqlitePath()
	switch {
	case err != nil:
		return nil, err
	case path == "":
		return openPostgres(ctx, opts.URL)
	}
	if err := refuseNewer(ctx, path); err != nil {
		return nil, err
	}
	return openSQLite(ctx, path)
}

// refuseNewer looks without writing, since merely closing a connection that
// may write moves the log into the file. Other faults show when it is opened.
func refuseNewer(ctx context.Context, path string) error {
	mode := "mode=ro"
	if _, err := os.Stat(path + "-wal"); err != nil {
		mode = "immutable=1&mode=ro" // This makes no log.
	}
	err := withSQLite(ctx, path, mode, func(s schema) error {
		_, err := s.versions()
		return err
	})
	if _, newer := errors.AsType[*newerError](err); newer {
		return err
	}
	return nil
}

// withSQLite runs a transaction on a file, apart from any server.
func withSQLite(ctx context.Context, path, parameters string, fn func(schema) error) error {
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: parameters + "&_pragma=busy_timeout(10000)"}).String())
	if err != nil {
		return err
	}
	return errors.Join(withSchema(ctx, db, new(sqlite).dialect(), nil, fn), db.Close())
}

// withPostgres runs a transaction on a connection of its own.
func withPostgres(ctx context.Context, url string, opts *sql.TxOptions, fn func(schema) error) error {
	config, err := postgresConfig(url)
	if err != nil {
		return err
	}
	if opts != nil && opts.ReadOnly && namesOneHost(config) {
		config.ValidateConnect = nil // A backup may be made from a standby.
	}
	db, err := connectPostgres(ctx, config)
	if err != nil {
		return err
	}
	defer db.Close()
	return withSchema(ctx, db, new(postgres).dialect(), opts, fn)
}

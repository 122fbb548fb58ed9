package store

import (
	"compress/gzip"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// notCopied are the tables that speak only of running servers, or of the schema.
var notCopied = []string{"servers", "receipts", "schema_versions"}

// keyFiles are those of the data folder that a backup holds.
var keyFiles = []string{keyFile, "agent-tls.pem"}

type tableColumn struct {
	name string
	blob bool
}

type tableLayout struct {
	name    string
	columns []tableColumn
}

func (t tableLayout) names() []string {
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = c.name
	}
	return names
}

// layoutOf lists the tables that some migrations make, by running them in
// memory. So a new table is in backups at once, and another program's never is.
func layoutOf(ctx context.Context, versions []int64) (tables []tableLayout, err error) {
	err = withSQLite(ctx, "/layout", "mode=memory", func(s schema) error {
		if err := s.apply(versions); err != nil {
			return err
		}
		names, err := listOf[string](s, `SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY rowid`)
		if err != nil {
			return err
		}
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return slices.Contains(notCopied, name) }) {
			columns, err := listOf[string](s, `SELECT name || ' ' || type FROM pragma_table_info($1) ORDER BY cid`, name)
			if err != nil {
				return err
			}
			table := tableLayout{name: name}
			for _, c := range columns {
				name, kind, _ := strings.Cut(c, " ")
				table.columns = append(table.columns, tableColumn{name, kind == s.blobType})
			}
			tables = append(tables, table)
		}
		return nil
	})
	return tables, err
}

// Backup writes the database, as it is at one instant, and its keys to w.
// Servers may be running. It changes nothing, not even an old schema.
func Backup(ctx context.Context, opts Options, w io.Writer) (contents Contents, err error) {
	dump := func(s schema) (err error) {
		contents, err = s.dump(opts.Dir, w)
		return err
	}
	path, err := opts.sqlitePath()
	if err != nil {
		return contents, err
	}
	if path == "" {
		err = withPostgres(ctx, opts.URL, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, dump)
	} else if _, err = os.Stat(path); err != nil {
		err = fmt.Errorf("there is no database to read (for PostgreSQL, give --database): %w", err)
	} else {
		err = withSQLite(ctx, path, "mode=ro", dump)
	}
	return contents, err
}

func (s schema) dump(dir string, w io.Writer) (contents Contents, err error) {
	header := archiveHeader{Format: archiveFormat, Created: model.Now()}
	if header.Versions, err = s.versions(); err != nil {
		return contents, err
	}
	if len(header.Versions) == 0 {
		return contents, errors.New("no Ingot server has used this database, so there is nothing to copy")
	}
	if header.Keys, err = s.keys(dir); err != nil {
		return contents, err
	}
	tables, err := layoutOf(s.ctx, header.Versions)
	if err != nil {
		return contents, err
	}
	packed := gzip.NewWriter(w)
	out := json.NewEncoder(packed)
	out.SetEscapeHTML(false)
	if err := out.Encode(header); err != nil {
		return contents, err
	}
	contents = Contents{Created: header.Created, Rows: map[string]int{}}
	total := 0
	for _, table := range tables {
		if contents.Rows[table.name], err = s.dumpTable(table, out); err != nil {
			return contents, fmt.Errorf("cannot copy the table %s: %w", table.name, err)
		}
		total += contents.Rows[table.name]
	}
	if err := out.Encode(section{Total: &total}); err != nil {
		return contents, err
	}
	return contents, packed.Close()
}

// keys refuses a sealing key with which the backup could never be opened.
func (s schema) keys(dir string) (map[string][]byte, error) {
	digest, err := listOf[string](s, keyDigestQuery)
	if err != nil {
		return nil, err
	}
	if len(digest) == 0 {
		return nil, errors.New("no Ingot server has finished starting on this database, so there is nothing to copy")
	}
	if _, _, err := readKey(dir, digest[0]); err != nil {
		return nil, err
	}
	keys := map[string][]byte{}
	for _, name := range keyFiles {
		if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			keys[name] = data
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return keys, nil
}

func (s schema) dumpTable(table tableLayout, out *json.Encoder) (count int, err error) {
	if err := out.Encode(section{Table: table.name, Columns: table.names()}); err != nil {
		return 0, err
	}
	rows, err := s.tx.QueryContext(s.ctx, "SELECT "+strings.Join(table.names(), ", ")+" FROM "+table.name) //nolint:gosec // The names come from the migrations.
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	row, targets := make([]any, len(table.columns)), make([]any, len(table.columns))
	for i := range row {
		targets[i] = &row[i]
	}
	for ; rows.Next(); count++ {
		if err := rows.Scan(targets...); err != nil {
			return count, err
		}
		encodeRow(row, table.columns)
		if err := out.Encode(row); err != nil {
			return count, err
		}
	}
	return count, rows.Err()
}

// Move copies a stopped server's SQLite database into an empty PostgreSQL one.
// The data folder keeps its keys, and the old database stays as it is.
func Move(ctx context.Context, from Options, url string) (contents Contents, err error) {
	to := Options{Dir: from.Dir, URL: url}
	source, err := from.sqlitePath()
	target, badTarget := to.sqlitePath()
	switch {
	case err != nil || badTarget != nil:
		return contents, errors.Join(err, badTarget)
	case source == "" || target != "":
		return contents, errors.New("a database can be moved only from SQLite to PostgreSQL; for any other way, back it up and restore it")
	}
	if _, err := os.Stat(source); err != nil {
		return contents, fmt.Errorf("there is no database to move: %w", err)
	}
	lock, err := lockFile(source + ".lock")
	if err != nil {
		return contents, fmt.Errorf("stop the server first, or what it writes meanwhile is lost: %w", err)
	}
	defer lock.Close()
	archive, err := os.CreateTemp(from.Dir, ".move-*")
	if err != nil {
		return contents, err
	}
	defer archive.Close()
	// It holds the keys, so not even a crash may leave it behind.
	if err := os.Remove(archive.Name()); err != nil {
		return contents, err
	}
	if _, err := Backup(ctx, from, archive); err != nil {
		return contents, err
	}
	return restore(ctx, to, archive, Resume, false)
}

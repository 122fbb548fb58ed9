package store

import (
	"path/filepath"
	"testing"

	"github.com/ingot-metal/ingot/internal/store/storetest"
)

func TestNodesThatWereOnlyImportedGetTheMark(t *testing.T) {
	// A node's state is older than its record only if it came with an import.
	const rows = `
	INSERT INTO nodes (uuid, name, created_at, provision_updated_at, driver, provision_state,
		maintenance, protected, retired, disable_power_off, console_enabled) VALUES
		('1', 'imported', 5, NULL, 'x', 'active', 0, 0, 0, 0, 0), ('2', 'trimmed', 5, 1, 'x', 'active', 0, 0, 0, 0, 0),
		('3', 'worked-on', 5, 1, 'x', 'active', 0, 0, 0, 0, 0), ('4', 'own', 5, 9, 'x', 'active', 0, 0, 0, 0, 0);
	INSERT INTO history (uuid, created_at, node_uuid, severity, event_type, event, duration) VALUES
		('a', 1, '1', 'INFO', 'import', '', 0), ('b', 1, '1', 'INFO', 'monitoring', '', 0), ('c', 1, '2', 'INFO', 'monitoring', '', 0),
		('d', 1, '3', 'INFO', 'import', '', 0), ('e', 1, '3', 'INFO', 'request', '', 0)`
	released := func(s schema) error {
		if err := s.apply([]int64{1, 2, 3, 4, 5, 6, 7}); err != nil {
			return err
		}
		return s.exec(rows)
	}
	for _, url := range []string{"", storetest.StartPostgres(t).NewDatabase(t)} {
		f, dir := &fixture{T: t}, t.TempDir()
		if url == "" {
			f.must(withSQLite(t.Context(), filepath.Join(dir, "ingot.db"), "_pragma=synchronous(OFF)", released))
		} else {
			f.must(withPostgres(t.Context(), url, nil, released))
		}
		f.open(Options{Dir: dir, URL: url, Host: "here"})
		for name, want := range map[string]bool{"imported": true, "trimmed": true, "worked-on": false, "own": false} {
			n, err := Nodes.Get(f.read(), name)
			f.must(err)
			f.equal([]any{name, n.Stale.Imported}, []any{name, want})
		}
		f.must(f.Close())
	}
}

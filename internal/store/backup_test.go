package store

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func opened(t *testing.T, url string) *fixture {
	f := &fixture{T: t}
	f.open(Options{Dir: t.TempDir(), URL: url, Host: "here"})
	t.Cleanup(func() { _ = f.Close() })
	return f
}

// fill stores what is awkward to copy.
func (f *fixture) fill() {
	child := f.add(model.Node{Name: "child", Description: "it's \"?\" $1 \\x00 <é>\n\u2028", DriverInfo: `{"password":"kept"}`})
	f.write(func(tx *Tx) error {
		for range 20 {
			if err := Nodes.Insert(tx, &model.Node{Driver: "x", State: lifecycle.Enroll}); err != nil {
				return err
			}
		}
		return errors.Join(tx.AddServer("lease", time.Hour),
			Operations.Insert(tx, &model.Operation{NodeUUID: child.UUID, Work: lifecycle.CleanWork, Owner: "lease", Plan: []model.Step{{Name: "step"}}}),
			tx.Record(child, model.Event{Duration: 1<<62 + 1}))
	})
	parent := f.add(model.Node{Name: "parent"})
	f.change(child.UUID, func(n *model.Node) { n.Parent = parent.UUID })
}

func (f *fixture) backup() []byte {
	f.Helper()
	var archive bytes.Buffer
	_, err := Backup(f.Context(), f.opts, &archive)
	f.must(err)
	return archive.Bytes()
}

func unpacked(t testing.TB, archive []byte) string {
	plain, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(plain)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func packed(text string) []byte {
	var archive bytes.Buffer
	w := gzip.NewWriter(&archive)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return archive.Bytes()
}

// rowsOf leaves out the header, and the order, which a database chooses.
func rowsOf(t *testing.T, archive []byte) []string {
	return slices.Sorted(slices.Values(strings.Split(unpacked(t, archive), "\n")[1:]))
}

// isCopyOf opens what was restored, and sees that it is whole and can grow.
func (f *fixture) isCopyOf(opts Options, archive []byte, restored int) {
	f.Helper()
	f.open(opts)
	defer f.Close()
	marked, err := Nodes.Count(f.read(), Flag("restored", true))
	f.equal([]any{marked, err}, []any{restored, nil})
	f.write(func(tx *Tx) error { return tx.exec(`UPDATE nodes SET restored = 0`) })
	f.equal(rowsOf(f.T, f.backup()), rowsOf(f.T, archive))
	child, err := Nodes.Get(f.read(), "child")
	f.must(err)
	info, err := f.read().Reveal(child.UUID, DriverInfo, child.DriverInfo)
	f.equal([]any{info.Text("password"), err}, []any{"kept", nil})
	orphans, err := Operations.Where(f.read(), Orphaned())
	f.equal([]any{orphans[0].Plan[0].Name, err}, []any{"step", nil})
	f.equal(f.add(model.Node{}).ID, int64(23))
	f.write(func(tx *Tx) error { return Nodes.Delete(tx, child) })
	left, err := Operations.Count(f.read())
	f.equal([]any{left, err}, []any{0, nil})
}

func copiesAreWhole(t *testing.T, newURL func(testing.TB) string) {
	for _, url := range []string{"", newURL(t)} {
		from := opened(t, url)
		from.fill()
		archive := from.backup()
		for _, url := range []string{"", newURL(t)} {
			to := Options{Dir: filepath.Join(t.TempDir(), "new", "folder"), URL: url}
			_, err := Restore(t.Context(), to, bytes.NewReader(archive), "")
			from.refused(err, "--operations halt")
			contents, err := Restore(t.Context(), to, bytes.NewReader(archive), Resume)
			from.equal([]any{contents.Rows["nodes"], err}, []any{22, nil})
			(&fixture{T: t}).isCopyOf(to, archive, 22)
			_, err = Restore(t.Context(), to, bytes.NewReader(archive), Resume)
			from.refused(err, "overwrit")
		}
	}
}

func (f *fixture) refused(err error, part string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		f.Fatalf("got %v, want an error with %q", err, part)
	}
}

func moving(t *testing.T, newURL func(testing.TB) string) {
	f, url := opened(t, ""), newURL(t)
	f.fill()
	archive, opts := f.backup(), f.opts
	_, err := Move(t.Context(), opts, url)
	f.refused(err, "stop the server first")
	f.must(f.Close())
	f.Store = &Store{}
	_, err = Move(t.Context(), opts, "sqlite:///other.db")
	f.refused(err, "only from SQLite to PostgreSQL")
	_, err = Move(t.Context(), opts, url)
	f.must(err)
	(&fixture{T: t}).isCopyOf(Options{Dir: opts.Dir, URL: url}, archive, 0)
	_, err = Move(t.Context(), opts, url)
	f.refused(err, "overwrit")
}

// Each transaction adds a node with its port, so a backup has as many of each.
func backupsAreOfOneInstant(t *testing.T, newURL func(testing.TB) string) {
	for _, url := range []string{"", newURL(t)} {
		f, stop := opened(t, url), make(chan struct{})
		var writing sync.WaitGroup
		writing.Go(func() {
			for i := 0; ; i++ {
				select {
				case <-stop:
					return
				default:
				}
				if err := f.Write(t.Context(), func(tx *Tx) error {
					n := &model.Node{Driver: "x", State: lifecycle.Enroll}
					return errors.Join(Nodes.Insert(tx, n), Ports.Insert(tx, &model.Port{NodeUUID: n.UUID, Address: fmt.Sprint(i)}))
				}); err != nil {
					t.Error(err)
				}
			}
		})
		for last, grew := 0, 0; grew < 3; {
			contents, err := Backup(t.Context(), f.opts, io.Discard)
			if err != nil || contents.Rows["nodes"] != contents.Rows["ports"] {
				t.Error(contents.Rows, err)
				break
			}
			if contents.Rows["nodes"] > last {
				last, grew = contents.Rows["nodes"], grew+1
			}
		}
		close(stop)
		writing.Wait()
	}
}

func badBackupsChangeNothing(t *testing.T, newURL func(testing.TB) string) {
	f := opened(t, "")
	f.fill()
	good := f.backup()
	text := unpacked(t, good)
	child, err := Nodes.Get(f.read(), "child")
	f.must(err)
	edited := func(from, to string) []byte { return packed(strings.Replace(text, from, to, 1)) }
	type bad struct {
		archive []byte
		reason  string
	}
	all := []bad{
		{nil, "not an Ingot backup"}, {packed("{}\n"), "not an Ingot backup"},
		{packed(text[:strings.LastIndex(text, "{")]), "rows are missing"}, {append(slices.Clone(good), good...), "after its end"},
		{edited(`"schema_versions":[`, `"schema_versions":[9999,`), "use a newer Ingot"}, {edited(archiveFormat, "ingot-backup-9"), "use a newer Ingot"},
		{edited(`"table":"ports"`, `"table":"ports; DROP"`), "table that its schema lacks"},
		{edited(`"key_digest","`, `"key_digest","0`), "not the key"},
		{edited(child.UUID, "another"), "nodes|belongs to nothing|foreign key"},
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 40 {
		flipped := slices.Clone(good)
		flipped[10+random.IntN(len(good)-20)] ^= 1 << random.IntN(8) // The first ten bytes are gzip's own.
		all = append(all, bad{flipped, "damaged|newer"}, bad{good[:random.IntN(len(good))], "damaged"})
	}
	for _, url := range []string{"", newURL(t)} {
		to := Options{Dir: filepath.Join(t.TempDir(), "new"), URL: url}
		for i, b := range all {
			_, err := Restore(t.Context(), to, bytes.NewReader(b.archive), Resume)
			if err == nil || !slices.ContainsFunc(strings.Split(b.reason, "|"), func(part string) bool { return strings.Contains(err.Error(), part) }) {
				t.Fatalf("archive %d: got %v, want %q", i, err, b.reason)
			}
			if _, err := os.Stat(to.Dir); !errors.Is(err, fs.ErrNotExist) {
				t.Fatalf("archive %d left the data folder behind", i)
			}
		}
		other := Options{Dir: t.TempDir(), URL: url}
		f.must(os.WriteFile(filepath.Join(other.Dir, keyFile), []byte("another"), 0o600))
		_, err = Restore(t.Context(), other, bytes.NewReader(good), Resume)
		f.refused(err, "differs from the backup's")
		_, err = Restore(t.Context(), to, bytes.NewReader(good), Resume)
		f.must(err)
	}
	f.must(os.WriteFile(filepath.Join(f.opts.Dir, keyFile), bytes.Repeat([]byte("0"), 64), 0o600))
	_, err = Backup(t.Context(), f.opts, io.Discard)
	f.refused(err, "not the key")
}

func TestANewerFileIsLeftByteForByte(t *testing.T) {
	f := opened(t, "")
	f.write(func(tx *Tx) error {
		return tx.exec(`INSERT INTO schema_versions (version_id) VALUES (9999)`)
	})
	read := func(dir string) map[string]string {
		files := map[string]string{}
		for _, name := range []string{"ingot.db", "ingot.db-wal", keyFile} {
			if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
				files[name] = string(data)
			}
		}
		return files
	}
	// This is what a crash leaves: the newer version is only in the log.
	crashed, stopped := t.TempDir(), f.opts.Dir
	for name, data := range read(stopped) {
		f.must(os.WriteFile(filepath.Join(crashed, name), []byte(data), 0o600))
	}
	f.must(f.Close())
	f.Store = &Store{}
	for _, dir := range []string{crashed, stopped} {
		before := read(dir)
		_, err := Open(t.Context(), Options{Dir: dir})
		f.refused(err, "use a newer Ingot")
		if !maps.Equal(read(dir), before) {
			t.Errorf("the files have changed (after a crash: %v)", dir == crashed)
		}
	}
}

func FuzzArchive(f *testing.F) {
	f.Add(`{"format":"` + archiveFormat + `"}` + "\n" + `{"table":"t","columns":["a","b"]}` + "\n" + `[1,"AA=="]` + "\n" + `{"total_rows":1}` + "\n")
	f.Fuzz(func(t *testing.T, text string) {
		a, err := openArchive(bytes.NewReader(packed(text)))
		if err != nil {
			return
		}
		seen := 0
		_, err = a.walk(func(section) error { return nil }, func(line []byte) error {
			seen++
			_, err := decodeRow(line, []tableColumn{{name: "a"}, {name: "b", blob: true}})
			return err
		})
		if lines := strings.Count(text, "\n["); err == nil && seen != lines {
			t.Errorf("%d of %d rows were read", seen, lines)
		}
	})
}

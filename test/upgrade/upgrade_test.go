// Package upgrade tests that this Ingot opens what earlier ones have written.
// Each folder of testdata is a filled database of one schema. To make that of
// the present schema, run: go test ./test/upgrade -update
package upgrade

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/cli"
	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model/attest"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/server"
	"github.com/ingot-metal/ingot/internal/server/servertest"
	"github.com/ingot-metal/ingot/internal/store"
	"github.com/ingot-metal/ingot/internal/store/storetest"
	"github.com/ingot-metal/ingot/internal/sys/porttest"
)

var update = flag.Bool("update", false, "make the fixture of the present schema")

// The files of a fixture.
const (
	databaseFile = "ingot.db.gz"
	backupFile   = "ingot.backup"
	keyFile      = "seal.key"
	recordFile   = "record.json"
)

// record is what the server that made a fixture showed.
type record struct {
	Rows     map[string]int
	AgentPin string
	// Replies holds the answer to a GET of each path.
	Replies map[string]any
}

const (
	password = "fixture-password"
	token    = "fixture-token"
)

func TestEveryFixtureOpensWhole(t *testing.T) {
	if *update {
		makeFixture(t)
	}
	fixtures, _ := filepath.Glob("testdata/schema-*")
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	postgres := storetest.StartPostgres(t)
	for _, fixture := range fixtures {
		for way, prepare := range map[string]func(t *testing.T, dir string) (database string){
			"opened": func(t *testing.T, dir string) string {
				unpack(t, fixture, dir)
				return ""
			},
			"migrated to PostgreSQL": func(t *testing.T, dir string) string {
				unpack(t, fixture, dir)
				database := postgres.NewDatabase(t)
				run(t, "migrate", "--data-dir", dir, "--to", database)
				return database
			},
			"with a new seal key": func(t *testing.T, dir string) string {
				unpack(t, fixture, dir)
				return rotated(t, dir, "")
			},
			"with a new seal key on PostgreSQL": func(t *testing.T, dir string) string {
				unpack(t, fixture, dir)
				database := postgres.NewDatabase(t)
				run(t, "migrate", "--data-dir", dir, "--to", database)
				return rotated(t, dir, database)
			},
			"restored to SQLite": func(t *testing.T, dir string) string {
				run(t, "restore", "--data-dir", dir, "--operations", "resume", filepath.Join(fixture, backupFile))
				return ""
			},
			"restored to PostgreSQL": func(t *testing.T, dir string) string {
				database := postgres.NewDatabase(t)
				run(t, "restore", "--data-dir", dir, "--database", database, "--operations", "resume", filepath.Join(fixture, backupFile))
				return database
			},
		} {
			t.Run(filepath.Base(fixture)+"/"+way, func(t *testing.T) {
				dir := t.TempDir()
				start(t, dir, prepare(t, dir)).isWhole(fixture)
			})
		}
	}
}

func (s site) isWhole(fixture string) {
	var want record
	must(s.T, json.Unmarshal(read(s.T, fixture, recordFile), &want))
	rows := s.backUp(filepath.Join(s.TempDir(), "copy"))
	for table, count := range want.Rows {
		if got, kept := rows[table]; kept && got != count {
			s.Errorf("the table %s has %d rows, not %d", table, got, count)
		}
	}
	for path, reply := range want.Replies {
		if got := s.get(path); !includes(got, reply) {
			s.Errorf("%s:\n got %v\nwant %v", path, got, reply)
		}
	}

	db := s.Services.Store
	m, err := s.Services.Machines.Load(s.Context(), "active")
	must(s.T, err)
	drive, err := db.Read(s.Context()).Reveal(m.Node.UUID, store.InstanceInfo, m.Node.InstanceInfo)
	must(s.T, err)
	kept, err := db.Read(s.Context()).AgentToken(m.Node.UUID)
	must(s.T, err)
	if m.Target.Info.Text("fake_password") != password || !strings.Contains(drive.JSON(), password) || kept != token || db.Roster().Self.AgentPin != want.AgentPin {
		s.Error("a secret or the agents' certificate has changed")
	}
	certificates, err := store.Certificates.Where(db.Read(s.Context()))
	must(s.T, err)
	_, keys, err := db.CertificateKeys(s.Context())
	must(s.T, err)
	_, err = attest.Verify([]byte(certificates[0].Document), keys...)
	must(s.T, err)

	s.provision("held", `"unhold"`, lifecycle.Manageable)
	if settings := s.get("/v1/nodes/held/bios/AfterTheHold"); settings == nil {
		s.Error("the parked operation did not go on")
	}
	s.provision("active", `"deleted"`, lifecycle.Available)
	s.send("POST /v1/nodes", `{"driver":"fake-hardware"}`)
}

// includes allows a later version to show more than the one that made want.
func includes(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		members, _ := got.(map[string]any)
		for name, value := range want {
			if member, present := members[name]; !present || !includes(member, value) {
				return false
			}
		}
		return members != nil
	case []any:
		items, _ := got.([]any)
		return slices.EqualFunc(items, want, includes)
	}
	return reflect.DeepEqual(got, want)
}

// rotated gives a database a new seal key, as if the command had died before it could put the file in place.
func rotated(t *testing.T, dir, database string) string {
	old := read(t, dir, "seal.key")
	must(t, store.RotateSealKey(t.Context(), store.Options{Dir: dir, URL: database}))
	key := filepath.Join(dir, "seal.key")
	must(t, os.Rename(key, key+".new"))
	must(t, os.WriteFile(key, old, 0o600))
	if _, err := store.Open(t.Context(), store.Options{Dir: dir, URL: database}); err == nil {
		t.Fatal("the old key still opens the database")
	}
	must(t, os.Rename(key+".new", key+".next"))
	return database
}

func TestRestoredOperationsCanBeHalted(t *testing.T) {
	fixtures, _ := filepath.Glob("testdata/schema-*")
	dir := t.TempDir()
	run(t, "restore", "--data-dir", dir, "--operations", "halt", filepath.Join(fixtures[0], backupFile))
	s := start(t, dir, "")
	if n := s.await("held", lifecycle.CleanFailed); !n.Maintenance || !strings.Contains(n.LastError, "restored from a backup") {
		t.Errorf("the node is %s", n.Raw)
	}
	if settings := s.get("/v1/nodes/held/bios"); !includes(settings, map[string]any{"bios": []any{}}) {
		t.Errorf("a step has run: %v", settings)
	}
}

func TestARestoredRolloutIsPaused(t *testing.T) {
	fixtures, _ := filepath.Glob("testdata/schema-*")
	before, after, backup := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), backupFile)
	unpack(t, fixtures[len(fixtures)-1], before)
	s := start(t, before, "")
	s.send("POST /ingot/v1/rollouts/deferred/resume", "{}")
	run(t, "backup", "--data-dir", before, backup)
	run(t, "restore", "--data-dir", after, "--operations", "resume", backup)
	if r := start(t, after, "").get("/ingot/v1/rollouts/deferred"); !includes(r, map[string]any{"state": "paused", "reason": "it was restored from a backup"}) {
		t.Errorf("the rollout is %v", r)
	}
}

type site struct {
	*testing.T
	*servertest.Server
}

func start(t *testing.T, dir, database string) site {
	conf := fmt.Sprintf("[DEFAULT]\nhost = fixture\n[netboot]\nboot_address = 127.0.0.1\ntftp_port = 0\nhttp_port = %d\nagent_port = %d\n", porttest.Free(t), porttest.Free(t))
	if database != "" {
		conf += "[database]\nconnection = " + database + "\n"
	}
	s := site{t, servertest.Start(t, servertest.Options{Dir: dir, Conf: conf})}
	s.get("/v1")
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return data
}

func unpack(t *testing.T, fixture, dir string) {
	plain, err := gzip.NewReader(bytes.NewReader(read(t, fixture, databaseFile)))
	must(t, err)
	data, err := io.ReadAll(plain)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "ingot.db"), data, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, keyFile), read(t, fixture, keyFile), 0o600))
}

// run runs backup, restore or migrate, and returns the counts of rows.
func run(t *testing.T, args ...string) map[string]int {
	t.Helper()
	var out bytes.Buffer
	root := cli.New()
	root.AddCommand(server.DataCommands()...)
	root.SetArgs(append(args, "-o", "json"))
	root.SetOut(&out)
	must(t, root.ExecuteContext(t.Context()))
	var contents store.Contents
	must(t, json.Unmarshal(out.Bytes(), &contents))
	return contents.Rows
}

func (s site) backUp(path string) map[string]int {
	return run(s.T, "backup", "--data-dir", s.Dir, "--config-file", filepath.Join(s.Dir, "ironic.conf"), path)
}

func (s site) get(path string) (reply any) {
	s.Helper()
	must(s.T, s.Client.Do(s.Context(), "GET", path, nil, &reply))
	return reply
}

func (s site) send(request, body string) (uuid string) {
	s.Helper()
	method, path, _ := strings.Cut(request, " ")
	var created struct{ UUID string }
	var reply any
	if method == "POST" {
		reply = &created
	}
	must(s.T, s.Client.Do(s.Context(), method, path, json.RawMessage(body), reply))
	return created.UUID
}

func (s site) await(node string, state lifecycle.State) *client.Node {
	s.Helper()
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(2 * time.Millisecond) {
		n, err := s.Client.GetNode(s.Context(), node)
		must(s.T, err)
		if n.ProvisionState == state && n.Reservation == "" && n.TargetPowerState == "" {
			return n
		} else if time.Now().After(giveUp) {
			s.Fatalf("%s is in %q, not %q: %s", node, n.ProvisionState, state, n.LastError)
		}
	}
}

func (s site) provision(node, target string, state lifecycle.State) {
	s.Helper()
	s.send("PUT /v1/nodes/"+node+"/states/provision", `{"target":`+target+`}`)
	s.await(node, state)
}

package apply

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/manifest"
	"github.com/ingot-metal/ingot/internal/store"
	"github.com/ingot-metal/ingot/internal/store/storetest"
)

var fullSize = flag.Bool("full-size", false, "also apply the largest fleet that one request holds")

func TestDryRun(t *testing.T) {
	postgres := storetest.StartPostgres(t)
	for name, test := range map[string]func(*testing.T, site){"takes no lock": dryRunTakesNoLock, "answers as the real run": dryRunAnswersAlike} {
		t.Run(name+" on SQLite", func(t *testing.T) { test(t, start(t, "")) })
		t.Run(name+" on PostgreSQL", func(t *testing.T) { test(t, start(t, "[database]\nconnection = "+postgres.NewDatabase(t))) })
	}
}

// Locks work both ways: a dry run that ends while a transaction holds its node,
// and SQLite's writer, takes neither.
func dryRunTakesNoLock(t *testing.T, s site) {
	s.ingot(0, "apply -", "name,driver\nheld,fake-hardware")
	id := s.get("nodes/held").Text("uuid")
	ctx, release := context.WithTimeout(t.Context(), 20*time.Second)
	var writer sync.WaitGroup
	defer writer.Wait()
	defer release()
	holding := make(chan struct{})
	writer.Go(func() {
		err := s.Services.Store.Write(t.Context(), func(tx *store.Tx) error {
			_, err := store.Nodes.Get(tx.Reader, id)
			close(holding)
			// PostgreSQL would end a transaction that is idle.
			for err == nil && ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond)
				_, err = store.Nodes.Count(tx.Reader)
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	})
	<-holding
	s.ingot(0, "apply - --dry-run", "name,driver,description\nheld,fake-hardware,new\nother,fake-hardware", "1 to create, 1 to change")
	s.do(http.MethodPost, "/ingot/v1/import", `{"dry_run":true,"records":[{"kind":"node","fields":{"uuid":"`+id+`"}}]}`)
	if ctx.Err() != nil {
		t.Error("the dry run waited for a transaction")
	}
}

func dryRunAnswersAlike(t *testing.T, s site) {
	const id, instance = `"uuid":"6a9a47d5-1c7b-4f5e-9d0e-0d6f2a3c4b5e"`, `"instance_uuid":"7a9a47d5-1c7b-4f5e-9d0e-0d6f2a3c4b5e"`
	node := func(fields string) string {
		return `{"kind":"node","fields":{"driver":"fake-hardware",` + fields + `}}`
	}
	const port = `,{"kind":"port","within":1,"fields":{"address":"52:54:00:00:00:01"}}`
	for _, c := range []struct{ route, records, want string }{
		{"apply", node(`"name":"a","driver_info":{"fake_password":"one"},`+instance) + port, `"action":"create"`},
		{"apply", node(`"name":"a","driver_info":{"fake_password":"one"}`) + port, `"unchanged":2`},
		{"apply", node(`"name":"a","driver_info":{"fake_password":"two"}`), `"field":"driver_info.fake_password"`},
		{"apply", node(`"name":"b",` + instance), "A node with instance_uuid"},
		{"apply", node(`"name":"b"`) + port, "belongs to node a"},
		{"apply", node(`"name":"b","conductor_group":"nowhere"`), "nowhere"},
		{"import", node(id + `,"name":"a","provision_state":"manageable"`), "A node with name a"},
		{"import", node(id + `,"name":"c","provision_state":"manageable"`), `"action":"create"`},
		{"import", node(id + `,"name":"c","provision_state":"available"`), `"action":"update"`},
	} {
		stored := func() model.Object { return s.get("nodes/detail") + s.get("ports/detail") }
		before := stored()
		dry := s.do(http.MethodPost, "/ingot/v1/"+c.route, `{"dry_run":true,"records":[`+c.records+`]}`)
		if after := stored(); after != before || dry.Text("applied") != "false" {
			t.Errorf("the dry run of %s changed\n%s\nto\n%s", c.records, before, after)
		}
		actual := s.do(http.MethodPost, "/ingot/v1/"+c.route, `{"records":[`+c.records+`]}`)
		// A new node gets another UUID in each run.
		anonymous := func(reply model.Object) string { return uuids.ReplaceAllString(string(reply.Without("applied")), "") }
		if anonymous(dry) != anonymous(actual) || !strings.Contains(string(dry), c.want) {
			t.Errorf("want %s in both answers to %s:\n%s\n%s", c.want, c.records, dry, actual)
		}
	}
}

var uuids = regexp.MustCompile(`[0-9a-f-]{36}`)

// sheet lists nodes with a port each.
func sheet(nodes int) string {
	var rows strings.Builder
	rows.WriteString("name,driver,mac,ipmi_address,ipmi_password\n")
	for i := range nodes {
		fmt.Fprintf(&rows, "n%d,fake-hardware,52:54:00:00:%02x:%02x,bmc%[1]d.example,secret\n", i, i>>8, i&0xff)
	}
	return rows.String()
}

func TestAProjectCannotHoldTheDatabaseForLong(t *testing.T) {
	hash, _ := bcrypt.GenerateFromPassword([]byte("pw"), bcrypt.MinCost)
	s := start(t, "[DEFAULT]\nauth_strategy = http_basic\nhttp_basic_auth_user_file = "+
		write(t, "htpasswd", fmt.Sprintf("root:%s\nann:%[1]s\n", hash))+"\n[ingot]\nuser_roles = root:admin,ann:admin@a")
	as := func(user string) []string {
		return []string{"apply", "-", "--url", strings.Replace(s.URL, "//", "//"+user+":pw@", 1)}
	}
	run(t, 1, sheet(501), as("ann"), "at most 1000 records")
	run(t, 1, sheet(501), append(as("ann"), "--dry-run"), "at most 1000 records")
	run(t, 0, sheet(501), as("root"), "1002 created")
}

func TestTheLargestFleet(t *testing.T) {
	if !*fullSize {
		t.Skip("it takes a minute; give -full-size")
	}
	s := start(t, "")
	s.ingot(0, "apply - --dry-run", sheet(manifest.MaxRecords/2), "50000 to create")
	s.ingot(0, "apply -", sheet(manifest.MaxRecords/2), "50000 created")
	s.ingot(0, "apply - --dry-run", sheet(1), "2 unchanged")
}

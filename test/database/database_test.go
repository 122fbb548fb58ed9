// Package database tests whole servers behind PgBouncer, and on a PostgreSQL
// that has a standby.
package database

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/server"
	"github.com/ingot-metal/ingot/internal/server/servertest"
	"github.com/ingot-metal/ingot/internal/store"
	"github.com/ingot-metal/ingot/internal/store/storetest"
)

type site struct {
	*testing.T
	*servertest.Server
}

func start(t *testing.T, url string) site {
	return site{t, servertest.Start(t, servertest.Options{Conf: "[database]\nconnection = " + url, Seams: server.Seams{Abrupt: true}})}
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// manage enrols a node, and takes it through an operation.
func (s site) manage(name string) {
	s.Helper()
	node := model.Object("").With("name", name).With("driver", "fake-hardware")
	s.must(s.Client.Do(s.Context(), http.MethodPost, "/v1/nodes", node, nil))
	s.must(s.Client.Do(s.Context(), http.MethodPut, "/v1/nodes/"+name+"/states/provision", model.Object(`{"target":"manage"}`), nil))
	_, err := s.Client.Wait(s.Context(), name, func(n *client.Node) bool { return n.ProvisionState == lifecycle.Manageable })
	s.must(err)
}

func (s site) health() int {
	s.Helper()
	reply, err := http.Get(s.URL + "/healthcheck")
	s.must(err)
	defer reply.Body.Close()
	return reply.StatusCode
}

func (s site) awaitHealth(want int) {
	s.Helper()
	for giveUp := time.Now().Add(30 * time.Second); s.health() != want; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(giveUp) {
			s.Fatalf("the health check never gave %d", want)
		}
	}
}

func TestPgBouncer(t *testing.T) {
	t.Parallel()
	postgres := storetest.StartPostgres(t)
	t.Run("session mode works", func(t *testing.T) {
		url := postgres.BehindPgBouncer(t, postgres.NewDatabase(t), "pool_mode = session")
		s := start(t, url)
		s.manage("n1")
		dryRun := model.Object(`{"dry_run":true,"records":[{"kind":"node","fields":{"name":"n1","description":"new"}}]}`)
		for range 2 {
			s.must(s.Client.Do(s.Context(), http.MethodPost, "/ingot/v1/apply", dryRun, nil))
		}
		s.manage("n2")
		_, err := store.Backup(t.Context(), store.Options{Dir: s.Dir, URL: url}, io.Discard)
		s.must(err)
	})
	for _, settings := range []string{
		"pool_mode = transaction", "pool_mode = statement", "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 5",
	} {
		t.Run(settings+" is refused", func(t *testing.T) {
			url := postgres.BehindPgBouncer(t, postgres.NewDatabase(t), settings)
			_, err := store.Open(t.Context(), store.Options{Dir: t.TempDir(), URL: url})
			if err == nil || !strings.Contains(err.Error(), "set PgBouncer's pool_mode to session") {
				t.Errorf("the start gave %v", err)
			}
		})
	}
}

func TestThePrimaryIsFoundAfterAnOutageAndAPromotion(t *testing.T) {
	t.Parallel()
	primary := storetest.StartPostgres(t)
	database := primary.NewDatabase(t)
	standby := primary.StartStandby(t)
	s := start(t, storetest.OnHosts(t, database, primary, standby))
	s.manage("first")

	primary.Stop(syscall.SIGINT)
	for range 2 {
		if status := s.health(); status != http.StatusServiceUnavailable {
			t.Errorf("with only a standby, the health check gives %d", status)
		}
	}
	_, err := store.Backup(t.Context(), store.Options{Dir: s.Dir, URL: storetest.OnHosts(t, database, standby)}, io.Discard)
	s.must(err)
	primary.Start(t)
	s.awaitHealth(http.StatusOK)
	s.manage("after-the-outage")

	primary.Stop(syscall.SIGINT)
	standby.Promote(t)
	s.awaitHealth(http.StatusOK)
	s.manage("after-the-promotion")
	s.must(s.Client.Do(s.Context(), http.MethodGet, "/v1/nodes/first", nil, nil))
}

func TestAStandbyThatIsNamedFirstIsPassedOver(t *testing.T) {
	t.Parallel()
	primary := storetest.StartPostgres(t)
	database := primary.NewDatabase(t)
	start(t, storetest.OnHosts(t, database, primary.StartStandby(t), primary)).manage("n1")
}

func TestAHostThatStopsTakingWritesIsUnhealthy(t *testing.T) {
	t.Parallel()
	postgres := storetest.StartPostgres(t)
	s := start(t, postgres.NewDatabase(t))
	s.manage("before")
	postgres.SetReadOnly(t, true)
	s.awaitHealth(http.StatusServiceUnavailable)
	postgres.SetReadOnly(t, false)
	s.awaitHealth(http.StatusOK)
	s.manage("after")
}

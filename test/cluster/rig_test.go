// Package cluster tests several whole servers on one PostgreSQL.
package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/fake"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/server"
	"github.com/ingot-metal/ingot/internal/server/servertest"
	"github.com/ingot-metal/ingot/internal/store/storetest"
)

func TestManyServers(t *testing.T) {
	postgres := storetest.StartPostgres(t)
	for name, test := range map[string]func(*site){
		"groups": groups, "forwarding": forwarding, "the peer port": peerPort, "periodic work": periodicWork, "handing over": handingOver,
		"allocations": allocations, "instances": instances, "limits": limits, "parents": parents, "events": events,
		"agents": agents, "an operator's certificate": ownCertificate, "boot files and addresses": bootFiles, "DHCP": overDHCP, "consoles": consoles,
		"the library": library,
	} {
		t.Run(name, func(t *testing.T) { test(&site{T: t, database: postgres.NewDatabase(t)}) })
	}
}

// site is one database, and the calls that its servers made to BMCs.
type site struct {
	*testing.T
	database string
	// onCall, if set, runs in each such call.
	onCall func(call)

	mu    sync.Mutex
	calls []call
}

type call struct{ host, node, what string }

type member struct {
	*servertest.Server
	host string
}

func (s *site) folder() string {
	dir := s.TempDir()
	s.must(os.WriteFile(filepath.Join(dir, "seal.key"), []byte(strings.Repeat("ab", 32)), 0o600))
	return dir
}

func (s *site) start(host, conf string) member { return s.startIn(s.folder(), host, conf) }

// startIn gives the server two users: ann is an admin, and bo is one only of a project.
func (s *site) startIn(dir, host, conf string) member {
	hash, _ := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	users := filepath.Join(dir, "htpasswd")
	s.must(os.WriteFile(users, fmt.Appendf(nil, "ann:%s\nbo:%s\n", hash, hash), 0o600))
	choices := fake.Choices(config.Fake{})
	note := func(t *driver.Target, what string) {
		c := call{host, t.UUID, what}
		s.mu.Lock()
		s.calls = append(s.calls, c)
		s.mu.Unlock()
		if s.onCall != nil {
			s.onCall(c)
		}
	}
	choices[model.PowerInterface][0].Interface = power{choices[model.PowerInterface][0].Interface.(driver.Power), note}
	choices[model.ManagementInterface][0].Interface = selector{choices[model.ManagementInterface][0].Interface.(driver.BootSelector), note}
	choices[model.ConsoleInterface] = []driver.Choice{{Name: "serial", Interface: serial{host}}}
	m := member{servertest.Start(s.T, servertest.Options{
		Dir: dir, Seams: server.Seams{Hardware: driver.Registry{{Name: "watched", Choices: choices}}},
		Conf: fmt.Sprintf("[DEFAULT]\nhost = %s\nauth_strategy = http_basic\nhttp_basic_auth_user_file = %s\n[database]\nconnection = %s\n"+
			"[ingot]\nuser_roles = ann:admin,bo:admin@tenant\n%s", host, users, s.database, conf),
	}), host}
	m.Client = m.as("ann")
	s.Cleanup(m.Client.HTTP.CloseIdleConnections)
	s.get(m, "/v1/conductors/"+host)
	return m
}

func (m member) as(user string) *client.Client {
	return client.New(strings.Replace(m.URL, "://", "://"+user+":secret@", 1))
}

type power struct {
	driver.Power
	note func(*driver.Target, string)
}

func (power) Validate(*driver.Target) error { return nil }

func (p power) PowerState(ctx context.Context, t *driver.Target) (model.PowerState, error) {
	p.note(t, "read power")
	return p.Power.PowerState(ctx, t)
}

func (p power) SetPower(ctx context.Context, t *driver.Target, command driver.PowerCommand) error {
	p.note(t, string(command))
	return p.Power.SetPower(ctx, t, command)
}

type selector struct {
	driver.BootSelector
	note func(*driver.Target, string)
}

func (selector) Validate(*driver.Target) error { return nil }

func (b selector) SetBootDevice(_ context.Context, t *driver.Target, override driver.BootOverride) error {
	b.note(t, "boot "+string(override.Device))
	return nil
}

// callers lists the hosts that have called each node's BMC, and forgets the calls.
func (s *site) callers() map[string][]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	hosts := map[string][]string{}
	for _, c := range s.calls {
		if !slices.Contains(hosts[c.node], c.host) {
			hosts[c.node] = append(hosts[c.node], c.host)
		}
	}
	s.calls = nil
	return hosts
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) equal(got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Fatalf("\n got %v\nwant %v", got, want)
	}
}

func status(err error) int {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Status
	}
	return 0
}

func (s *site) refused(err error, want int, part string) {
	s.Helper()
	if status(err) != want || !strings.Contains(err.Error(), part) {
		s.Fatalf("got %v, want %d with %q", err, want, part)
	}
}

func (s *site) eventually(what string, holds func() bool) {
	s.Helper()
	for giveUp := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(giveUp) {
			s.Fatal("gave up waiting for " + what)
		}
	}
}

func (m member) do(method, path, body string) error {
	var payload any
	if body != "" {
		payload = json.RawMessage(body)
	}
	return m.Client.Do(context.Background(), method, path, payload, nil)
}

func (s *site) get(m member, path string) (reply model.Object) {
	s.Helper()
	s.must(m.Client.Do(s.Context(), "GET", path, nil, &reply))
	return reply
}

// enrol takes more of the node's fields, each after a comma.
func (s *site) enrol(m member, more string) string {
	s.Helper()
	var n client.Node
	s.must(m.Client.Do(s.Context(), "POST", "/v1/nodes", json.RawMessage(`{"driver":"watched"`+more+`}`), &n))
	return n.UUID
}

func (s *site) await(m member, node string, state lifecycle.State) {
	s.Helper()
	s.eventually(string(state), func() bool {
		n, err := m.Client.GetNode(s.Context(), node)
		s.must(err)
		s.equal(n.LastError, "")
		return n.ProvisionState == state && n.TargetPowerState == "" && n.Reservation == ""
	})
}

func (s *site) provision(m member, node string, verb lifecycle.Verb, state lifecycle.State) {
	s.Helper()
	s.must(m.Client.Provision(s.Context(), node, client.ProvisionRequest{Target: verb}))
	s.await(m, node, state)
}

// acquaint waits until each server knows of just these.
func (s *site) acquaint(members ...member) {
	s.Helper()
	for _, m := range members {
		s.eventually("the roster", func() bool { return len(m.Services.Store.Roster().Live) == len(members) })
	}
}

// race makes count requests at once, and counts those that succeed.
func race(count int, request func(i int) error) (succeeded int, failures []error) {
	errs := make([]error, count)
	var racing sync.WaitGroup
	for i := range count {
		racing.Go(func() { errs[i] = request(i) })
	}
	racing.Wait()
	failures = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	return count - len(failures), failures
}

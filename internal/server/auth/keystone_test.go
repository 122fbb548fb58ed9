package auth

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/openstack/openstacktest"
)

type gate struct {
	*testing.T
	*openstacktest.Cloud
	keystone *Keystone
	log      strings.Builder
}

func newGate(t *testing.T, password string) *gate {
	g := &gate{T: t, Cloud: openstacktest.New()}
	server := httptest.NewServer(g.Cloud)
	t.Cleanup(server.Close)
	c := config.Defaults()
	c.Keystone.Login = config.Login{AuthURL: server.URL, Username: "ingot", Password: password, ProjectName: "service"}
	var err error
	if g.keystone, err = NewKeystone(c, slog.New(slog.NewTextHandler(&g.log, nil))); err != nil {
		t.Fatal(err)
	}
	return g
}

func (g *gate) token(project string, edit func(openstacktest.Record)) (token string) {
	g.With(func(s *openstacktest.State) {
		if token = s.Token(project, "Member"); edit != nil {
			edit(s.Tokens[token])
		}
	})
	return token
}

func (g *gate) expect(token, want string) {
	g.Helper()
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set(TokenHeader, token)
	caller, err := g.keystone.Authenticate(r)
	got := string(model.KindOf(err))
	if _, refused := errors.AsType[*Refusal](err); refused {
		got = "refused"
	} else if err == nil {
		got = fmt.Sprint(caller.Roles, " in ", caller.Project)
	}
	if got != want || (err != nil) == (caller != nil) {
		g.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func (g *gate) questions() (count int) {
	g.With(func(s *openstacktest.State) { count = s.Calls["GET auth"] })
	return count
}

func TestKeystonesTokens(t *testing.T) {
	g := newGate(t, openstacktest.Password)
	for _, malformed := range []string{"", "a b", "é", strings.Repeat("a", maxTokenBytes+1)} {
		g.expect(malformed, "refused")
	}
	token := g.token("web", nil)
	for range 5 {
		g.expect(token, "[member] in web")
	}
	if g.questions() != 1 {
		t.Errorf("Keystone was asked %d times", g.questions())
	}
	g.expect(g.token("", nil), "[member] in ")
	g.expect("unknown", "refused")
	g.expect(g.token("web", func(id openstacktest.Record) { id["expires_at"] = time.Now().Add(-time.Second) }), "refused")
	g.expect(g.token("web", func(id openstacktest.Record) { delete(id, "project") }), "forbidden")
	g.expect(g.token("", func(id openstacktest.Record) { clear(id) }), "unavailable")

	// Ingot's own token has gone too.
	g.With(func(s *openstacktest.State) { clear(s.Tokens) })
	g.expect(g.token("db", nil), "[member] in db")
}

func TestAnOutageLetsNobodyNewIn(t *testing.T) {
	g := newGate(t, openstacktest.Password)
	known, fresh := g.token("web", nil), g.token("web", nil)
	g.expect(known, "[member] in web")
	g.With(func(s *openstacktest.State) { s.Down = []string{"auth"} })
	g.expect(known, "[member] in web")
	g.expect(fresh, "unavailable")
	for key, entry := range g.keystone.known {
		entry.until = time.Now()
		g.keystone.known[key] = entry
	}
	g.expect(known, "unavailable")
	g.With(func(s *openstacktest.State) { s.Down = nil })
	g.expect(fresh, "[member] in web")
}

func TestAWrongPasswordOfIngotsIsNotTheCallersFault(t *testing.T) {
	g := newGate(t, "canary")
	g.expect(g.token("web", nil), "unavailable")
	if log := g.log.String(); !strings.Contains(log, "answered 401") || strings.Contains(log, "canary") {
		t.Errorf("the log is %s", log)
	}
}

func TestATokenIsRememberedNoLongerThanItLives(t *testing.T) {
	g, end := newGate(t, openstacktest.Password), time.Now().Add(time.Minute)
	token := g.token("web", func(id openstacktest.Record) { id["expires_at"] = end })
	g.expect(token, "[member] in web")
	if until := g.keystone.known[sha256.Sum256([]byte(token))].until; until.Sub(end).Abs() > time.Second {
		t.Errorf("it is remembered until %s", until)
	}
	for i := range 2 * maxTokens {
		g.keystone.remember(sha256.Sum256(fmt.Append(nil, i)), knownToken{until: end})
	}
	if len(g.keystone.known) != maxTokens {
		t.Errorf("%d tokens are remembered", len(g.keystone.known))
	}
}

func TestABrowserGivesATokenAsItsPassword(t *testing.T) {
	g, r := newGate(t, openstacktest.Password), httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set("Sec-Fetch-Site", "same-origin")
	_, err := g.keystone.Authenticate(r)
	if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Challenge != basicChallenge {
		t.Errorf("got %#v", err)
	}
	r.SetBasicAuth("anyone", g.token("web", nil))
	if caller, err := g.keystone.Authenticate(r); err != nil || caller.Project != "web" {
		t.Errorf("got %v, %v", caller, err)
	}
	r.Header.Set("Sec-Fetch-Site", "cross-site")
	if _, err := g.keystone.Authenticate(r); !errors.Is(err, model.Forbidden) {
		t.Errorf("from another site: %v", err)
	}
}

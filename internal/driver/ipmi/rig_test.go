package ipmi

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	ipmibmc "github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/hal/mock"
	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/server"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/lab/bmc"
	"github.com/ingot-metal/ingot/internal/model"
)

const password = "s3cret"

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can still choose another.
	os.Exit(m.Run())
}

func newDriver(t *testing.T, o Options) *Driver {
	o.MinCommandInterval = -1
	d := New(o)
	t.Cleanup(func() { _ = d.Close() })
	return d
}

func startLab(t *testing.T) (*bmc.Server, *driver.Target) {
	t.Helper()
	s, err := bmc.StartIPMI(bmc.Config{Addr: "127.0.0.1:0", Username: "admin", Password: password, Machine: bmc.NewFakeMachine()})
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s, &driver.Target{Info: model.NewObject(s.DriverInfo())}
}

func with(t *driver.Target, key string, value any) *driver.Target {
	return &driver.Target{Info: t.Info.With(key, value)}
}

func listen(t *testing.T) (net.PacketConn, *driver.Target) {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn, &driver.Target{Info: model.NewObject(map[string]any{
		"ipmi_address": "127.0.0.1", "ipmi_port": conn.LocalAddr().(*net.UDPAddr).Port,
		"ipmi_username": "admin", "ipmi_password": password,
	})}
}

// script answers a command in place of the BMC, unless it returns false.
type script func(q *quirky, command types.Command, data []byte) ([]byte, types.CompletionCode, bool)

// quirky is go-ipmi's own BMC, with faults on demand and a log of requests.
type quirky struct {
	net.PacketConn
	target *driver.Target
	// lose is the number of replies to drop from now on.
	lose atomic.Int32
	// ignoreSuite17 drops requests to open a session with that suite.
	ignoreSuite17 atomic.Bool
	opens         atomic.Int32

	mu   sync.Mutex
	seen map[types.Command][]string
}

func (q *quirky) WriteTo(packet []byte, to net.Addr) (int, error) {
	if q.lose.Load() > 0 {
		q.lose.Add(-1)
		return len(packet), nil
	}
	return q.PacketConn.WriteTo(packet, to)
}

func (q *quirky) ReadFrom(packet []byte) (int, net.Addr, error) {
	for {
		n, from, err := q.PacketConn.ReadFrom(packet)
		const rmcpPlus, openSession, sha256 = 6, 0x10, 3
		if n > 28 && packet[4] == rmcpPlus && packet[5] == openSession {
			if q.opens.Add(1); q.ignoreSuite17.Load() && packet[28] == sha256 {
				continue
			}
		}
		return n, from, err
	}
}

func (q *quirky) requests(command types.Command) []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.seen[command])
}

func startQuirky(t *testing.T, play script, suites ...types.CipherSuiteID) *quirky {
	t.Helper()
	q := &quirky{seen: map[types.Command][]string{}}
	q.PacketConn, q.target = listen(t)
	state := ipmibmc.New(ipmibmc.DeviceInfo{}, [16]byte{}, mock.New(), ipmibmc.WithCipherSuites(suites))
	user, err := state.Users.Add(2, "admin")
	must(t, err)
	user.SetPassword([]byte(password))
	user.Enabled = true
	user.ChannelAccess[1] = ipmibmc.UserChannelAccess{MaxPrivilege: ipmibmc.PrivilegeLevelAdministrator, Enabled: true}
	registry := handlers.NewRegistry()
	registry.Use(func(next handlers.Handler) handlers.Handler {
		return handlers.HandlerFunc(func(ctx context.Context, h *handlers.HandlerContext, data []byte) ([]byte, types.CompletionCode, error) {
			q.mu.Lock()
			q.seen[h.Command] = append(q.seen[h.Command], fmt.Sprintf("% x", data))
			q.mu.Unlock()
			if play != nil {
				if reply, code, ok := play(q, h.Command, data); ok {
					return reply, code, nil
				}
			}
			return next.Handle(ctx, h, data)
		})
	})
	handlers.RegisterAllHandlers(registry)
	// It forwards nothing by itself.
	registry.RegisterFunc(types.CommandSendMessage, func(context.Context, *handlers.HandlerContext, []byte) ([]byte, types.CompletionCode, error) {
		return nil, codeInvalidCommand, nil
	})
	go func() { _ = server.NewServer(state, q, server.WithHandlerRegistry(registry)).Serve(t.Context()) }()
	return q
}

func read(t *testing.T, d *Driver, target *driver.Target) error {
	_, err := d.PowerState(t.Context(), target)
	return err
}

// short is a reply timeout for tests that wait for one to pass.
const short = 150 * time.Millisecond

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func same[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func fails(t *testing.T, err error, kind model.ErrorKind, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v (%s), want %s with %q", err, model.KindOf(err), kind, words)
	}
	if strings.Contains(err.Error(), "s3cr") {
		t.Errorf("a secret is in %q", err)
	}
}

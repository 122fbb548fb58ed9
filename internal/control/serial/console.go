// Package serial offers machines' serial lines to clients. The node's record
// says whether its console is on, and this package follows it.
package serial

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/ingot-metal/ingot/internal/control/machine"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/store"
)

// recheck bounds how long a console outlives the record that allowed it.
const recheck = 500 * time.Millisecond

// Service holds the consoles that are open on one server.
type Service struct {
	config   config.Console
	ports    portRanges
	store    *store.Store
	machines *machine.Binder
	log      *slog.Logger

	mu      sync.Mutex
	lines   map[string]*line
	stopped bool
	work    sync.WaitGroup
}

// line is the open console of one node.
type line struct {
	listener net.Listener
	// ctx ends when the console is closed, and takes its client with it.
	ctx   context.Context
	close context.CancelFunc
	// taken is held by the one client that a serial line can have.
	taken sync.Mutex
}

// New checks the settings.
func New(c config.Console, s *store.Store, machines *machine.Binder, log *slog.Logger) (*Service, error) {
	ports, err := parseRanges(c.PortRange)
	return &Service{config: c, ports: ports, store: s, machines: machines, log: log, lines: map[string]*line{}}, err
}

// Run opens the consoles that are on in this server's share of the nodes, and
// closes each as soon as its node is undeployed or deleted, by this server or
// another, or leaves the share.
func (s *Service) Run(ctx context.Context) {
	var opened *model.Roster
	for ticks := time.Tick(recheck); ctx.Err() == nil; {
		if roster := s.store.Roster(); roster != opened && s.openEnabled(ctx) {
			opened = roster
		}
		select {
		case <-ticks:
			s.closeDisabled(ctx)
		case <-ctx.Done():
		}
	}
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	for nodeUUID := range s.open() {
		s.Close(nodeUUID)
	}
	s.work.Wait()
}

// openEnabled reports whether it could list the consoles.
func (s *Service) openEnabled(ctx context.Context) bool {
	nodes, err := store.Nodes.Where(s.store.Read(ctx), store.Flag("console_enabled", true), s.store.Share())
	if err != nil && ctx.Err() == nil {
		s.log.Error("cannot list the consoles that are on", "error", err)
	}
	for _, n := range nodes {
		if err := s.reopen(ctx, n); err != nil {
			s.log.Warn("cannot open a console", "node", n.Label(), "error", err)
		}
	}
	return err == nil
}

func (s *Service) reopen(ctx context.Context, n *model.Node) (err error) {
	defer s.survive(&err)
	m, err := s.machines.Bind(ctx, n)
	if err != nil {
		return err
	}
	if _, serial := machine.Has[driver.SerialPort](m, model.ConsoleInterface); serial {
		_, err = s.Access(m)
	}
	return err
}

// survive, when deferred, turns a driver's panic into an error.
func (s *Service) survive(err *error) {
	if recover() != nil {
		s.log.Error("panic", "stack", string(debug.Stack()))
		*err = errors.New("a bug in Ingot stopped the console; the server's log has the details")
	}
}

func (s *Service) open() map[string]*line {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.lines)
}

func (s *Service) closeDisabled(ctx context.Context) {
	for nodeUUID, l := range s.open() {
		// With the database out of reach, nobody knows whose machine it is by now.
		brief, cancel := context.WithTimeout(ctx, 4*recheck)
		n, err := store.Nodes.Get(s.store.Read(brief), nodeUUID)
		if cancel(); err != nil || !n.ConsoleEnabled || !s.store.Roster().Mine(n) {
			s.drop(nodeUUID, l)
		}
	}
}

// Close ends a node's console on this server, and drops its client.
func (s *Service) Close(nodeUUID string) { s.drop(nodeUUID, s.open()[nodeUUID]) }

// drop leaves alone a console that has been opened since l was looked at.
func (s *Service) drop(nodeUUID string, l *line) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l != nil && l == s.lines[nodeUUID] {
		_ = l.listener.Close()
		l.close()
		delete(s.lines, nodeUUID)
	}
}

// Access opens a node's console, if need be, and says where it is.
func (s *Service) Access(m *machine.Machine) (driver.ConsoleAccess, error) {
	l, err := s.line(m)
	if err != nil {
		return driver.ConsoleAccess{}, err
	}
	return driver.ConsoleAccess{Type: "socat", URL: "tcp://" + l.listener.Addr().String()}, nil
}

// Attach joins terminal to the serial line of a node whose console is on, and
// closes terminal when that ends.
func (s *Service) Attach(ctx context.Context, m *machine.Machine, terminal io.ReadWriteCloser) error {
	defer terminal.Close()
	l, err := s.line(m)
	if err != nil {
		return err
	}
	return s.join(ctx, l, m.Node.UUID, terminal)
}

func (s *Service) line(m *machine.Machine) (*line, error) {
	serial, err := machine.Ready[driver.SerialPort](m, model.ConsoleInterface, "carry a serial line")
	if err != nil {
		return nil, err
	}
	port, err := serial.SerialTCPPort(m.Target)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	nodeUUID := m.Node.UUID
	if l := s.lines[nodeUUID]; l != nil {
		return l, nil
	}
	if s.stopped {
		return nil, model.Unavailable.Errorf("This server is stopping.")
	}
	l := &line{}
	if l.listener, err = s.ports.listen(s.config.Address, port); err != nil {
		return nil, err
	}
	l.ctx, l.close = context.WithCancel(context.Background())
	s.lines[nodeUUID] = l
	s.work.Go(func() { s.accept(l, nodeUUID) })
	return l, nil
}

func (s *Service) accept(l *line, nodeUUID string) {
	for l.ctx.Err() == nil {
		conn, err := l.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(recheck) // It is out of descriptors, which may pass.
			continue
		}
		s.work.Go(func() {
			defer conn.Close()
			if err := s.join(l.ctx, l, nodeUUID, conn); err != nil {
				s.log.Warn("a console connection failed", "node", nodeUUID, "error", err)
				// The client has not logged in, so the cause stays in the log.
				_, _ = io.WriteString(conn, "\r\n[The console is in use or has failed; the server's log says which.]\r\n")
			}
		})
	}
}

// join reads the node afresh, for its present login and to see that its
// console is still on.
func (s *Service) join(ctx context.Context, l *line, nodeUUID string, terminal io.ReadWriteCloser) (err error) {
	defer s.survive(&err)
	if !l.taken.TryLock() {
		return model.Conflict.Errorf("The console has a client already.")
	}
	defer l.taken.Unlock()
	m, err := s.machines.Load(ctx, nodeUUID)
	if err != nil {
		return err
	}
	if !m.Node.ConsoleEnabled {
		return model.Conflict.Errorf("The console of node %s is off.", m.Node.Label())
	}
	serial, err := machine.Ready[driver.SerialPort](m, model.ConsoleInterface, "carry a serial line")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	// A client that has stopped reading would otherwise hold the line in a write.
	defer context.AfterFunc(ctx, func() { _ = terminal.Close() })()
	var watched io.ReadWriter = terminal
	if s.config.Timeout > 0 {
		idle := time.AfterFunc(s.config.Timeout, cancel)
		defer idle.Stop()
		watched = active{terminal, func() { idle.Reset(s.config.Timeout) }}
	}
	return serial.AttachSerial(ctx, m.Target, watched)
}

// active calls touch whenever bytes pass.
type active struct {
	io.ReadWriter
	touch func()
}

func (a active) Read(p []byte) (int, error) {
	n, err := a.ReadWriter.Read(p)
	a.touch()
	return n, err
}

func (a active) Write(p []byte) (int, error) {
	a.touch()
	return a.ReadWriter.Write(p)
}

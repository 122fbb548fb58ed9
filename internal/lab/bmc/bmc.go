// Package bmc simulates baseboard management controllers that speak Redfish or
// IPMI. It follows the specifications and imports nothing of the product, so
// that a driver and its test double cannot share a mistake through shared code.
package bmc

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Boot is a boot override.
type Boot struct {
	// Device is "" (no override), "pxe", "disk", "cdrom", "bios", "floppy" or "uefihttp".
	Device           string
	Persistent, UEFI bool
}

// Machine is the computer behind a BMC. A bootDevice is a Boot.Device.
type Machine interface {
	IsOn() bool
	PowerOn(bootDevice string) error
	PowerOff() error
	Reset(bootDevice string) error
	// Shutdown presses the ACPI power button; it need not wait for the effect.
	Shutdown() error
}

// The power actions, as OnAction and Actions spell them.
const (
	actionOn        = "on"
	actionOff       = "off"
	actionSoftOff   = "soft off"
	actionReset     = "reset"
	actionSoftReset = "soft reset"
	actionNMI       = "nmi"
)

// maxActions bounds the log of a BMC that is left running.
const maxActions = 100_000

var (
	errAlready    = errors.New("the machine is already in that power state")
	errPoweredOff = errors.New("the machine is powered off")
)

// Server is a running BMC.
type Server struct {
	config Config
	driver string
	addr   string
	info   map[string]any
	logins func() int
	stop   func() error
	// unfinishedHandshakes is zero in a Redfish BMC.
	unfinishedHandshakes atomic.Int64
	// service is idle in an IPMI BMC.
	service *redfish

	// acting serialises actions. It is apart from mu so that reads, and an
	// OnAction that looks at the server, never wait for a slow machine.
	acting sync.Mutex
	closed bool

	mu       sync.Mutex
	boot     Boot
	revision int
	actions  []string
	updating bool
	// atStart holds the staged changes, which run with mu held.
	atStart []func()
}

func newServer(config Config, driver string) *Server {
	s := &Server{config: config, driver: driver, boot: Boot{UEFI: config.UEFI}}
	s.service = newRedfish(s)
	return s
}

// Driver returns the hardware type that fits: "redfish" or "ipmi".
func (s *Server) Driver() string { return s.driver }

// DriverInfo returns the complete driver_info to reach the BMC.
func (s *Server) DriverInfo() map[string]any { return maps.Clone(s.info) }

// Addr returns the host:port that the BMC listens on.
func (s *Server) Addr() string { return s.addr }

// Logins counts the open sessions.
func (s *Server) Logins() int { return s.logins() }

// Actions returns the actions carried out, oldest first.
func (s *Server) Actions() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.actions)
}

// Boot returns the override that the next start will use.
func (s *Server) Boot() Boot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.boot
}

// SetUpdateRunning starts or completes a firmware update task. IPMI has no
// way to show one.
func (s *Server) SetUpdateRunning(running bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.updating = running
}

// Close stops the BMC and waits for an action under way. The machine is left
// as it is.
func (s *Server) Close() error {
	err := s.stop()
	s.acting.Lock()
	defer s.acting.Unlock()
	s.closed = true
	return err
}

// act asks OnAction, runs do and logs the action if it succeeded.
func (s *Server) act(action string, do func() error) error {
	s.acting.Lock()
	defer s.acting.Unlock()
	if s.closed {
		return errors.New("the BMC is shutting down")
	}
	if s.config.OnAction != nil {
		if err := s.config.OnAction(action); err != nil {
			return err
		}
	}
	if err := do(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revision++
	if len(s.actions) == maxActions {
		s.actions = s.actions[1:]
	}
	s.actions = append(s.actions, action)
	return nil
}

func (s *Server) power(action string) error {
	m := s.config.Machine
	return s.act(action, func() error {
		switch on := m.IsOn(); {
		case action == actionOn && on:
			return errAlready
		case action == actionOn:
			return s.start(m.PowerOn)
		case !on && (action == actionOff || action == actionSoftOff):
			return errAlready
		case !on:
			return errPoweredOff
		case action == actionNMI:
			return nil // It is only logged.
		case action == actionOff:
			return m.PowerOff()
		case action == actionSoftOff:
			return m.Shutdown()
		default:
			return s.start(m.Reset)
		}
	})
}

// start boots the machine, which uses up a one-time override.
func (s *Server) start(boot func(device string) error) error {
	if err := boot(s.service.startDevice()); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.boot.Persistent {
		s.boot.Device = ""
	}
	for _, change := range s.atStart {
		change()
	}
	s.atStart = nil
	s.service.started()
	return nil
}

// change carries out an action that touches only the BMC's own state.
func (s *Server) change(action string, do func() error) error {
	return s.act(action, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return do()
	})
}

// applyOrStage changes a boot setting. The caller holds mu.
func (s *Server) applyOrStage(change func()) {
	if s.config.StageBootSettings {
		s.atStart = append(s.atStart, change)
	} else {
		change()
	}
}

func (s *Server) setBoot(boot Boot) error {
	name := boot.Device
	if name == "" {
		name, boot.Persistent = "none", false
	}
	return s.change("boot "+name, func() error {
		s.boot.Device, s.boot.Persistent = boot.Device, boot.Persistent
		if boot.UEFI != s.boot.UEFI {
			s.applyOrStage(func() { s.boot.UEFI = boot.UEFI })
		}
		return nil
	})
}

// with runs do with mu held.
func (s *Server) with(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// peek returns what read gives with mu held.
func peek[T any](s *Server, read func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return read()
}

// keyOf finds the wire spelling of a value in a table.
func keyOf[K comparable](table map[K]string, value string) (key K) {
	for k, v := range table {
		if v == value {
			return k
		}
	}
	return key
}

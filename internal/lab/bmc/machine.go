package bmc

import (
	"slices"
	"sync"
)

// FakeMachine is a Machine that exists only in memory and obeys at once.
type FakeMachine struct {
	mu    sync.Mutex
	on    bool
	boots []string
}

// NewFakeMachine returns a machine that is off.
func NewFakeMachine() *FakeMachine { return &FakeMachine{} }

// IsOn implements Machine.
func (m *FakeMachine) IsOn() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.on
}

// PowerOn implements Machine.
func (m *FakeMachine) PowerOn(bootDevice string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.on = true
	m.boots = append(m.boots, bootDevice)
	return nil
}

// PowerOff implements Machine.
func (m *FakeMachine) PowerOff() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.on = false
	return nil
}

// Reset implements Machine.
func (m *FakeMachine) Reset(bootDevice string) error { return m.PowerOn(bootDevice) }

// Shutdown implements Machine.
func (m *FakeMachine) Shutdown() error { return m.PowerOff() }

// Boots returns the boot device of each start, oldest first.
func (m *FakeMachine) Boots() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.boots)
}

//go:build ui

package ui

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/driver/inband"
	"github.com/ingot-metal/ingot/internal/driver/ipxe"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// machines is the driver of the hardware type "sim", and the network that
// carries the server's commands to its agents.
type machines struct {
	site   *site
	agents sync.WaitGroup

	mu     sync.Mutex
	byUUID map[string]*machine
}

type machine struct {
	all       *machines
	uuid, mac string
	// model is what its disks and its system call themselves.
	model    string
	on       bool
	halt     context.CancelFunc
	override driver.BootOverride
	commands []proto.Command
	// step is the last that its agent was given. The step stalled stays at
	// written bytes, and the step failing fails.
	step, stalled, failing string
	written                int64
}

const diskSize = 1920383410176

func (ms *machines) add(id string) *machine {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	ms.byUUID[id] = &machine{all: ms, uuid: id, mac: fmt.Sprintf("52:54:00:a1:b2:%02x", len(ms.byUUID)), model: "Simulated", halt: func() {}}
	return ms.byUUID[id]
}

func (m *machine) set(change func()) {
	m.all.mu.Lock()
	defer m.all.mu.Unlock()
	change()
}

func (m *machine) stall(step string, written int64) {
	m.set(func() { m.stalled, m.written = step, written })
}

func (ms *machines) with(id string, change func(*machine)) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	change(ms.byUUID[id])
}

func (ms *machines) hardware() driver.Registry {
	choices := inband.Choices(false, nil)
	choices[model.BootInterface] = []driver.Choice{{Name: "ipxe", Interface: ipxe.Boot{Serving: true}}}
	choices[model.PowerInterface] = []driver.Choice{{Name: "sim", Interface: ms}}
	choices[model.ManagementInterface] = choices[model.PowerInterface]
	return driver.Registry{{Name: "sim", Choices: choices}}
}

func (*machines) Validate(*driver.Target) error { return nil }

func (*machines) PowerCommands() []driver.PowerCommand {
	return []driver.PowerCommand{driver.On, driver.Off, driver.SoftOff, driver.Reset}
}

func (ms *machines) PowerState(_ context.Context, t *driver.Target) (state model.PowerState, _ error) {
	ms.with(t.UUID, func(m *machine) { state = map[bool]model.PowerState{true: model.PowerOn, false: model.PowerOff}[m.on] })
	return state, nil
}

func (ms *machines) SetPower(_ context.Context, t *driver.Target, command driver.PowerCommand) error {
	ms.with(t.UUID, func(m *machine) {
		m.halt()
		if m.on, m.commands = command == driver.On || command == driver.Reset, nil; m.on && m.override.Device == model.BootPXE {
			var ctx context.Context
			ctx, m.halt = context.WithCancel(ms.site.Context())
			ms.agents.Go(func() { m.runAgent(ctx) })
		}
	})
	return nil
}

func (ms *machines) BootDevice(_ context.Context, t *driver.Target) (override driver.BootOverride, _ error) {
	ms.with(t.UUID, func(m *machine) { override = m.override })
	return override, nil
}

func (ms *machines) SetBootDevice(_ context.Context, t *driver.Target, override driver.BootOverride) error {
	ms.with(t.UUID, func(m *machine) { m.override = override })
	return nil
}

func (*machines) BootDevices(context.Context, *driver.Target) ([]model.BootDevice, error) {
	return []model.BootDevice{model.BootPXE, model.BootDisk}, nil
}

// runAgent introduces itself and sends one heartbeat; the server polls from then on.
func (m *machine) runAgent(ctx context.Context) {
	s := m.all.site
	_, _ = fleet.New(s.Services).Directory.NoteScriptFetch(ctx, m.mac, netip.MustParseAddr("127.0.0.1")) // Without it, no lookup succeeds.
	for token := ""; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		n, err := store.Nodes.Get(s.Services.Store.Read(ctx), m.uuid)
		var found proto.Lookup
		switch {
		case err != nil:
			return
		case token != "":
			beat := proto.Heartbeat{CallbackURL: "https://" + m.uuid + ".invalid:9999", Token: token, Version: "simulated"}
			if s.Client.Do(ctx, "POST", "/v1/heartbeat/"+m.uuid, beat, nil) == nil {
				return
			}
		case n.State == lifecycle.InspectWait:
			if s.Client.Do(ctx, "POST", "/v1/continue_inspection", m.inspection(), nil) == nil {
				return
			}
		case n.State != lifecycle.Inspecting && s.Client.Do(ctx, "GET", "/v1/lookup?addresses="+m.mac, nil, &found) == nil:
			token = found.Config.Token
		}
	}
}

func (m *machine) inspection() json.RawMessage {
	return json.RawMessage(script(`{"root_disk": {"size": %[3]s}, "inventory": {
		"system_vendor": {"manufacturer": %[2]s, "product_name": "1U server", "serial_number": "SIM-4417", "firmware": {"version": "2.4.1"}},
		"cpu": {"model_name": "Simulated processor", "count": 64, "architecture": "x86_64"}, "memory": {"total": 1, "physical_mb": 524288},
		"disks": [{"name": "/dev/nvme0n1", "size": %[3]s, "model": %[2]s, "serial": "NV-0001", "tran": "nvme", "rotational": false},
			{"name": "/dev/sda", "size": %[3]s, "model": %[2]s, "serial": "SA-0002", "tran": "sata", "rotational": true}],
		"boot": {"current_boot_mode": "uefi", "pxe_interface": %[1]s},
		"interfaces": [{"name": "eth0", "mac_address": %[1]s, "ipv4_address": "192.0.2.50", "has_carrier": true, "speed_mbps": 25000}]}}`, m.mac, m.model, json.Number(fmt.Sprint(diskSize))))
}

// RoundTrip is the agents' side of their API.
func (ms *machines) RoundTrip(r *http.Request) (*http.Response, error) {
	var request proto.Request
	if r.Method == http.MethodPost {
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			return nil, err
		}
	}
	reply, err := httptest.NewRecorder(), errors.New("connection refused")
	ms.with(strings.TrimSuffix(r.URL.Hostname(), ".invalid"), func(m *machine) {
		if m.on && r.Method == http.MethodGet {
			m.advance()
			err = json.NewEncoder(reply).Encode(proto.CommandList{Commands: m.commands})
		} else if m.on {
			m.commands = append(m.commands, m.start(request))
			err = json.NewEncoder(reply).Encode(m.commands[len(m.commands)-1])
		}
	})
	if err != nil {
		return nil, err
	}
	return reply.Result(), nil
}

var agentSteps = map[string]string{
	"clean": `{"interface": "deploy", "step": "erase_devices", "priority": 10, "abortable": true},
		{"interface": "deploy", "step": "erase_devices_metadata", "priority": 99, "abortable": true}`,
	"deploy": `{"interface": "deploy", "step": "write_image", "priority": 0}`,
}

func (m *machine) start(request proto.Request) proto.Command {
	kind, name, _ := strings.Cut(request.Name, ".")
	command := proto.Command{ID: uuid.NewString(), Name: name, Status: proto.Succeeded}
	switch request.Name {
	case proto.StepKind(kind).ListCommand():
		command.Result = fmt.Appendf(nil, `{"%s_steps": {"Generic": [%s]}, "hardware_manager_version": {"Generic": "1"}}`, kind, agentSteps[kind])
	case proto.StepKind(kind).ExecuteCommand():
		command.Status, m.step = proto.Running, model.Object(request.Params).Object("step").Text("step")
	case proto.CommandCollectLogs:
		command.Result = json.RawMessage(`{"system_logs": "bG9ncw=="}`)
	}
	return command
}

// advance ends the running step, unless it is stalled.
func (m *machine) advance() {
	if len(m.commands) == 0 || m.commands[len(m.commands)-1].Status != proto.Running {
		return
	}
	switch command := &m.commands[len(m.commands)-1]; m.step {
	case m.stalled:
		command.Progress = &proto.Progress{Activity: "erasing 2 disks", Done: m.written, Total: 2 * diskSize}
	case m.failing:
		command.Status, command.Error = proto.Failed, &proto.Error{Details: m.model + " disk /dev/sda: input/output error"}
	default:
		command.Status, command.Result = proto.Succeeded, json.RawMessage(model.Object("").With("clean_result", m.report()))
	}
}

func (m *machine) report() proto.EraseReport {
	now := time.Now()
	report := proto.EraseReport{Version: proto.EraseReportVersion, Machine: "SIM-4417", Disks: []proto.ErasedDisk{
		{Name: "/dev/nvme0n1", Serial: "NV-0001", Transport: "nvme", Medium: proto.Flash, Method: proto.NVMeSanitizeBlock, Verification: proto.MarkersGone},
		{
			Name: "/dev/sda", Serial: "SA-0002", Transport: "sata", Medium: proto.Magnetic, Method: proto.Overwrite, Verification: proto.PatternPresent,
			RandomPasses: 1, Zeroized: true, Fallbacks: []string{"ATA secure erase: the drive is frozen"},
		},
	}}
	for i := range report.Disks {
		d := &report.Disks[i]
		d.Model, d.Size, d.Status, d.Samples, d.StartedAt, d.FinishedAt = m.model, diskSize, proto.DiskErased, 256, now.Add(-95*time.Second), now
		if m.step != proto.StepErase {
			d.Method, d.Verification, d.RandomPasses, d.Zeroized, d.Fallbacks = proto.MetadataWipe, proto.AreasZero, 0, false, nil
		}
	}
	return report
}

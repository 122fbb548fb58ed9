package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

const (
	serviceRoot = `{"RedfishVersion": "1.6.0", "Systems": {"@odata.id": "/redfish/v1/Systems"},
		"Links": {"Sessions": {"@odata.id": "/redfish/v1/SessionService/Sessions"}}}`
	system = `{"@odata.type": "#ComputerSystem.v1_10_0.ComputerSystem", "PowerState": %q,
		"Boot": {"BootSourceOverrideTarget": %q, "BootSourceOverrideEnabled": %q, "BootSourceOverrideMode": "UEFI"},
		"Actions": {"#ComputerSystem.Reset": {"target": "/redfish/v1/Systems/1/Reset"}}}`
)

func nodeName(i int) string { return fmt.Sprint("n", i) }
func macOf(i int) string {
	return fmt.Sprintf("02:00:00:%02x:%02x:%02x", byte(i>>16), byte(i>>8), byte(i))
}

type bootOverride struct{ BootSourceOverrideTarget, BootSourceOverrideEnabled string }

// A machine is the least of a Redfish BMC, so that thousands cost little.
type machine struct {
	index int
	dead  atomic.Bool

	mu   sync.Mutex
	on   bool
	boot bootOverride
	// halt stops what runs on the machine.
	halt context.CancelFunc
	// did lists the agent's steps and the boots from disk.
	did []string
}

// A rack serves many machines, each at a loopback address of its own.
type rack struct {
	machines []*machine
	byHost   map[string]*machine
	hosts    []string
	latency  atomic.Int64
	// firstCall is when a BMC was first asked anything, since it was last cleared.
	firstCall atomic.Pointer[time.Time]
	// netboot runs until the machine is switched off.
	netboot func(context.Context, *machine)
	server  *http.Server
}

func startRack(size int) (*rack, error) {
	listener, err := net.Listen("tcp4", ":0")
	if err != nil {
		return nil, err
	}
	r := &rack{byHost: map[string]*machine{}}
	for i := range size {
		m := &machine{index: i, boot: bootOverride{"None", "Disabled"}, halt: func() {}}
		host := fmt.Sprintf("127.1.%d.%d:%d", i/250, 1+i%250, listener.Addr().(*net.TCPAddr).Port)
		r.machines, r.hosts, r.byHost[host] = append(r.machines, m), append(r.hosts, host), m
	}
	r.server = &http.Server{Handler: r, ReadHeaderTimeout: time.Minute}
	go func() { _ = r.server.Serve(listener) }()
	return r, nil
}

func (r *rack) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.firstCall.CompareAndSwap(nil, new(time.Now()))
	m := r.byHost[request.Host]
	body, _ := io.ReadAll(request.Body)
	if m.dead.Load() {
		// Silence costs a client more than a refusal does.
		<-request.Context().Done()
		return
	}
	time.Sleep(time.Duration(r.latency.Load()))
	m.mu.Lock()
	defer m.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch route := request.Method + " " + request.URL.Path; {
	case route == "GET /redfish/v1/":
		fmt.Fprint(w, serviceRoot)
	case route == "POST /redfish/v1/SessionService/Sessions":
		w.Header().Set("X-Auth-Token", request.Host)
		w.WriteHeader(http.StatusCreated)
	case request.Header.Get("X-Auth-Token") != request.Host:
		w.WriteHeader(http.StatusUnauthorized)
	case route == "GET /redfish/v1/Systems/1":
		fmt.Fprintf(w, system, map[bool]string{true: "On", false: "Off"}[m.on], m.boot.BootSourceOverrideTarget, m.boot.BootSourceOverrideEnabled)
	case route == "PATCH /redfish/v1/Systems/1" && json.Unmarshal(body, &struct{ Boot *bootOverride }{&m.boot}) == nil:
		w.WriteHeader(http.StatusNoContent)
	case route == "POST /redfish/v1/Systems/1/Reset":
		r.reset(m, model.Object(body).Text("ResetType"))
		w.WriteHeader(http.StatusNoContent)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (r *rack) reset(m *machine, how string) {
	m.halt()
	if m.on = how != "ForceOff" && how != "GracefulShutdown"; !m.on {
		return
	}
	if m.boot.BootSourceOverrideTarget != "Pxe" {
		m.did = append(m.did, "disk boot")
		return
	}
	var ctx context.Context
	ctx, m.halt = context.WithCancel(context.Background())
	go r.netboot(ctx, m)
}

// enrol brings every machine to manageable.
func (r *rack) enrol(ctx context.Context, s *server, instance model.Object) error {
	err := each(len(r.machines), func(i int) error {
		node, err := s.CreateNode(ctx, client.NodeSpec{
			Name: nodeName(i), Driver: "redfish", InstanceInfo: instance, DriverInfo: model.NewObject(map[string]string{
				"redfish_address": "http://" + r.hosts[i], "redfish_system_id": "/redfish/v1/Systems/1",
				"redfish_username": "admin", "redfish_password": "not-a-secret",
			}),
		})
		if err != nil {
			return err
		}
		if _, err := s.CreatePort(ctx, client.Port{Name: node.Name + "-port", Address: macOf(i), NodeUUID: node.UUID}); err != nil {
			return err
		}
		return s.Provision(ctx, node.UUID, client.ProvisionRequest{Target: lifecycle.Manage})
	})
	if err != nil {
		return err
	}
	return s.awaitAll(ctx, "state=manageable", len(r.machines))
}

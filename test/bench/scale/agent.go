package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/model"
)

const (
	bootTime, stepTime = 2 * time.Second, 2 * time.Second
	bootURL, agentsURL = "http://127.0.0.1:6180", "https://127.0.0.1:6386"
)

var agentSteps = map[string]string{
	"clean":  `{"interface": "deploy", "step": "erase_devices_metadata", "priority": 99}, {"interface": "deploy", "step": "erase_devices", "priority": 10}`,
	"deploy": `{"interface": "deploy", "step": "write_image", "priority": 0}`,
}

// agents simulates the agent of every machine. They share one TLS listener and
// are told apart by their tokens.
type agents struct {
	*httptest.Server
	byToken sync.Map
}

// agent is one boot. Its machine's lock guards it.
type agent struct {
	*machine
	commands []proto.Command
	// finished asks for a heartbeat now.
	finished chan struct{}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// boot fetches the machine's boot script, and runs the agent if that offers it.
func (as *agents) boot(ctx context.Context, m *machine) {
	// The peer is the server that this program started, in its own network namespace.
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	defer web.CloseIdleConnections()
	send := func(method, url, body string) []byte {
		request, _ := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
		request.Header.Set("X-OpenStack-Ironic-API-Version", "1.68")
		response, err := web.Do(request)
		if err != nil {
			return nil
		}
		defer response.Body.Close()
		reply, _ := io.ReadAll(response.Body)
		return reply
	}
	script := bootURL + "/machines/" + strings.ReplaceAll(macOf(m.index), ":", "-") + "/boot.ipxe"
	if !sleep(ctx, bootTime) || !bytes.Contains(send(http.MethodGet, script, ""), []byte(proto.ParamAPIURL)) {
		return
	}
	var found proto.Lookup
	for json.Unmarshal(send(http.MethodGet, agentsURL+"/v1/lookup?addresses="+macOf(m.index), ""), &found) != nil || found.Config.Token == "" {
		if !sleep(ctx, time.Second) {
			return
		}
	}
	a := &agent{machine: m, finished: make(chan struct{}, 1)}
	as.byToken.Store(found.Config.Token, a)
	defer as.byToken.Delete(found.Config.Token)
	beat := model.NewObject(proto.Heartbeat{
		CallbackURL: as.URL, Token: found.Config.Token, Version: "simulated",
		VerifyCA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: as.Certificate().Raw})),
	})
	for ctx.Err() == nil {
		send(http.MethodPost, agentsURL+"/v1/heartbeat/"+found.Node.UUID, beat.JSON())
		select {
		case <-ctx.Done():
		case <-a.finished:
		case <-time.After(time.Duration(found.Config.HeartbeatTimeout) * time.Second / 2):
		}
	}
}

func (as *agents) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	found, ok := as.byToken.Load(r.URL.Query().Get("agent_token"))
	var request proto.Request
	if !ok || (r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&request) != nil) {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	a := found.(*agent)
	a.mu.Lock()
	defer a.mu.Unlock()
	if r.Method == http.MethodGet {
		_ = json.NewEncoder(w).Encode(proto.CommandList{Commands: a.commands})
		return
	}
	command := a.execute(request)
	a.commands = append(a.commands, command)
	_ = json.NewEncoder(w).Encode(command)
}

func (a *agent) execute(request proto.Request) proto.Command {
	kind, name, _ := strings.Cut(request.Name, ".")
	command := proto.Command{ID: uuid.NewString(), Name: name, Status: proto.Succeeded, Result: json.RawMessage(`{}`)}
	switch request.Name {
	case proto.StepKind(kind).ListCommand():
		command.Result = fmt.Appendf(nil, `{"%s_steps": {"Generic": [%s]}, "hardware_manager_version": {"Generic": "1"}}`, kind, agentSteps[kind])
	case proto.StepKind(kind).ExecuteCommand():
		command.Status = proto.Running
		a.did = append(a.did, model.Object(request.Params).Object("step").Text("step"))
		time.AfterFunc(stepTime, func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.commands[slices.IndexFunc(a.commands, func(c proto.Command) bool { return c.ID == command.ID })].Status = proto.Succeeded
			select {
			case a.finished <- struct{}{}:
			default:
			}
		})
	case proto.CommandCollectLogs:
		command.Result = json.RawMessage(`{"system_logs": "bG9ncw=="}`)
	}
	return command
}

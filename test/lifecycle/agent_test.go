package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/model"
)

// agent is one boot of a simulated agent. Its machine's lock guards it.
type agent struct {
	m          *machine
	ctx        context.Context
	url, token string
	commands   []proto.Command
	// lastStep is the parameters of the last step that it was given.
	lastStep proto.StepParams
}

func (a *agent) run(inspecting bool) {
	method, path, body := http.MethodGet, "/v1/lookup?addresses=02:00:00:00:ff:ff,"+a.m.mac, ""
	if inspecting {
		method, path, body = http.MethodPost, "/v1/continue_inspection", fmt.Sprintf(`{"root_disk": {"size": 107374182400}, "inventory": {
			"cpu": {"count": 8, "architecture": "x86_64"}, "memory": {"total": 1, "physical_mb": 4096}, "disks": [{"name": "/dev/sda", "serial": "S-1", "size": 107374182400}],
			"boot": {"current_boot_mode": "uefi", "pxe_interface": %[1]q}, "interfaces": [{"name": "eth0", "mac_address": %[1]q, "ipv4_address": "192.0.2.50"}]}}`, a.m.mac)
	}
	var found proto.Lookup
	if retry(a.ctx, func() bool {
		r, err := a.send("1.84", method, path, body)
		return err == nil && r.status < 300 && json.Unmarshal([]byte(r.body), &found) == nil && found.Config.Token != proto.Masked
	}) {
		a.m.with(func(*state) { a.token = found.Config.Token })
		a.beat()
	}
}

// send makes a request unless the agent has stopped. A power command waits for
// it, since on real hardware no request outlasts a reboot.
func (a *agent) send(version, method, path, body string) (reply, error) {
	alive := false
	a.m.with(func(s *state) {
		if alive = s.agent == a && !s.switching; alive {
			s.sending++
		}
	})
	if !alive {
		return reply{}, errors.New("the agent is not running")
	}
	defer a.m.with(func(s *state) { s.sending-- })
	return a.m.w.request(version, method, path, body)
}

func (a *agent) heartbeat() (body string) {
	a.m.with(func(*state) {
		body = model.NewObject(proto.Heartbeat{CallbackURL: a.url, Token: a.token, Version: "sim"}).JSON()
	})
	return body
}

func (a *agent) beat() {
	retry(a.ctx, func() bool {
		r, err := a.send("1.68", http.MethodPost, "/v1/heartbeat/"+a.m.uuid, a.heartbeat())
		return err == nil && r.status < 500
	})
}

// agentNetwork carries the server's requests to the agents, with no socket.
type agentNetwork struct {
	w    *world
	life *life
}

func (n agentNetwork) RoundTrip(r *http.Request) (*http.Response, error) {
	var request proto.Request
	if r.Method == http.MethodPost {
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			return nil, err
		}
	}
	found, _ := n.w.machines.Load(strings.TrimSuffix(r.URL.Hostname(), ".invalid"))
	recorder := httptest.NewRecorder()
	err := n.life.call("agent "+r.Method+" "+request.Name, func() (err error) {
		found.(*machine).with(func(s *state) {
			switch a := s.agent; {
			case a == nil || s.mute:
				err = errors.New("connection refused")
			case r.URL.Query().Get("agent_token") != a.token:
				recorder.WriteHeader(http.StatusUnauthorized)
			case r.Method == http.MethodGet:
				err = json.NewEncoder(recorder).Encode(proto.CommandList{Commands: a.commands})
			case slices.ContainsFunc(a.commands, func(c proto.Command) bool { return c.Status == proto.Running }):
				recorder.WriteHeader(http.StatusConflict)
			default:
				command := a.execute(s, request)
				a.commands = append(a.commands, command)
				if err = json.NewEncoder(recorder).Encode(command); s.loseReply && command.Status == proto.Running {
					s.loseReply, err = false, errors.New("connection reset")
				}
			}
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

var agentSteps = map[string]string{
	"clean": `{"interface": "deploy", "step": "erase_devices", "priority": 10, "abortable": true},
		{"interface": "deploy", "step": "erase_devices_metadata", "priority": 99, "abortable": true},
		{"interface": "deploy", "step": "burn", "priority": 0, "argsinfo": {"hours": {"description": "How long.", "required": true}}}`,
	"deploy":  `{"interface": "deploy", "step": "write_image", "priority": 0}, {"interface": "deploy", "step": "inject", "priority": 0}`,
	"service": `{"interface": "deploy", "step": "check", "abortable": true}, {"interface": "deploy", "step": "flash_nic"}`,
}

func (a *agent) execute(s *state, request proto.Request) proto.Command {
	kind, name, _ := strings.Cut(request.Name, ".")
	command := proto.Command{ID: uuid.NewString(), Name: name, Status: proto.Succeeded}
	switch request.Name {
	case proto.StepKind(kind).ListCommand():
		command.Result = fmt.Appendf(nil, `{"%s_steps": {"Generic": [%s], "Custom": [%s]}, "hardware_manager_version": {"Generic": "1"}}`, kind, cmp.Or(s.ownSteps, agentSteps[kind]), s.extraSteps)
		return command
	case proto.StepKind(kind).ExecuteCommand():
		a.lastStep = proto.StepParams{}
		_ = json.Unmarshal(request.Params, &a.lastStep)
		id := a.lastStep.Step.Interface + "." + a.lastStep.Step.Name
		s.log, command.Status = append(s.log, "step "+id), proto.Running
		if id == "deploy.erase_devices" || id == "deploy.write_image" {
			s.write(halfDone)
		}
		a.m.w.tasks.Go(func() { a.finish(command.ID, id) })
		return command
	case proto.CommandInstallBootloader:
		if s.failing == request.Name {
			command.Status, command.Error = proto.Failed, &proto.Error{Details: "the image has no loader"}
		}
	case proto.CommandPartitionUUIDs:
		command.Result = json.RawMessage(`{"root uuid": "0x00000000"}`)
	case proto.CommandCollectLogs:
		command.Result = json.RawMessage(`{"system_logs": "bG9ncw=="}`)
	case proto.CommandLockdown:
		s.stop()
		s.running = "locked down"
	case proto.CommandFinalizeRescue:
		s.stop()
		s.running, s.rescueHash = "rescue", model.Object(request.Params).Text("rescue_password")
	}
	s.log = append(s.log, "agent "+name)
	return command
}

func (a *agent) finish(commandID, id string) {
	if !retry(a.ctx, func() bool { return a.m.look().stalled != id }) {
		return
	}
	a.m.with(func(s *state) {
		i := slices.IndexFunc(a.commands, func(c proto.Command) bool { return c.ID == commandID })
		switch {
		case i < 0 || s.agent != a:
		case s.failing == id:
			a.commands[i].Status, a.commands[i].Error = proto.Failed, &proto.Error{Details: "the disk is broken"}
		default:
			a.commands[i].Status, a.commands[i].Result = proto.Succeeded, json.RawMessage(`{"clean_result": {"method": "overwrite"}}`)
			if content, ok := map[string]string{"deploy.erase_devices": erased, "deploy.write_image": image}[id]; ok {
				s.write(content)
			}
		}
		if s.report != "" && i >= 0 {
			a.commands[i].Result = json.RawMessage(`{"clean_result": ` + s.report + `}`)
		}
	})
	a.beat()
}

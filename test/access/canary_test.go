package access

import (
	"bytes"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var canary = regexp.MustCompile(`canary-\w+`)

func TestACanaryInEverySecretStaysHidden(t *testing.T) {
	t.Parallel()
	logFile, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer logFile.Close()
	s := newSite(t, "", slog.New(slog.NewTextHandler(logFile, &slog.HandlerOptions{Level: slog.LevelDebug})))
	var token string
	look := func(where string, data []byte) {
		t.Helper()
		if found := canary.Find(data); found != nil || (token != "" && bytes.Contains(data, []byte(token))) {
			t.Errorf("%s shows %q or the agent's token", where, found)
		}
	}
	send := func(want int, method, path, body string) {
		t.Helper()
		look(method+" "+path, []byte(s.expect(want, "admin", method, path, body)))
	}
	records := s.populate("owner", "lessee")
	routes, node := s.routes(), records["nodes"]
	path := "/v1/nodes/" + node
	readEverything := func() {
		t.Helper()
		for _, r := range routes {
			if target, _, _ := s.fit(r, records); r.method == http.MethodGet {
				for _, query := range []string{"", "?detail=true"} {
					_, reply := s.send("admin", r.method, target+query, "")
					look(target+query, []byte(reply))
				}
			}
		}
	}

	const driverInfo = `{"ipmi_password": "canary-ipmi", "redfish_password": "canary-redfish", "ilo_password": "canary-ilo", "api_token": "canary-token",
		"snmp_auth_key": "canary-snmp", "ipmi_hex_kg_key": "canary-kg", "nested": [{"My_Secret": "canary-nested"}], "fast_track": true}`
	send(http.StatusCreated, "POST", "/v1/nodes", `{"driver": "fake-hardware", "driver_info": `+driverInfo+`}`)
	send(http.StatusOK, "PATCH", path, set("/driver_info", driverInfo))
	send(http.StatusOK, "PATCH", path, set("/driver_info/nested/0", `{"password": "canary-moved"}`))
	send(http.StatusOK, "PATCH", path, set("/instance_info", `{"configdrive": {"user_data": "canary-stored"}, "image_url": "http://images.invalid/x?sig=canary-url",
		"image_pull_secret": "me:canary-pull", "rescue_password": "canary-old"}`))

	// Refusals must not quote what they refuse.
	send(http.StatusBadRequest, "PATCH", path, `[{"op": "replace", "path": "/driver_info/no_password", "value": "canary-patch"}]`)
	send(http.StatusBadRequest, "PATCH", path, `[{"op": "test", "path": "/driver_info/ipmi_password", "value": "canary-test"}]`)
	send(http.StatusBadRequest, "PATCH", path, `[{"op": "copy", "from": "/driver_info/ipmi_password", "path": "/extra/loot"}]`)
	send(http.StatusBadRequest, "POST", "/v1/nodes", `{"driver": "fake-hardware", "driver_info": "canary-type"}`)
	send(http.StatusBadRequest, "POST", "/v1/nodes", `{"driver": "fake-hardware", "driver_info": {"password": canary-syntax}}`)
	send(http.StatusBadRequest, "POST", "/v1/heartbeat/"+node, `{"callback_url": "https://agent.invalid", "agent_token": "canary-beat"}`)
	send(http.StatusBadRequest, "POST", "/v1/events", `{"events": [{"event": "network.bind_port", "password": "canary-event"}]}`)

	address := s.expect(http.StatusOK, "admin", "GET", "/v1/ports/"+records["ports"], "").Text("address")
	found := s.expect(http.StatusOK, "", "GET", "/v1/lookup?addresses="+address, "")
	look("the first lookup", []byte(found))
	if token = found.Object("config").Text("agent_token"); len(token) < 32 {
		t.Fatalf("no token in %s", found)
	}
	send(http.StatusAccepted, "POST", "/v1/heartbeat/"+node, `{"callback_url": "https://agent.invalid", "agent_token": "`+token+`"}`)
	send(http.StatusOK, "GET", "/v1/lookup?addresses="+address, "")
	readEverything()

	const bios = `{"interface": "bios", "step": "apply_configuration", "args": {"settings": [{"name": "SetupPassword", "value": "canary-bios"}]}`
	runbook := s.expect(http.StatusOK, "admin", "GET", "/v1/runbooks/"+records["runbooks"], "").Text("name")
	send(http.StatusNoContent, "PUT", path+"/traits/"+runbook, "")
	send(http.StatusOK, "PATCH", "/v1/runbooks/"+runbook, set("/steps/0/args/new_password", `"canary-added"`))
	s.verb(node, `{"target": "manage"}`)
	send(http.StatusOK, "POST", "/ingot"+path+"/plan", `{"target": "clean", "clean_steps": [`+bios+`}]}`)
	// This runbook's step takes no arguments, so the cleaning is refused over them.
	send(http.StatusBadRequest, "PUT", path+"/states/provision", `{"target": "clean", "runbook": "`+runbook+`"}`)
	// A setting without a name is found only when the step runs.
	s.verb(node, `{"target": "clean", "clean_steps": [{"interface": "bios", "step": "apply_configuration", "args": {"settings": [{"password": "canary-failed"}]}}]}`)
	s.expect(http.StatusOK, "admin", "GET", path, "", "clean failed")
	readEverything()
	send(http.StatusAccepted, "DELETE", path+"/maintenance", "")
	for _, body := range []string{
		`"manage"`, `"clean", "clean_steps": [` + bios + `}]`, `"provide"`,
		`"active", "configdrive": {"user_data": "canary-drive"}, "deploy_steps": [` + bios + `, "priority": 120}]`,
		`"rescue", "rescue_password": "canary-rescue"`, `"unrescue"`,
	} {
		s.verb(node, `{"target": `+body+`}`)
	}
	// This one stays under way, so that its plan is in the database.
	send(http.StatusAccepted, "PUT", path+"/states/provision", `{"target": "service", "service_steps": [{"interface": "vendor", "step": "trigger_servicewait", "args": {"password": "canary-step"}}]}`)
	for _, reply := s.send("admin", "GET", path, ""); !strings.Contains(reply, "service wait"); _, reply = s.send("admin", "GET", path, "") {
		look("the node", []byte(reply))
	}
	readEverything()

	files := 0
	err = filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		files += min(1, bytes.Count(data, []byte(node)))
		look(path, data)
		return err
	})
	if err != nil || files == 0 {
		t.Errorf("no file holds the node: %v", err)
	}
	s.Stop()
	log, _ := os.ReadFile(logFile.Name())
	if look("the log", log); !bytes.Contains(log, []byte("operation failed")) || !bytes.Contains(log, []byte("/v1/lookup")) {
		t.Errorf("the log is incomplete: %.500s", log)
	}
}

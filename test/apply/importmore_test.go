package apply

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/manifest"
)

func TestHistoryInventoriesAndRulesComeAlong(t *testing.T) {
	old, s := start(t, ""), start(t, "")
	const id = "6a9a47d5-1c7b-4f5e-9d0e-0d6f2a3c4b5e"
	old.do(http.MethodPost, "/ingot/v1/import",
		`{"records":[{"kind":"node","fields":{"uuid":"`+id+`","name":"web1","driver":"fake-hardware","provision_state":"manageable"}}]}`)
	old.do(http.MethodPost, "/ingot/v1/nodes/web1/import", `{"inventory":{"inventory":{"hostname":"seen"},"plugin_data":{}},
		"history":[{"uuid":"`+id+`","created_at":"2020-01-02T03:04:05Z","severity":"ERROR","event":"long ago"}]}`)
	const rule = `{"sensitive":%t,"actions":[{"op":"set-attribute","args":["/extra/rack","4"]}]}`
	plain := old.do(http.MethodPost, "/v1/inspection_rules", fmt.Sprintf(rule, false))
	old.do(http.MethodPost, "/v1/inspection_rules", fmt.Sprintf(rule, true))
	command := "import --from " + old.URL

	s.ingot(0, command+" --dry-run --skip "+plain.Text("uuid"), "", "It is skipped", "1 to create")
	s.ingot(0, command, "", "2 created", "the API hides a sensitive rule", "History entries copied: 2. Inventories copied: 1.")
	s.ingot(0, command, "", "2 unchanged", "History entries copied: 0. Inventories copied: 0.")
	if got := s.get("nodes/web1/history").Text("history"); !strings.Contains(got[:strings.Index(got, "}")], "2020-01-02T03:04:05") {
		t.Errorf("the oldest entry is not the first: %s", got)
	}
	if got := s.get("inspection_rules/" + plain.Text("uuid")).Text("actions"); got != plain.Text("actions") {
		t.Errorf("the rule's actions are %s", got)
	}

	// An erase is held against the inventory, so an old one must not replace a node's own.
	s.ask("web1", "provision", "provide")
	reply := s.do(http.MethodPost, "/ingot/v1/nodes/web1/import", `{"inventory":{"inventory":{"hostname":"stale"},"plugin_data":{}}}`)
	if got := s.get("nodes/web1/inventory").Object("inventory").Text("hostname"); got != "seen" || reply.Text("kept") != "true" {
		t.Errorf("the host name is %q after %s", got, reply)
	}
}

func TestAnImportedInstanceGivesBackWhatItsDeployChose(t *testing.T) {
	old, s := start(t, ""), start(t, "")
	old.ingot(0, "apply -", "name,driver,lessee\nweb1,fake-hardware,tenant")
	old.ask("web1", "provision", "manage", "provide", "active")
	from := func(internal string) string {
		return "import --from " + edited(t, old, func(_ *http.Request, body string) string {
			return strings.ReplaceAll(body, `"driver_internal_info":{}`, `"driver_internal_info":`+internal)
		})
	}
	s.ingot(0, from(`{"original_deploy_interface":"autodetect"}`)+" --dry-run", "", `deploy_interface: "autodetect"`)
	s.ingot(0, from(`{"automatic_lessee":true}`), "", `lessee: "tenant"`)
	s.ask("web1", "provision", "deleted")
	if n := s.get("nodes/web1"); n.Has("lessee") {
		t.Errorf("the former tenant still leases %s", n)
	}
}

// withRecordLimit serves a site that refuses a larger import, as one that runs out of time does.
func withRecordLimit(t *testing.T, s site, limit int) string {
	target, _ := url.Parse(s.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request manifest.Request
		if json.Unmarshal(body, &request) == nil && len(request.Records) > limit {
			http.Error(w, "too large", http.StatusRequestEntityTooLarge)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAFleetTooLargeForOneRequestIsImportedInParts(t *testing.T) {
	old, s := start(t, ""), start(t, "")
	nodes, url := 1100, withRecordLimit(t, s, 2100)
	if *fullSize {
		nodes, url = manifest.MaxRecords/2, s.URL
	}
	old.ingot(0, "apply -", sheet(nodes))
	// The first node and the last share a chassis, and the second has the last as its parent.
	chassis := old.do(http.MethodPost, "/v1/chassis", `{}`).Text("uuid")
	old.ingot(0, "apply -", fmt.Sprintf("name,chassis_uuid,parent_node\nn0,%s\nn1,,n%d\nn%[2]d,%[1]s\nn%[3]d,%[1]s", chassis, nodes-1, nodes-2))
	importFrom := func(code int, from string, want ...string) {
		t.Helper()
		run(t, code, "", []string{"import", "--from", from, "--url", url}, want...)
	}
	last := fmt.Sprintf(`"name":"n%d"`, nodes-2)
	importFrom(1, edited(t, old, func(_ *http.Request, body string) string { return strings.Replace(body, last, `"name":"bad name"`, 1) }),
		`node bad name: "bad name" is not a valid name`, "nothing was changed")
	if stored := s.get("nodes").Text("nodes"); stored != "[]" {
		t.Fatalf("a fault in the last part let the first be stored: %s", model.Shorten(stored, 80))
	}
	importFrom(0, old.URL, fmt.Sprintf("%d created, 0 changed, 0 unchanged", 2*nodes+1))
	importFrom(0, old.URL, fmt.Sprintf("0 created, 0 changed, %d unchanged", 2*nodes+1))
}

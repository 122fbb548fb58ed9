package limits

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/control/agentclient"
	"github.com/ingot-metal/ingot/internal/model"
)

// answering starts a server that gives one reply to every request.
func answering(t *testing.T, reply string) string {
	device := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) }))
	t.Cleanup(device.Close)
	return device.URL
}

func TestAnAgentsReplyIsRefusedBeforeItIsBuilt(t *testing.T) {
	reply := `{"commands":[` + repeat("{}", 1<<20) + `]}`
	agent, err := agentclient.New(model.AgentSession{URL: answering(t, reply)}, "token", time.Minute, nil)
	if err != nil {
		t.Fatal(err)
	}
	used := allocated(func() { _, err = agent.Commands(t.Context()) })
	if model.KindOf(err) != model.DeviceFailed || used > 20*len(reply) {
		t.Errorf("a reply of %d bytes took %d, and gave %v", len(reply), used, err)
	}
}

func TestABMCsReplyIsRefusedBeforeItIsBuilt(t *testing.T) {
	s := start(t)
	address := answering(t, `{"Systems":{"@odata.id":"/redfish/v1/Systems"},"Members":[`+repeat("{}", 1<<20)+`]}`)
	s.expect(http.StatusCreated, "POST /v1/nodes",
		`{"name":"n2","driver":"redfish","driver_info":{"redfish_address":"`+address+`","redfish_username":"u","redfish_password":"secret"}}`)
	s.expect(http.StatusAccepted, "PUT /v1/nodes/n2/states/provision", `{"target":"manage"}`)
	_, err := s.Client.Wait(t.Context(), "n2", func(n *client.Node) bool { return !n.ProvisionState.Passing() })
	s.must(err)
	if node := s.expect(http.StatusOK, "GET /v1/nodes/n2?fields=last_error", ""); !strings.Contains(node, "more than 50000 items") {
		t.Error(node)
	}
}

package agent

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/agent/disktest"
	api "github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/server/servertest"
)

func TestCollectRefreshesAnActiveNodeOnlyIfPermitted(t *testing.T) {
	t.Parallel()
	for _, permit := range []string{"false", "true"} {
		s := servertest.Start(t, servertest.Options{Conf: "[processing]\npermit_active_introspection=" + permit})
		ask := func(method, path, body string) string {
			req, err := http.NewRequestWithContext(t.Context(), method, s.URL+path, strings.NewReader(body))
			must(t, err)
			req.Header = http.Header{"Content-Type": {"application/json"}, "X-Openstack-Ironic-Api-Version": {"1.96"}}
			resp, err := s.Client.HTTP.Do(req)
			must(t, err)
			defer resp.Body.Close()
			reply, err := io.ReadAll(resp.Body)
			must(t, err)
			return string(reply)
		}
		ask("POST", "/v1/nodes", `{"driver": "fake-hardware", "uuid": "`+testNode+`"}`)
		ask("POST", "/v1/ports", `{"address": "`+testMAC+`", "node_uuid": "`+testNode+`"}`)
		for _, verb := range []lifecycle.Verb{"manage", "adopt"} {
			must(t, s.Client.Provision(t.Context(), testNode, api.ProvisionRequest{Target: verb}))
			_, err := s.Client.Wait(t.Context(), testNode, func(n *api.Node) bool { return !n.ProvisionState.Passing() })
			must(t, err)
		}
		err := collecting(t, newMockServer(t), "--api-fingerprint=", "--inspection_callback_url", s.URL+"/v1/continue", "--inspection_collectors=pci-devices,extra-hardware").collect(t.Context())
		stored := ask("GET", "/v1/nodes/"+testNode+"/inventory", "")
		if permit == "false" {
			disktest.WantError(t, err, "permit_active_introspection")
		} else if err != nil || !strings.Contains(stored, `"pci_devices":[]`) {
			t.Errorf("got %v and %s", err, stored)
		}
		if strings.Contains(stored, testMAC) != (permit == "true") {
			t.Errorf("with %s the server holds %s", permit, stored)
		}
	}
}

package client

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func TestMain(m *testing.M) {
	// A fixed seed, unless the command line gives another.
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

type reply struct {
	status int
	body   string
}

func serve(t *testing.T, handler http.Handler) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c := New(server.URL + "/v1/")
	c.pause = func(ctx context.Context, _ time.Duration) error { return ctx.Err() }
	return c
}

// script answers with each reply in turn, and then with the last one again.
func script(t *testing.T, replies ...reply) (*Client, *[]string) {
	var requests []string
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("X-OpenStack-Ironic-API-Version"); got != "1.115" {
			t.Errorf("asked for version %q", got)
		}
		next := replies[min(len(requests), len(replies)-1)]
		body, _ := io.ReadAll(r.Body)
		requests = append(requests, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+string(body)))
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(next.status)
		fmt.Fprint(w, next.body)
	})), &requests
}

func fault(status int, message string) reply {
	return reply{status, model.Object("").With("error_message", model.Object("").With("faultstring", message).JSON()).JSON()}
}

func TestRequests(t *testing.T) {
	c, requests := script(t, reply{200, `{"uuid":"u","name":null,"clean_step":{},"provision_updated_at":null,"owner":"me"}`})
	ctx := t.Context()
	node, err := c.CreateNode(ctx, NodeSpec{Driver: "ipmi", AutomatedClean: new(false)})
	if err != nil || node.UUID != "u" || !strings.Contains(string(node.Raw), `"owner":"me"`) {
		t.Fatalf("got %+v, %v", node, err)
	}
	_, patchErr := c.PatchNode(ctx, "a/b?c", Set(nil, "extra", "x/y~"), Unset("name"))
	_, portErr := c.CreatePort(ctx, Port{Address: "m", NodeUUID: "u"})
	err = errors.Join(patchErr, portErr,
		c.Provision(ctx, "n", ProvisionRequest{Target: lifecycle.Clean, CleanSteps: []Step{{Interface: "deploy", Step: "s"}}}),
		c.SetPower(ctx, "n", model.TargetSoftOff), c.DeleteNode(ctx, ".."), c.DeletePort(ctx, ""))
	want := []string{
		`POST /v1/nodes {"driver":"ipmi","automated_clean":false}`,
		`PATCH /v1/nodes/a%2Fb%3Fc [{"op":"add","path":"/extra/x~1y~0","value":null},{"op":"remove","path":"/name"}]`,
		`POST /v1/ports {"address":"m","node_uuid":"u"}`,
		`PUT /v1/nodes/n/states/provision {"target":"clean","clean_steps":[{"interface":"deploy","step":"s"}]}`,
		`PUT /v1/nodes/n/states/power {"target":"soft power off"}`,
		`DELETE /v1/nodes/%2E%2E`,
		`DELETE /v1/ports/%20`,
	}
	if err != nil || !slices.Equal(*requests, want) {
		t.Errorf("got %v\n%s", err, strings.Join(*requests, "\n"))
	}
}

func TestErrors(t *testing.T) {
	for want, r := range map[string]reply{
		"bad":         fault(400, "bad"),
		"no route":    {404, `{"error_message":"{\"code\":404,\"title\":\"Not Found\",\"description\":\"no route\"}"}`},
		"plain":       {500, `{"error_message":"plain"}`},
		"object":      {500, `{"error_message":{"faultstring":"object"}}`},
		"log in":      {401, `{"error":{"message":"log in","code":401}}`},
		"Bad Gateway": {502, `<html>`},
		"Found":       {302, ``},
	} {
		c, requests := script(t, r)
		err := c.DeleteNode(t.Context(), "n")
		if got, ok := errors.AsType[*Error](err); !ok || *got != (Error{r.status, want}) || len(*requests) != 1 {
			t.Errorf("got %v after %d requests, want %q", err, len(*requests), want)
		}
	}
}

func TestOnlyALockIsRetried(t *testing.T) {
	locked := fault(409, "Node n is locked by host h, please retry after the current operation is completed.")
	for _, c := range []struct {
		replies  []reply
		requests int
		fails    bool
	}{
		{[]reply{locked, locked, {202, ""}}, 3, false},
		{[]reply{locked}, lockRetries + 1, true},
		{[]reply{fault(409, "A node with name locked already exists.")}, 1, true},
		{[]reply{fault(503, "the database is locked")}, 1, true},
	} {
		client, requests := script(t, c.replies...)
		err := client.SetPower(t.Context(), "n", model.TargetOn)
		if (err != nil) != c.fails || len(*requests) != c.requests || (*requests)[c.requests-1] != (*requests)[0] {
			t.Errorf("%v: got %v after %q", c.replies, err, *requests)
		}
	}
}

func TestAPasswordInTheURLStaysOutOfErrors(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	for _, base := range []string{"http://u:hunter2@" + server.Listener.Addr().String(), "http://u:hunter2@[bad", "u:hunter2@h"} {
		if _, err := New(base).GetNode(t.Context(), "n"); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestListKeepsItsServerAndFilter(t *testing.T) {
	first := reply{200, `{"nodes":[{"uuid":"a"}],"next":"http://wrong.invalid/v1/nodes?marker=a"}`}
	c, requests := script(t, first, reply{200, `{"nodes":[{"uuid":"b"}]}`})
	nodes, err := c.ListNodes(t.Context(), url.Values{"retired": {"true"}})
	if err != nil || len(nodes) != 2 || (*requests)[1] != "GET /v1/nodes?detail=true&marker=a&retired=true" {
		t.Errorf("got %v, %v after %q", nodes, err, *requests)
	}
	for _, bad := range []reply{first, {200, `{}`}, {200, `{"nodes":[{}],"next":"/v1/nodes"}`}} {
		c, _ = script(t, bad)
		if _, err := c.ListNodes(t.Context(), nil); err == nil {
			t.Errorf("%s gave no error", bad.body)
		}
	}
}

func TestAnyNameIsOnePathSegment(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/v1/nodes/{node}", func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(NodeSpec{Name: r.PathValue("node")})
	})
	c := serve(t, mux)
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a/.?#% \né][a.?#%\n]{1,4}|\.`).Draw(t, "name")
		if node, err := c.GetNode(t.Context(), name); err != nil || node.Name != name {
			t.Fatalf("got %+v, %v", node, err)
		}
	})
}

func TestWaitProvisionJudgesTheEnd(t *testing.T) {
	for _, c := range []struct {
		verb  lifecycle.Verb
		state lifecycle.State
		more  string
		ok    bool
	}{
		{"deploy", lifecycle.Active, "", true},
		{lifecycle.Deploy, lifecycle.DeployFailed, `,"target_provision_state":"active"`, false},
		{lifecycle.Manage, lifecycle.Enroll, "", false},
		{lifecycle.Manage, lifecycle.Manageable, "", true},
		{lifecycle.Undeploy, lifecycle.Manageable, `,"retired":true`, true},
		{lifecycle.Undeploy, lifecycle.Manageable, "", false},
		{lifecycle.Undeploy, lifecycle.Error, "", false},
		{lifecycle.Abort, lifecycle.CleanFailed, "", true},
		{lifecycle.Abort, lifecycle.Active, "", true},
		{lifecycle.Abort, lifecycle.Available, "", false},
		{lifecycle.Clean, lifecycle.CleanHold, "", true},
		{lifecycle.Unhold, lifecycle.Available, "", true},
		{lifecycle.Unhold, lifecycle.CleanFailed, "", false},
	} {
		working := reply{200, `{"provision_state":"clean wait","clean_step":{"interface":"deploy","step":"erase"}}`}
		client, _ := script(t, working, fault(503, "restarting"), working,
			reply{200, fmt.Sprintf(`{"provision_state":%q,"last_error":"the cause"%s}`, c.state, c.more)})
		var seen []string
		_, err := client.WaitProvision(t.Context(), "n", c.verb, func(n *Node) { seen = append(seen, string(n.ProvisionState)+n.Step()) })
		_, failed := errors.AsType[*Failure](err)
		if failed == c.ok || (err != nil && !strings.Contains(err.Error(), "the cause")) {
			t.Errorf("%s to %s: got %v", c.verb, c.state, err)
		}
		if !slices.Equal(seen, []string{"clean waitdeploy.erase", string(c.state)}) {
			t.Errorf("progress: %q", seen)
		}
	}
}

func TestWaitEnds(t *testing.T) {
	for status, want := range map[int]int{404: 1, 503: maxMissedPolls + 1} {
		c, requests := script(t, fault(status, "no"))
		if _, err := c.Wait(t.Context(), "n", func(*Node) bool { return true }); err == nil || len(*requests) != want {
			t.Errorf("%d: got %v after %d requests", status, err, len(*requests))
		}
	}
	c, _ := script(t, reply{200, `{"uuid":"u"}`})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if last, err := c.Wait(ctx, "n", func(*Node) bool { cancel(); return false }); !errors.Is(err, context.Canceled) || last.UUID != "u" {
		t.Errorf("got %v, %v", last, err)
	}
}

func TestWaitPower(t *testing.T) {
	for _, c := range []struct {
		target model.PowerTarget
		end    string
		ok     bool
	}{
		{model.TargetSoftOff, `{"power_state":"power off"}`, true},
		{model.TargetOn, `{"power_state":"power off","last_error":"no"}`, false},
		{model.TargetReboot, `{"power_state":"power on","last_error":"no"}`, false},
		{model.TargetReboot, `{"power_state":"power on","last_error":"old","provision_state":"clean failed"}`, true},
	} {
		client, requests := script(t, reply{200, `{"target_power_state":"power on"}`}, reply{200, c.end})
		if _, err := client.WaitPower(t.Context(), "n", c.target); (err == nil) != c.ok || len(*requests) != 2 {
			t.Errorf("%s to %s: got %v", c.target, c.end, err)
		}
	}
}

func FuzzParseError(f *testing.F) {
	f.Add(fault(400, "bad").body)
	f.Add(`{"error":{"message":"` + strings.Repeat("é", maxMessage) + `"}}`)
	f.Fuzz(func(t *testing.T, body string) {
		if got := parseError(400, []byte(body)).Message; got == "" || len(got) > maxMessage+3 {
			t.Fatalf("got %q", got)
		}
	})
}

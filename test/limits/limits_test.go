// Package limits tests that no request can exhaust a whole server's memory.
// The tests count what the process allocates, so none runs in parallel.
package limits

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/server"
	"github.com/ingot-metal/ingot/internal/server/servertest"
)

type site struct {
	*testing.T
	*servertest.Server
}

func start(t *testing.T) site {
	s := site{t, servertest.Start(t, servertest.Options{Seams: server.Seams{Abrupt: true}})}
	s.expect(http.StatusCreated, "POST /v1/nodes", `{"name":"n1","driver":"fake-hardware"}`)
	return s
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// expect sends a request, and returns the reply.
func (s site) expect(status int, route, body string) string {
	s.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(s.Context(), method, s.URL+path, strings.NewReader(body))
	s.must(err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-OpenStack-Ironic-API-Version", "latest")
	reply, err := s.Client.HTTP.Do(request)
	s.must(err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	s.must(err)
	if reply.StatusCode != status {
		s.Errorf("%s gave %d, want %d: %.300s", route, reply.StatusCode, status, text)
	}
	return string(text)
}

// allocated returns all that the process allocates during fn, which is more than its peak.
func allocated(fn func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func repeat(item string, count int) string { return strings.Repeat(item+",", count-1) + item }

// numbered repeats an item that holds its own number.
func numbered(format string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestABodyIsRefusedBeforeItIsBuilt(t *testing.T) {
	const provision, tooLarge = "PUT /v1/nodes/n1/states/provision", http.StatusRequestEntityTooLarge
	s := start(t)
	nonsense := `{"kind":"node","fields":{` + numbered(`"f%d":0`, 20) + `}}`
	for name, c := range map[string]struct {
		route, body string
		status      int
	}{
		"interfaces":         {"POST /v1/continue_inspection", `{"inventory":{"interfaces":[` + repeat("{}", 5<<20) + `]}}`, tooLarge},
		"fewer interfaces":   {"POST /v1/continue", `{"inventory":{"interfaces":[` + repeat("{}", 50_000) + `]}}`, http.StatusBadRequest},
		"many short lists":   {"POST /v1/continue", `{"data":[` + repeat("["+repeat("0", 1000)+"]", 1000) + `]}`, tooLarge},
		"steps":              {provision, `{"target":"clean","clean_steps":[` + repeat("{}", 4<<20) + `]}`, tooLarge},
		"a list given twice": {provision, `{"CLEAN_STEPS":[` + repeat("0", 1<<20) + `],"clean_steps":[]}`, tooLarge},
		"a config drive":     {provision, `{"target":"active","configdrive":{` + numbered(`"%d":0`, 200_000) + `}}`, tooLarge},
		"one long name":      {provision, `{"` + strings.Repeat("x", 4<<20) + `":0}`, http.StatusBadRequest},
		"records":            {"POST /ingot/v1/apply", `{"records":[` + repeat("{}", 4<<20) + `]}`, tooLarge},
		"fields of a record": {"POST /ingot/v1/import", `{"records":[{"kind":"node","fields":{` + numbered(`"%d":0`, 50_000) + `}}]}`, tooLarge},
		"unknown fields":     {"POST /ingot/v1/apply", `{"records":[` + repeat(nonsense, 20_000) + `]}`, http.StatusOK},
		"a patch":            {"PATCH /v1/nodes/n1", `[` + repeat("{}", 300_000) + `]`, tooLarge},
		"a runbook":          {"POST /v1/runbooks", `{"name":"CUSTOM_A","steps":[` + repeat("{}", 300_000) + `]}`, tooLarge},
		"a rule":             {"POST /v1/inspection_rules", `{"actions":[` + repeat("{}", 300_000) + `]}`, tooLarge},
		"traits":             {"PUT /v1/nodes/n1/traits", `{"traits":[` + repeat(`""`, 300_000) + `]}`, tooLarge},
		"events":             {"POST /v1/events", `{"events":[` + repeat("{}", 300_000) + `]}`, tooLarge},
		"a patch that copies": {
			"PATCH /v1/nodes/n1", `[` + repeat(`{"op":"copy","from":"/extra","path":"/extra/`+strings.Repeat("a", 200)+`"}`, 400) + `]`, http.StatusBadRequest,
		},
	} {
		t.Run(name, func(t *testing.T) {
			used := allocated(func() { site{t, s.Server}.expect(c.status, c.route, c.body) })
			t.Logf("%.1f times its size", float64(used)/float64(len(c.body)))
			if used > 20*len(c.body) {
				t.Errorf("a body of %d bytes took %d", len(c.body), used)
			}
		})
	}
}

func TestPatchesCannotGrowAFieldWithoutBound(t *testing.T) {
	s := start(t)
	patch := `[{"op":"add","path":"/extra/%s","value":[` + repeat("["+repeat("0", 1000)+"]", 60) + `]}]`
	s.expect(http.StatusOK, "PATCH /v1/nodes/n1", fmt.Sprintf(patch, "a"))
	s.expect(http.StatusRequestEntityTooLarge, "PATCH /v1/nodes/n1", fmt.Sprintf(patch, "b"))
}

func TestTheReportOfAVeryLargeMachineIsRead(t *testing.T) {
	nic := `{"name":"eth%d","mac_address":"52:54:00:00:00:01","has_carrier":true,"lldp":[` + repeat(`[127,"0080c2010001"]`, 30) + `]}`
	report := `{"inventory":{"interfaces":[` + numbered(nic, 1024) + `]},"data":[` + numbered(`["disk","sd%d","size","40"]`, 20_000) +
		`],"logs":"` + strings.Repeat("A", 8<<20) + `"}`
	// No node has its address, which shows only once it has been read.
	start(t).expect(http.StatusNotFound, "POST /v1/continue", report)
}

// begin opens a connection from a loopback address, and sends the first bytes
// of an inspection report that has the given size.
func (s site) begin(from byte, size, first int) net.Conn {
	s.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, from)}}
	conn, err := dialer.Dial("tcp", s.Addr().String())
	s.must(err)
	s.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "POST /v1/continue HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", size, strings.Repeat(" ", first))
	s.must(err)
	return conn
}

func answered(conn net.Conn, within time.Duration) bool {
	_ = conn.SetReadDeadline(time.Now().Add(within))
	_, err := bufio.NewReader(conn).ReadString('\n')
	return err == nil
}

func TestStrangersCanStarveOnlyEachOther(t *testing.T) {
	const largest, modest = 16 << 20, 70 << 10
	s := start(t)
	// More than the sockets can buffer is sent, so the server is reading it.
	hog := func(from byte) net.Conn { return s.begin(from, largest, largest-1) }
	first := hog(2)
	if answered(s.begin(2, modest, modest), 200*time.Millisecond) {
		t.Error("one address got more than its share")
	}
	if !answered(s.begin(3, modest, modest), time.Minute) {
		t.Error("one address starves another")
	}
	hog(3)
	hog(4)
	hog(5)
	waiting := s.begin(6, modest, modest)
	if answered(waiting, 200*time.Millisecond) {
		t.Error("there is no bound on the bodies in flight")
	}
	s.expect(http.StatusBadRequest, "POST /v1/heartbeat/n1", `{"callback_url":"https://192.0.2.1:9999","agent_token":"wrong"}`)
	s.expect(http.StatusCreated, "POST /v1/nodes", `{"driver":"fake-hardware","extra":{"a":"`+strings.Repeat("x", 500<<10)+`"}}`)
	s.must(first.Close())
	if !answered(waiting, time.Minute) {
		t.Error("a place was not given back")
	}
}

package cli

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/creack/pty"
)

// onTerminal runs a command line on a terminal where keys have been typed, and returns the screen.
func onTerminal(t *testing.T, handler http.HandlerFunc, keys, line string) (code int, screen string) {
	t.Helper()
	t.Setenv("TERM", "xterm")
	server := httptest.NewServer(handler)
	defer server.Close()
	user, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer user.Close()
	var out bytes.Buffer
	copied := make(chan struct{})
	go func() {
		_, _ = io.WriteString(user, keys)
		_, _ = io.Copy(&out, user) // It ends in an error when the other end is closed.
		close(copied)
	}()
	root := New()
	root.SetArgs(append([]string{"--url", server.URL}, strings.Fields(line)...))
	root.SetIn(tty)
	root.SetOut(tty)
	root.SetErr(tty)
	code = Execute(t.Context(), root)
	_ = tty.Close()
	<-copied
	return code, out.String()
}

func TestADestructiveVerbAsks(t *testing.T) {
	const node = `{"uuid":"u","name":"a\u001b[2J","provision_state":"active"}`
	for _, c := range []struct {
		line, keys   string
		code, writes int
		asks         bool
	}{
		{"node undeploy --select state=active", "y\n", 0, 1, true},
		{"node undeploy --select state=active", "\n", 1, 0, true},
		{"node undeploy --select state=active", "\x04", 1, 0, true},
		{"node undeploy --select state=active --yes", "", 0, 1, false},
		{"node delete a b", "no\n", 1, 0, true},
		{"node power off a b", "YES\n", 0, 2, true},
		{"node power off a", "", 0, 1, false},
		{"node power on --select state=active", "", 0, 1, false},
		{"node delete a b --dry-run", "", 0, 0, false},
	} {
		var writes atomic.Int32
		code, screen := onTerminal(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case strings.HasSuffix(r.URL.Path, "/plan"):
				w.WriteHeader(http.StatusNotFound) // As from Ironic.
			case r.Method != http.MethodGet:
				writes.Add(1)
			case r.URL.Path == nodesPath:
				fmt.Fprint(w, `{"nodes":[`+node+`]}`)
			default:
				fmt.Fprint(w, node)
			}
		}, c.keys, c.line)
		if code != c.code || int(writes.Load()) != c.writes || strings.Contains(screen, "(active)\r\nGo ahead?") != c.asks || strings.Contains(screen, "\x1b") {
			t.Errorf("%s with %q: exit code %d, %d writes, %q", c.line, c.keys, code, writes.Load(), screen)
		}
	}
}

func TestProgressOnATerminal(t *testing.T) {
	var reads atomic.Int32
	code, screen := onTerminal(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/nodes/n":
			state := "clean wait"
			if reads.Add(1) > 2 {
				state = "available"
			}
			fmt.Fprintf(w, `{"uuid":"n","provision_state":%q}`, state)
		case "/ingot/v1/nodes/n/progress":
			fmt.Fprintf(w, `{"steps":[{"step":"boot","state":"done"},{"interface":"deploy","step":"erase","state":"running"}],
				"bytes":{"activity":"sda\u001b[2J","done":%d,"total":4294967296}}`, int64(reads.Load())<<30)
		}
	}, "", "node provide n --wait")
	for _, want := range []string{`n: step 2 of 2, deploy.erase [#####               ] 25% of 4.0 GiB sda\x1b[2J`, "50% of", "\x1b[Jn: available\r\n"} {
		if code != 0 || !strings.Contains(screen, want) {
			t.Errorf("no %q in %q", want, screen)
		}
	}
}

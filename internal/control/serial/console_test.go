package serial_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/server/servertest"
)

const (
	patience = time.Minute
	conf     = "[ipmi]\nmin_command_interval = 0\n[ingot]\npower_poll_interval = 0.01\n[conductor]\nautomated_clean = false\n"

	simConfig = `name "bmc"
set_working_mc 0x20
startlan 1
  addr 127.0.0.1 %d
  priv_limit admin
  allowed_auths_admin md5
  guid a123456789abcdefa123456789abcdef
endlan
chassis_control "./chassis"
startnow false
user 2 true "admin" "s3cret" admin 10 md5
%s
`
	simCommands = "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\nmc_enable 0x20\n"
	simChassis  = "#!/bin/sh\ncase $1 in\nget) echo \"$2:$(cat \"$2\")\" ;;\nset) echo \"$3\" > \"$2\" ;;\nesac\n"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startBMC runs OpenIPMI's simulator, and returns its driver_info.
func startBMC(t *testing.T, serialLine string) model.Object {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	port, dir := conn.LocalAddr().(*net.UDPAddr).Port, t.TempDir()
	for name, content := range map[string]string{
		"lan.conf": fmt.Sprintf(simConfig, port, serialLine), "bmc.emu": simCommands, "chassis": simChassis, "power": "1", "boot": "none",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
	}
	must(t, conn.Close())
	sim := exec.CommandContext(t.Context(), "ipmi_sim", "-c", "lan.conf", "-f", "bmc.emu", "-s", dir, "-n")
	sim.Dir = dir
	if err := sim.Start(); err != nil {
		t.Fatalf("install the Debian package openipmi: %v", err)
	}
	t.Cleanup(func() { _ = sim.Wait() })
	return model.NewObject(map[string]any{
		"ipmi_address": "127.0.0.1", "ipmi_port": port, "ipmi_username": "admin", "ipmi_password": "s3cret", "ipmi_cipher_suite": 3,
	})
}

// serialBMC returns a BMC, and the machine's end of its serial line.
func serialBMC(t *testing.T) (model.Object, *os.File) {
	t.Helper()
	machine, bmc, err := pty.Open()
	must(t, err)
	t.Cleanup(func() { _, _ = machine.Close(), bmc.Close() })
	_, err = term.MakeRaw(int(bmc.Fd()))
	must(t, err)
	return startBMC(t, fmt.Sprintf("sol %q 115200 nortscts", bmc.Name())), machine
}

type site struct {
	*servertest.Server
	t *testing.T
}

func (s site) do(verb lifecycle.Verb) error {
	if err := s.Client.Provision(s.t.Context(), "n", client.ProvisionRequest{Target: verb}); err != nil {
		return err
	}
	_, err := s.Client.WaitProvision(s.t.Context(), "n", verb, func(*client.Node) {})
	return err
}

// enrol returns once the BMC answers.
func enrol(t *testing.T, conf string, info model.Object) site {
	t.Helper()
	s := site{servertest.Start(t, servertest.Options{Conf: conf, Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))}), t}
	_, err := s.Client.CreateNode(t.Context(), client.NodeSpec{Name: "n", Driver: "ipmi", DriverInfo: info})
	must(t, err)
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err := s.do(lifecycle.Manage); err == nil || time.Now().After(deadline) {
			must(t, err)
			return s
		}
	}
}

func (s site) set(enabled bool) error {
	return s.Client.Do(s.t.Context(), http.MethodPut, "/v1/nodes/n/states/console", map[string]bool{"enabled": enabled}, nil)
}

func (s site) address() string {
	s.t.Helper()
	var reply struct {
		Info struct{ Type, URL string } `json:"console_info"`
	}
	must(s.t, s.Client.Do(s.t.Context(), http.MethodGet, "/v1/nodes/n/states/console", nil, &reply))
	address, ok := strings.CutPrefix(reply.Info.URL, "tcp://")
	if ok && reply.Info.Type != "socat" {
		s.t.Fatalf("the type is %q", reply.Info.Type)
	}
	return address
}

func dial(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func passes(t *testing.T, from io.Writer, to io.Reader, text string) {
	t.Helper()
	_, err := io.WriteString(from, text)
	must(t, err)
	// A terminal's reads take no deadline.
	arrived := make(chan string, 1)
	go func() {
		got, _ := io.ReadAll(io.LimitReader(to, int64(len(text))))
		arrived <- string(got)
	}()
	select {
	case got := <-arrived:
		if got != text {
			t.Fatalf("sent %q, got %q", text, got)
		}
	case <-time.After(patience):
		t.Fatalf("sent %q, which did not arrive", text)
	}
}

func awaitHangUp(t *testing.T, conn net.Conn) string {
	t.Helper()
	text, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection stays open")
	}
	return string(text)
}

func TestSerialOverLANUntilUndeploy(t *testing.T) {
	t.Parallel()
	info, machine := serialBMC(t)
	s := enrol(t, conf, info)
	must(t, s.do(lifecycle.Adopt))
	must(t, s.set(true))
	address := s.address()
	tenant := dial(t, address)
	passes(t, tenant, machine, "root\r~.\x00\xff")
	passes(t, machine, tenant, strings.Repeat("a line of the kernel's log\r\n", 30))

	if text := awaitHangUp(t, dial(t, address)); !strings.Contains(text, "in use") {
		t.Errorf("a second client got %q", text)
	}
	passes(t, tenant, machine, "still mine")

	// It powers the machine off while the line is open.
	must(t, s.do(lifecycle.Undeploy))
	awaitHangUp(t, tenant)
	if conn, err := net.Dial("tcp", address); err == nil {
		_ = conn.Close()
		t.Error("the port is still open after the undeploy")
	}
	if address := s.address(); address != "" {
		t.Errorf("the console is still at %s", address)
	}
}

func TestAConsoleComesBackAfterARestart(t *testing.T) {
	t.Parallel()
	info, machine := serialBMC(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	s := enrol(t, conf, info.With("ipmi_terminal_port", taken.Addr().(*net.TCPAddr).Port))
	if err := s.set(true); err == nil || !strings.Contains(err.Error(), "no free port") || s.address() != "" {
		t.Fatalf("with its port taken: %v", err)
	}
	must(t, taken.Close())
	must(t, s.set(true))
	passes(t, dial(t, taken.Addr().String()), machine, "before")

	s.Stop()
	s.Server = servertest.Start(t, servertest.Options{Conf: conf + "[console]\nterminal_timeout = 2", Dir: s.Dir})
	var conn net.Conn
	for deadline := time.Now().Add(patience); conn == nil && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		conn, err = net.Dial("tcp", taken.Addr().String())
	}
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	passes(t, conn, machine, "after")
	awaitHangUp(t, conn) // It has been silent for too long.
}

func TestABMCWithNoSerialLineIsRefused(t *testing.T) {
	t.Parallel()
	s := enrol(t, conf, startBMC(t, ""))
	if err := s.set(true); err == nil || !strings.Contains(err.Error(), "no Serial over LAN") || s.address() != "" {
		t.Fatalf("got %v", err)
	}
}

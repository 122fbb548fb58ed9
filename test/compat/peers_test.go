//go:build peers

package compat

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/sys/porttest"
)

// peer prepares one of the scripts that run the real Ironic's programs.
func peer(t *testing.T, script string, args ...string) *exec.Cmd {
	t.Helper()
	path, err := filepath.Abs("../../scripts/peers/" + script)
	if err != nil {
		t.Fatal(err)
	}
	return exec.CommandContext(t.Context(), path, args...)
}

func installPeers(t *testing.T, more ...string) {
	t.Helper()
	if out, err := peer(t, "install", more...).CombinedOutput(); err != nil {
		t.Fatalf("cannot install the peers: %v\n%s", err, out)
	}
}

// startMariaDB returns a configuration file that puts Ironic on a new MariaDB.
func startMariaDB(t *testing.T) string {
	t.Helper()
	installPeers(t, "extras")
	dir := t.TempDir()
	server := peer(t, "mariadb", dir, `CREATE DATABASE ironic CHARACTER SET utf8mb3; GRANT ALL ON ironic.* TO ironic@localhost IDENTIFIED BY 'canary@#/'`)
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGTERM) }
	var log strings.Builder
	server.Stderr = &log
	output, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	if _, err := fmt.Fscanf(output, "ready\n"); err != nil {
		t.Fatalf("MariaDB did not start: %v\n%s", server.Wait(), &log)
	}
	path := filepath.Join(dir, "ironic.conf")
	conf := "[database]\nconnection = mysql+pymysql://ironic:canary%40#/@localhost/ironic?charset=utf8&unix_socket=" + dir + "/mysql.sock\n"
	if err := os.WriteFile(path, []byte(conf), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func startIronic(t *testing.T) endpoint { return startIronicWith(t, "") }

// startIronicWith takes a file of further settings.
func startIronicWith(t *testing.T, conf string) endpoint {
	t.Helper()
	installPeers(t)
	port, dir := porttest.Free(t), t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	ironic := peer(t, "ironic", strconv.Itoa(port), dir)
	ironic.Env = append(os.Environ(), "IRONIC_EXTRA_CONF="+conf)
	ironic.Stdout, ironic.Stderr = log, log
	if err := ironic.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ironic.Wait() }) // The end of the test's context kills it.

	// On a connection that is kept, each of Ironic's replies stalls for 40 ms.
	e := endpoint{t, fmt.Sprint("http://127.0.0.1:", port), &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			_ = conn.Close()
			if strings.Contains(e.send(1, "GET /v1/drivers", "").body, "fake-hardware") {
				return e
			}
		}
	}
	text, _ := os.ReadFile(log.Name())
	t.Fatalf("Ironic did not start:\n%s", text)
	return e
}

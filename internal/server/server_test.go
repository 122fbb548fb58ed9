package server_test

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/server"
	"github.com/ingot-metal/ingot/internal/server/servertest"
	"github.com/ingot-metal/ingot/internal/store/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBadSettingsStopTheServer(t *testing.T) {
	for want, spoil := range map[string]func(*config.Config){
		"--data-dir":    func(c *config.Config) { c.Default.StatePath = "" },
		"auth_strategy": func(c *config.Config) { c.API.HostIP = "0.0.0.0" },
		"could erase":   func(c *config.Config) { c.API.HostIP = "" },
		"http_basic_auth_user_file": func(c *config.Config) {
			c.Default.AuthStrategy, c.Default.BasicAuthUserFile = "http_basic", c.Default.StatePath+"/none"
		},
		"cannot reach":              func(c *config.Config) { c.Conductor.EnableMDNS = true },
		"need logins":               func(c *config.Config) { c.Ingot.UserRoles = map[string]string{"ann": "reader"} },
		"cert_file":                 func(c *config.Config) { c.API.EnableTLS = true },
		"go together":               func(c *config.Config) { c.Netboot.Range = "192.0.2.50-192.0.2.99" },
		"no network interface":      func(c *config.Config) { c.Netboot.Interface, c.Netboot.Range = "no-such-link", "192.0.2.50-192.0.2.99" },
		"the lower first":           func(c *config.Config) { c.Netboot.Interface, c.Netboot.Range = "lo", "192.0.2.99-192.0.2.50" },
		"no address in the network": func(c *config.Config) { c.Netboot.Interface, c.Netboot.Range = "lo", "192.0.2.50-192.0.2.99" },
		"excludes --dhcp-interface": func(c *config.Config) {
			c.Netboot.Interface, c.Netboot.Range, c.Netboot.Address = "lo", "x", "127.0.0.1"
		},
		"by which machines reach": func(c *config.Config) { c.Netboot.Address = "0.0.0.0" },
		"image_server_urls": func(c *config.Config) {
			c.Deploy.ImageAuth, c.Deploy.ImageUser, c.Deploy.ImagePassword = "http_basic", "a", "b"
		},
		"open to anyone":   func(c *config.Config) { c.API.UnixSocket = c.Default.StatePath + "/api" },
		"is no socket":     func(c *config.Config) { c.Default.AuthStrategy, c.API.UnixSocket = "noauth", c.Default.StatePath },
		"no hardware type": func(c *config.Config) { c.Default.EnabledHardwareTypes = []string{"snmp"} },
	} {
		c := config.Defaults()
		c.Default.StatePath, c.API.Port = t.TempDir(), 0
		spoil(c)
		if _, err := server.New(t.Context(), server.Options{Config: c, Log: slog.New(slog.DiscardHandler)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTheCertificateIsReloaded(t *testing.T) {
	dir, trusted := t.TempDir(), x509.NewCertPool()
	issue := func(serial int64, files ...string) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		must(t, err)
		template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		must(t, err)
		private, err := x509.MarshalPKCS8PrivateKey(key)
		must(t, err)
		content := map[string][]byte{"cert": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), "key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})}
		trusted.AppendCertsFromPEM(content["cert"])
		for _, name := range files {
			must(t, errors.Join(os.WriteFile(dir+"/new", content[name], 0o600), os.Rename(dir+"/new", filepath.Join(dir, name))))
		}
	}
	issue(1, "cert", "key")
	s := servertest.Start(t, servertest.Options{Conf: fmt.Sprintf("[api]\nenable_ssl_api = true\ntls_minimum_version = 1.3\ncert_file = %[1]s/cert\nkey_file = %[1]s/key", dir)})
	expect := func(serial int64) {
		t.Helper()
		secure := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true}}
		response, err := secure.Get("https://" + s.Addr().String() + "/v1")
		must(t, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		if got := response.TLS.PeerCertificates[0].SerialNumber.Int64(); got != serial || !strings.Contains(string(body), `"https://`) {
			t.Errorf("got certificate %d, want %d, and %s", got, serial, body)
		}
	}
	expect(1)
	issue(2, "cert") // Half a renewal.
	expect(1)
	issue(3, "cert", "key")
	expect(3)

	old := tls.Dialer{Config: &tls.Config{RootCAs: trusted, MaxVersion: tls.VersionTLS12}}
	if conn, err := old.DialContext(t.Context(), "tcp", s.Addr().String()); err == nil {
		conn.Close()
		t.Error("TLS 1.2 is accepted below tls_minimum_version")
	}
}

func TestSlowClientsAreDropped(t *testing.T) {
	s := servertest.Start(t, servertest.Options{Conf: "[ingot]\nrequest_read_timeout = 0.2"})
	for _, start := range []string{"", "GET / HTTP/1.1\r\nHo", "POST /v1/nodes HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{"} {
		conn, err := net.Dial("tcp", s.Addr().String())
		must(t, err)
		_, err = io.WriteString(conn, start)
		must(t, errors.Join(err, conn.SetReadDeadline(time.Now().Add(time.Minute))))
		if reply, err := io.ReadAll(bufio.NewReader(conn)); err != nil || strings.Contains(string(reply), " 500 ") {
			t.Errorf("after %q: %v %s", start, err, reply)
		}
		must(t, conn.Close())
	}
}

func TestHealthMetricsAndLogs(t *testing.T) {
	logFile, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	defer logFile.Close()
	s := servertest.Start(t, servertest.Options{Log: slog.New(slog.NewTextHandler(logFile, nil))})
	get := func(path string, parts ...string) http.Header {
		t.Helper()
		response, err := s.Client.HTTP.Get(s.URL + path)
		must(t, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		for _, part := range parts {
			if !strings.Contains(string(body), part) {
				t.Errorf("%s lacks %s: %s", path, part, body)
			}
		}
		return response.Header
	}
	_, err = s.Client.CreateNode(t.Context(), client.NodeSpec{Driver: "fake-hardware"})
	must(t, err)
	get("/healthcheck", "OK")
	id := get("/made-up").Get("Openstack-Request-Id")
	get("/metrics", `ingot_nodes{provision_state="enroll"} 1`, `ingot_nodes{provision_state="clean failed"} 0`, "go_goroutines",
		`ingot_http_request_duration_seconds_count{code="201",method="POST",route="/v1/nodes"} 1`, `{code="404",method="other",route="other"}`)
	s.Stop()
	if log, _ := os.ReadFile(logFile.Name()); id == "" || !strings.Contains(string(log), "id="+id) || !strings.Contains(string(log), "method=POST path=/v1/nodes status=201") {
		t.Errorf("request %q is not in %s", id, log)
	}
}

func TestALifeCycleOnPostgreSQL(t *testing.T) {
	s := servertest.Start(t, servertest.Options{Conf: "[database]\nconnection = " + storetest.StartPostgres(t).NewDatabase(t)})
	n, err := s.Client.CreateNode(t.Context(), client.NodeSpec{Driver: "fake-hardware", DriverInfo: `{"password":"x"}`})
	must(t, err)
	for _, verb := range []lifecycle.Verb{lifecycle.Manage, lifecycle.Inspect, lifecycle.Provide, lifecycle.Deploy, lifecycle.Undeploy} {
		must(t, s.Client.Provision(t.Context(), n.UUID, client.ProvisionRequest{Target: verb}))
		_, err = s.Client.WaitProvision(t.Context(), n.UUID, verb, nil)
		must(t, err)
	}
	response, err := s.Client.HTTP.Get(s.URL + "/metrics")
	must(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), `ingot_nodes{provision_state="available"} 1`) {
		t.Errorf("got %s", body)
	}
	must(t, s.Client.DeleteNode(t.Context(), n.UUID))
}

package agent

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"io"
	"log"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/disktest"
)

// serveValidFrom starts a server whose certificate lasts a day, and returns that as a file.
func serveValidFrom(t *testing.T, from time.Time) (url, authority string) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: from, NotAfter: from.Add(24 * time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, disktest.File(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func TestOnlyATrustedCertificateMovesTheClockAndOnlyForward(t *testing.T) {
	ahead := time.Now().AddDate(9, 0, 0).Truncate(time.Second)
	future, futureAuthority := serveValidFrom(t, ahead)
	expired, expiredAuthority := serveValidFrom(t, time.Now().AddDate(-1, 0, 0))
	for name, c := range map[string]struct {
		url, authority string
		want           time.Time
	}{
		"not yet valid": {future, futureAuthority, ahead},
		"not trusted":   {future, expiredAuthority, time.Time{}},
		"expired":       {expired, expiredAuthority, time.Time{}},
	} {
		var got time.Time
		client, err := newClient(Settings{APIURL: c.url, CAFile: c.authority, RequestTimeout: time.Minute}, func(now time.Time) { got = now })
		must(t, err)
		if err := client.send(t.Context(), request{method: http.MethodGet, path: "/"}); err == nil || !got.Equal(c.want) {
			t.Errorf("%s: the clock was set to %v after %v", name, got, err)
		}
	}
}

type clockHost struct {
	foreignHost
	now *time.Time
}

func (h clockHost) setClock(now time.Time) { *h.now = now }

func TestTheClockIsSetByNTP(t *testing.T) {
	const from1900 = 2208988800
	want := time.Now().AddDate(-3, 0, 0)
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer server.Close()
	go func() {
		query, reply := make([]byte, 48), make([]byte, 48)
		_, client, err := server.ReadFrom(query)
		if err != nil {
			return
		}
		reply[0], reply[1] = 4<<3|4, 1 // Version 4, a server, stratum 1.
		copy(reply[24:], query[40:])
		for _, timestamp := range []int{16, 32, 40} {
			binary.BigEndian.PutUint32(reply[timestamp:], uint32(want.Unix()+from1900))
		}
		_, _ = server.WriteTo(reply, client)
	}()
	var got time.Time
	a := &Agent{settings: Settings{NTPServer: server.LocalAddr().String()}, host: clockHost{now: &got}, log: slog.New(slog.DiscardHandler)}
	a.setClockByNTP(t.Context())
	if got.Sub(want).Abs() > time.Minute {
		t.Errorf("got %v, want %v", got, want)
	}
}

package cluster

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/boot/media"
	"github.com/ingot-metal/ingot/internal/boot/netboot"
	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/sys/porttest"
)

const mac = "52:54:00:00:00:01"

// booter is a server with a boot service and a ramdisk of its own.
type booter struct {
	member
	// files is the URL under which the test's machine finds its own.
	files string
}

func (s *site) booter(dir, host string) booter {
	s.must(os.MkdirAll(filepath.Join(dir, "ramdisk"), 0o700))
	for _, name := range []string{"ingot.kernel", "ingot.initramfs"} {
		s.must(os.WriteFile(filepath.Join(dir, "ramdisk", name), []byte(name+" of "+host), 0o600))
	}
	port := porttest.Free(s.T)
	return booter{
		s.startIn(dir, host, fmt.Sprintf("[netboot]\nboot_address = 127.0.0.1\ntftp_port = 0\nhttp_port = %d\nagent_port = %d\n", port, porttest.Free(s.T))),
		fmt.Sprintf("http://127.0.0.1:%d/%s/%s/", port, media.MachinesDir, strings.ReplaceAll(mac, ":", "-")),
	}
}

func (s *site) fetch(c *http.Client, method, url, body string) (int, string) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), method, url, strings.NewReader(body))
	s.must(err)
	request.Close = true
	request.Header.Set("X-OpenStack-Ironic-API-Version", "latest")
	request.Header.Set("Content-Type", "application/json")
	response, err := c.Do(request)
	s.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	s.must(err)
	return response.StatusCode, string(text)
}

// bootsAgent leaves a node waiting for its agent, and removes the server that began that.
func (s *site) bootsAgent() (node string, dead, survivor booter) {
	dead, survivor = s.booter(s.folder(), "a"), s.booter(s.folder(), "b")
	s.acquaint(dead.member, survivor.member)
	node = s.enrol(dead.member, "")
	if s.get(dead.member, "/v1/nodes/"+node).Text("conductor") == "b" {
		dead, survivor = survivor, dead
	}
	_, err := dead.Client.PatchNode(s.Context(), node, client.Set("fake-hardware", "driver"),
		client.Set("ipxe", "boot_interface"), client.Set("direct", "deploy_interface"), client.Unset("console_interface"))
	s.must(err)
	s.must(dead.do("POST", "/v1/ports", `{"node_uuid":"`+node+`","address":"`+mac+`"}`))
	s.provision(dead.member, node, lifecycle.Manage, lifecycle.Manageable)
	s.provision(dead.member, node, lifecycle.Provide, lifecycle.CleanWait)
	dead.Stop()
	s.must(os.RemoveAll(dead.Dir))
	return node, dead, survivor
}

func (s *site) script(b booter) string {
	code, script := s.fetch(http.DefaultClient, "GET", b.files+media.ScriptFile, "")
	s.equal(code, 200)
	return script
}

func pinned(pin string) *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if got := fmt.Sprintf("%x", sha256.Sum256(state.PeerCertificates[0].Raw)); got != pin {
			return fmt.Errorf("the certificate is %s, not %s", got, pin)
		}
		return nil
	}}}}
}

func agents(s *site) {
	node, dead, survivor := s.bootsAgent()
	script := s.script(survivor)
	urls := strings.Split(regexp.MustCompile(proto.ParamAPIURL + `=(\S+)`).FindStringSubmatch(script)[1], ",")
	s.equal(urls, []string{dead.Services.Store.Roster().Self.AgentURL, survivor.Services.Store.Roster().Self.AgentURL})
	agent := pinned(regexp.MustCompile(proto.ParamFingerprint + `=(\S+)`).FindStringSubmatch(script)[1])
	code, reply := s.fetch(agent, "GET", urls[1]+"/v1/lookup?addresses="+mac, "")
	s.equal(code, 200)
	var found proto.Lookup
	s.must(json.Unmarshal([]byte(reply), &found))

	// The survivor goes on with the operation, which is to call the agent.
	called := make(chan struct{}, 1)
	callback := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		select {
		case called <- struct{}{}:
		default:
		}
	}))
	defer callback.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: callback.Certificate().Raw})
	beat, err := json.Marshal(proto.Heartbeat{CallbackURL: callback.URL, Token: found.Config.Token, VerifyCA: string(authority)})
	s.must(err)
	code, _ = s.fetch(agent, "POST", urls[1]+"/v1/heartbeat/"+node, string(beat))
	s.equal(code, 202)
	select {
	case <-called:
	case <-time.After(time.Minute):
		s.Fatal("no server has called the agent")
	}
}

func ownCertificate(s *site) {
	pinOf := func(b booter) string {
		self := b.Services.Store.Roster().Self
		code, _ := s.fetch(pinned(self.AgentPin), "GET", self.AgentURL+"/v1", "")
		s.equal(code, 200)
		return self.AgentPin
	}
	a := s.booter(s.folder(), "a")
	generated := pinOf(a)
	a.Stop()

	source := httptest.NewTLSServer(nil)
	source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	s.must(err)
	own := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	dir, want := s.folder(), fmt.Sprintf("%x", sha256.Sum256(source.Certificate().Raw))
	s.must(os.WriteFile(filepath.Join(dir, "agent-tls.pem"), own, 0o600))
	s.equal([]any{pinOf(s.booter(dir, "b")), pinOf(s.booter(a.Dir, "a")), generated == want}, []any{want, want, false})
	kept, err := os.ReadFile(filepath.Join(dir, "agent-tls.pem"))
	s.equal([]any{kept, err}, []any{own, nil})
}

func bootFiles(s *site) {
	node, _, survivor := s.bootsAgent()
	kernel := regexp.MustCompile(`kernel (?:--\S+ \S+ )*(\S+)`).FindStringSubmatch(s.script(survivor))[1]
	base, err := url.Parse(survivor.files)
	s.must(err)
	target, err := base.Parse(kernel)
	s.must(err)
	_, content := s.fetch(http.DefaultClient, "GET", target.String(), "")
	s.equal(content, "ingot.kernel of "+survivor.host)

	// Every DHCP server on a network hears each request.
	directories := []fleet.Directory{fleet.New(survivor.Services).Directory, fleet.New(s.start("c", "").Services).Directory}
	pool := netboot.Pool{First: netip.MustParseAddr("192.0.2.1"), Last: netip.MustParseAddr("192.0.2.9")}
	macOf := func(i int) string { return fmt.Sprintf("52:54:00:00:01:%02d", i/2) }
	leased := make([]netip.Addr, 12)
	for i := 0; i < len(leased); i += 2 {
		s.must(survivor.do("POST", "/v1/ports", `{"node_uuid":"`+node+`","address":"`+macOf(i)+`"}`))
	}
	_, failures := race(len(leased), func(i int) (err error) {
		leased[i], err = directories[i%2].Lease(s.Context(), macOf(i), "", pool, time.Hour)
		return err
	})
	s.equal(failures, "[]")
	holders := map[netip.Addr]string{}
	for i, address := range leased {
		s.equal(address, leased[i^1])
		holders[address] = macOf(i)
	}
	s.equal(len(holders), len(leased)/2)
}

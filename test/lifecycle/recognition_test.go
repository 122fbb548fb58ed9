package lifecycle

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/boot/netboot"
	"github.com/ingot-metal/ingot/internal/control/fleet"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

// Callers are told apart by their addresses on loopback.
const (
	ownAddress   = "127.0.0.1"
	otherAddress = "127.0.0.2"
)

// callFrom sends a request without a login, and returns its status and any token.
func (m *machine) callFrom(address, method, path, body string, header http.Header) (int, string) {
	t := m.w.t
	t.Helper()
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(address)}}
	transport := &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}
	request, err := http.NewRequestWithContext(m.w.ctx, method, m.w.life.server.Load().URL+path, strings.NewReader(body))
	must(t, err)
	if header != nil {
		request.Header = header
	}
	request.Header.Set("X-OpenStack-Ironic-API-Version", "1.84")
	response, err := transport.RoundTrip(request)
	must(t, err)
	defer response.Body.Close()
	var found proto.Lookup
	must(t, json.NewDecoder(response.Body).Decode(&found))
	return response.StatusCode, strings.TrimPrefix(found.Config.Token, proto.Masked)
}

func (m *machine) lookUpFrom(address string) (int, string) {
	return m.callFrom(address, "GET", m.lookup(), "", nil)
}

func (w *world) directory() fleet.Directory {
	return fleet.New(w.life.server.Load().Services).Directory
}

// fetchScript returns the boot ID that a caller is given.
func (m *machine) fetchScript(address string) string {
	params, err := m.w.directory().NoteScriptFetch(m.w.ctx, m.mac, netip.MustParseAddr(address))
	must(m.w.t, err)
	return strings.TrimPrefix(params, proto.ParamBootID+"=")
}

// inFirmware starts a verb on a machine that has not got as far as its boot script.
func (m *machine) inFirmware(verb string) *machine {
	m.with(func(s *state) { s.noScript, s.noBoot = true, true })
	m.ask(verb)
	m.w.eventually("the agent is awaited", func() bool { return strings.Contains(m.why().WaitingFor, "the ramdisk to boot") })
	return m
}

func TestOnlyTheCallerThatFetchedTheScriptGetsTheToken(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	m := w.manageable().inFirmware("provide")
	status, _ := m.lookUpFrom(otherAddress)
	equal(t, "a lookup before the boot", status, http.StatusNotFound)
	m.fetchScript(ownAddress)
	status, _ = m.callFrom(otherAddress, "GET", m.lookup(), "", http.Header{proto.BootIDHeader: {"a guess"}})
	equal(t, "a lookup from elsewhere", status, http.StatusNotFound)

	m.with(func(s *state) { s.noBoot = false })
	m.await(lifecycle.Available)
	equal(t, "mentions in history", strings.Count(fmt.Sprint(m.history()), "Refused a caller at "+otherAddress), 1)
}

func TestTheBootIDVouchesForAnAgentAtAnotherAddress(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "").manageable().inFirmware("provide")
	_, token := m.callFrom(otherAddress, "GET", m.lookup(), "", http.Header{proto.BootIDHeader: {m.fetchScript(ownAddress)}})
	equal(t, "a token", token != "", true)
}

func TestAStrangerCannotPostAnInventory(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "").manageable().inFirmware("inspect")
	m.fetchScript(ownAddress)
	inventory := fmt.Sprintf(`{"inventory": {"interfaces": [{"name": "eth0", "mac_address": %q}]}}`, m.mac)
	for _, path := range []string{"/v1/continue", "/v1/continue_inspection"} {
		status, _ := m.callFrom(otherAddress, "POST", path, inventory, nil)
		equal(t, path+" from elsewhere", status, http.StatusNotFound)
		status, _ = m.callFrom(ownAddress, "POST", path, inventory, http.Header{"Origin": {"http://pages.example"}})
		equal(t, path+" from a web page", status, http.StatusForbidden)
	}
	status, _ := m.callFrom(ownAddress, "GET", m.lookup(), "", http.Header{"Sec-Fetch-Site": {"cross-site"}})
	equal(t, "a lookup from a web page", status, http.StatusForbidden)
	equal(t, "state", m.node().ProvisionState, lifecycle.InspectWait)
}

func TestAContestedBootCertifiesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		conf    string
		contest func(*machine)
	}{
		"a second fetch of the script": {"", func(m *machine) { equal(t, "its boot ID", m.fetchScript(otherAddress), "") }},
		"a second lookup":              {"[agent]\nrequire_boot_script = false", func(m *machine) { m.lookUpFrom(otherAddress) }},
	} {
		w := newWorld(t, c.conf)
		m := w.manageable()
		m.with(func(s *state) { s.report = reportOf(clearedDisk) })
		release := m.stall("deploy.erase_devices")
		m.ask("provide").awaitStep("deploy.erase_devices")
		c.contest(m)
		release()
		m.fails(lifecycle.CleanFailed, "two callers", ownAddress, otherAddress)
		equal(t, "certificates after "+name, len(w.certificates("")), 0)

		w.expect(http.StatusAccepted, "DELETE", m.path()+"/maintenance", "")
		m.run("manage", lifecycle.Manageable).run("provide", lifecycle.Available)
	}
}

func TestAStrangerCannotSpoilABootThatIsProven(t *testing.T) {
	t.Parallel()
	m := newWorld(t, "").manageable()
	release := m.stall("deploy.erase_devices")
	m.ask("provide").awaitStep("deploy.erase_devices")
	status, _ := m.lookUpFrom(otherAddress)
	equal(t, "status", status, http.StatusNotFound)
	release()
	m.await(lifecycle.Available)
}

func TestALeaseVouchesForTheScriptsFetcher(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	m := w.manageable()
	own := netip.MustParseAddr(ownAddress)
	_, err := w.directory().Lease(w.ctx, m.mac, "", netboot.Pool{First: own, Last: own}, time.Hour)
	must(t, err)
	m.run("provide", lifecycle.Available)
	equal(t, "recognised by", w.certificates("")[0].AgentRecognisedBy, "dhcp-lease")
}

func TestFastTrackDoesNotUseAnAgentThatNobodyBooted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	m := w.manageable(fastTrack)
	impostor := &agent{m: m, ctx: w.ctx, url: "https://" + m.uuid + ".invalid:9999"}
	m.with(func(s *state) { s.agent = impostor })
	impostor.run(false)
	equal(t, "it has called", m.node().DriverInternalInfo.Has("agent_url"), true)

	m.run("provide", lifecycle.Available)
	m.with(func(*state) { equal(t, "commands that it got", len(impostor.commands), 0) })
	equal(t, "boots", m.did("ramdisk"), "[ramdisk]")
}

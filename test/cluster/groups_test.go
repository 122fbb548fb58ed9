package cluster

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/server/forward"
	"github.com/ingot-metal/ingot/internal/server/servertest"
	"github.com/ingot-metal/ingot/internal/store"
)

const (
	inEast  = "[conductor]\nconductor_group = East\n"
	ofEast  = `,"conductor_group":"east"`
	noHost  = `No conductor service registered which supports driver watched for conductor group "east"`
	bootPXE = `{"boot_device":"pxe"}`
)

func groups(s *site) {
	a := s.start("a", "")
	s.refused(a.do("POST", "/v1/nodes", `{"driver":"watched"`+ofEast+`}`), 400, noHost)
	near := s.enrol(a, "")
	_, err := a.Client.PatchNode(s.Context(), near, client.Set("east", "conductor_group"))
	s.refused(err, 400, noHost)

	e := s.start("e", inEast+"[DEFAULT]\nenabled_hardware_types = ipmi\n")
	far := s.enrol(a, ofEast)
	s.provision(a, far, lifecycle.Manage, lifecycle.Manageable)
	s.provision(e, near, lifecycle.Manage, lifecycle.Manageable)
	s.equal(s.callers(), map[string][]string{near: {"a"}, far: {"e"}})
	s.acquaint(a, e)
	for _, m := range []member{a, e} {
		s.equal([]string{s.get(m, "/v1/nodes/"+near).Text("conductor"), s.get(m, "/v1/nodes/"+far).Text("conductor")}, "[a e]")
		shown := s.get(m, "/v1/conductors/e").Fields()
		s.equal(fmt.Sprintf("%s %s %s", shown["conductor_group"], shown["alive"], shown["drivers"]), `"east" true ["ipmi","watched"]`)
	}
	s.equal(string(s.get(a, "/v1/drivers/ipmi").Fields()["hosts"])+string(s.get(a, "/v1/drivers/redfish").Fields()["hosts"]), `["a","e"]["a"]`)

	e.Stop()
	s.acquaint(a)
	s.refused(a.Client.SetPower(s.Context(), far, model.TargetOn), 404, noHost)
	s.equal(string(s.get(a, "/v1/nodes/"+far).Fields()["conductor"])+" "+string(s.get(a, "/v1/conductors/e").Fields()["alive"]), "null false")
	_, err = a.Client.PatchNode(s.Context(), far, client.Set("", "conductor_group"))
	s.must(err)
	s.provision(a, far, lifecycle.Provide, lifecycle.Available)
}

func forwarding(s *site) {
	// The far server does not know the users: it takes the near one's word.
	a, e := s.start("a", ""), s.start("e", inEast)
	s.must(os.WriteFile(filepath.Join(e.Dir, "htpasswd"), nil, 0o600))
	ours, theirs := s.enrol(a, ofEast+`,"owner":"tenant"`), s.enrol(a, ofEast)
	set := func(node, body string) error {
		return member{Server: &servertest.Server{Client: a.as("bo")}}.do("PUT", "/v1/nodes/"+node+"/management/boot_device", body)
	}
	s.must(set(ours, bootPXE))
	s.refused(set(theirs, bootPXE), 404, "could not be found")
	s.refused(set(ours, `{"boot_device":5}`), 400, "boot_device")
	s.equal(s.callers(), map[string][]string{ours: {"e"}})
	events, err := store.History.Where(a.Services.Store.Read(s.Context()), store.Equal("node_uuid", ours))
	s.must(err)
	s.equal([]any{events[0].Host, events[0].Actor.User, events[0].Actor.Project}, "[e bo tenant]")

	request, _ := http.NewRequestWithContext(s.Context(), http.MethodPut, a.URL+"/v1/nodes/"+ours+"/states/power", strings.NewReader(`{"target":"power on"}`))
	request.SetBasicAuth("ann", "secret")
	request.Header.Set("Content-Type", "application/json")
	response, err := a.Client.HTTP.Do(request)
	s.must(err)
	defer response.Body.Close()
	s.equal([]any{response.StatusCode, response.Header["Location"], response.Header.Values("X-OpenStack-Ironic-API-Version")},
		[]any{202, []string{a.URL + "/v1/nodes/" + ours + "/states"}, "[1.1]"})
}

func peerPort(s *site) {
	a, e := s.start("a", ""), s.start("e", inEast)
	near, far := s.enrol(a, ""), s.enrol(a, ofEast)
	seed, err := a.Services.Store.DerivedKey("peer identity")
	s.must(err)
	east := e.Services.Store.Roster().Self
	send := func(link *forward.Link, node string, servers ...model.Server) (int, error) {
		request := httptest.NewRequest(http.MethodPut, "/v1/nodes/"+node+"/management/boot_device", strings.NewReader(bootPXE))
		request.Header.Set("Content-Type", "application/json")
		return link.Forward(httptest.NewRecorder(), request, nil, servers)
	}
	ours, err := forward.New(seed)
	s.must(err)
	// A server of another installation, and a client with no certificate.
	other, err := forward.New(make([]byte, 32))
	s.must(err)
	other.TLS.RootCAs = ours.TLS.RootCAs
	for _, stranger := range []*forward.Link{other, {TLS: &tls.Config{RootCAs: ours.TLS.RootCAs, ServerName: ours.TLS.ServerName}}} {
		_, err := send(stranger, far, east)
		s.equal(model.KindOf(err), model.Unavailable)
	}
	s.equal(s.callers(), "map[]")

	// What has been forwarded is not forwarded again.
	answer, err := send(ours, near, east)
	s.equal([]any{answer, err, s.callers()}, "[503 <nil> map[]]")
	// An address at which no peer answers is passed over.
	answer, err = send(ours, far, model.Server{PeerAddress: a.Addr().String()}, east)
	s.equal([]any{answer, err, s.callers()}, []any{204, nil, map[string][]string{far: {"e"}}})
}

func periodicWork(s *site) {
	const often = "[conductor]\nsync_power_state_interval = 0.1\n[sensor_data]\ninterval = 3600\n"
	a, b, e := s.start("a", often), s.start("b", often), s.start("e", inEast+often)
	s.acquaint(a, b, e)
	nodes := []string{s.enrol(a, ofEast)}
	for len(nodes) < 4 || s.get(a, "/v1/nodes/"+nodes[len(nodes)-1]).Text("conductor") == s.get(a, "/v1/nodes/"+nodes[1]).Text("conductor") {
		nodes = append(nodes, s.enrol(a, ""))
	}
	for _, node := range nodes {
		s.provision(b, node, lifecycle.Manage, lifecycle.Manageable)
	}
	watchedByConductors := func(live ...member) {
		s.acquaint(live...)
		want := map[string][]string{}
		for _, m := range live {
			share, err := a.Client.ListNodes(s.Context(), url.Values{"conductor": {m.host}})
			s.must(err)
			for _, n := range share {
				want[n.UUID] = append(want[n.UUID], s.get(m, "/v1/nodes/"+n.UUID).Text("conductor"))
			}
		}
		s.equal(len(want), len(nodes))
		s.callers()
		s.eventually("two readings of each node", func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			readings := map[string]int{}
			for _, c := range s.calls {
				readings[c.node]++
			}
			return !slices.ContainsFunc(nodes, func(node string) bool { return readings[node] < 2 })
		})
		s.equal(s.callers(), want)
	}
	watchedByConductors(a, b, e)
	b.Stop()
	watchedByConductors(a, e)
}

// A lease lasts longer than this test waits, so only a hand-over can move work.
func handingOver(s *site) {
	const conf = "lease_time = 3600\n[conductor]\nsync_power_state_interval = 0\n"
	busy, proceed := make(chan struct{}), make(chan struct{})
	var first sync.Once
	s.onCall = func(c call) {
		if c.what == string(driver.Off) {
			first.Do(func() {
				close(busy)
				<-proceed
			})
		}
	}
	a, b := s.start("a", conf), s.start("b", conf)
	s.acquaint(a, b)
	var nodes []string
	for len(nodes) < 2 {
		if node := s.enrol(a, ""); s.get(a, "/v1/nodes/"+node).Text("conductor") == "a" {
			nodes = append(nodes, node)
		}
	}
	s.must(b.Client.SetPower(s.Context(), nodes[0], model.TargetOn))
	s.await(b, nodes[0], lifecycle.Enroll)
	s.must(b.Client.SetPower(s.Context(), nodes[0], model.TargetReboot))
	<-busy
	var stopping sync.WaitGroup
	stopping.Go(a.Stop)
	s.acquaint(b)
	s.provision(b, nodes[1], lifecycle.Manage, lifecycle.Manageable)
	close(proceed)
	stopping.Wait()
	s.await(b, nodes[0], lifecycle.Enroll)
	s.equal(s.callers(), map[string][]string{nodes[0]: {"a", "b"}, nodes[1]: {"b"}})
	history := s.get(b, "/v1/nodes/"+nodes[0]+"/history").JSON()
	s.equal(strings.Contains(history, "Resumed"), false)
}

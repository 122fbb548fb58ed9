//go:build openstack

package openstack

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/test/labtest"
)

// A relay stands between Ingot and a service, to watch it and to cut it off.
type relay struct {
	*httptest.Server
	down atomic.Bool
	// after, if set, runs once the service has answered a change, before Ingot hears of it.
	after atomic.Pointer[func(request string)]
}

func newRelay(t *testing.T, service string) *relay {
	target, err := url.Parse(service)
	must(t, err)
	r, proxy := &relay{}, httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = web.Transport
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil || r.down.Load() {
			panic(http.ErrAbortHandler)
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		answer := httptest.NewRecorder()
		proxy.ServeHTTP(answer, request)
		if after := r.after.Load(); after != nil && request.Method != http.MethodGet {
			(*after)(request.Method + " " + string(body))
		}
		for name, values := range answer.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	}))
	t.Cleanup(r.Close)
	return r
}

// A site is the real server in the cloud, with one machine.
type site struct {
	cloud
	*story.Node
	lab       *lab.Lab
	dir, conf string
	url, uuid string
	// prefix is the first three numbers of every address.
	prefix  string
	neutron *relay
	dnsmasq atomic.Pointer[exec.Cmd]
	tenant  user
	// networks maps each network's UUID to its purpose, and back.
	networks map[string]string

	mu sync.Mutex
	// journal lists the machine's starts, and each change of its networks.
	journal []string
	last    string
	// killAt ends the server at the first change in Neutron that holds it.
	killAt string
}

type withToken string

func (token withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-Auth-Token", string(token))
	return web.Transport.RoundTrip(r)
}

func newSite(t *testing.T, spec lab.Spec, conf string) *site {
	t.Helper()
	s := &site{cloud: newCloud(t), dir: t.TempDir(), neutron: newRelay(t, neutronURL), networks: map[string]string{}, last: "nothing"}
	spec.OnAction = func(_ *lab.Machine, action string) error {
		if action == "on" || action == "reset" {
			s.note(action + " at " + s.connections())
		}
		return nil
	}
	assets := os.Getenv(labtest.AssetsVariable)
	var err error
	s.lab, err = lab.Start(t.Context(), lab.Assets{BinDir: assets, Dir: assets}, s.dir, spec)
	must(t, err)
	s.Node, s.url = story.NewNode(s.lab, s.lab.Hosts[0], func(line string) { t.Log(line) }), "http://"+s.lab.Server.Address.String()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("\n%s\n--- journal\n%q\n--- dnsmasq's log\n%s\n--- Neutron's log\n%s", s.Evidence(), s.journal,
				lab.Log{Path: filepath.Join(s.dir, "dnsmasq.log")}.Tail(30), lab.Log{Path: filepath.Join(cloudDir(), "neutron.log")}.Tail(5))
		}
		must(t, s.lab.Close())
		s.neutron.Close()
		s.stopDHCP()
	})

	// The lab has one bridge, so the networks differ only in their addresses.
	s.prefix = strings.TrimSuffix(s.lab.Network.Address.String(), "1")
	s.tenant = s.member(t.Name(), "default", "manager")
	s.conf = settings(t) + "[neutron]\nendpoint_override = " + s.neutron.URL + "\n"
	for i, network := range append(model.AgentNetworks(), model.TenantNetwork) {
		owner := s.user
		if network == model.TenantNetwork {
			owner = s.tenant
		}
		id := owner.network(t.Name()+" "+string(network), s.prefix, 100+10*i)
		s.networks[id], s.networks[string(network)] = string(network), id
		if network != model.TenantNetwork {
			s.conf += network.Setting() + " = " + t.Name() + " " + string(network) + "\n"
		}
	}
	s.conf += conf
	s.neutron.after.Store(new(s.afterChange))
	must(t, s.lab.Server.Close())
	s.lab.Server.WithoutDHCP, s.lab.Server.Client.HTTP.Transport = true, withToken(s.system.token)
	s.start()
	s.register(s.url)
	return s
}

func (s *site) start() { must(s.t, s.lab.Server.Start(s.t.Context(), s.conf)) }

// enrol makes the node, with its port cabled to the switch.
func (s *site) enrol(edit func(*client.NodeSpec)) {
	s.t.Helper()
	spec := s.Spec()
	edit(&spec)
	node, err := s.lab.Server.Client.CreateNode(s.t.Context(), spec)
	must(s.t, err)
	s.uuid = node.UUID
	s.system.do(`POST %s/v1/ports {"node_uuid": %q, "address": %q, "physical_network": "physnet1", "local_link_connection": {"switch_id": %q, "port_id": %q}}`,
		s.url, node.UUID, s.MAC(), switchID, s.t.Name())
	must(s.t, s.Manage(s.t.Context()))
}

func (s *site) node() string { return s.url + "/v1/nodes/" + s.uuid }

func (s *site) set(path, value string) {
	s.t.Helper()
	s.system.do(`PATCH %s [{"op": "add", "path": %q, "value": %s}]`, s.node(), path, value)
}

// machinePorts asks Neutron for every port that has the machine's address.
func (s *site) machinePorts() reply {
	r, err := s.send(http.MethodGet, neutronURL+"/v2.0/ports?mac_address="+s.MAC(), "", nil)
	if err != nil || r.status != http.StatusOK {
		s.t.Errorf("listing ports: %v %s", err, r.text)
	}
	return r
}

// connections names the networks on which Neutron has bound a port to the machine.
func (s *site) connections() string {
	var names []string
	for _, port := range s.machinePorts().Get("ports").Array() {
		if port.Get("binding:host_id").Str != "" {
			names = append(names, s.networks[port.Get("network_id").Str])
		}
	}
	if len(names) == 0 {
		return "nothing"
	}
	return strings.Join(slices.Sorted(slices.Values(names)), " and ")
}

func (s *site) note(entry string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.journal = append(s.journal, entry)
}

func (s *site) afterChange(request string) {
	now := s.connections()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serveDHCP()
	if now != s.last {
		s.last, s.journal = now, append(s.journal, map[bool]string{true: "live to ", false: "off to "}[s.IsOn()]+now)
	}
	if s.killAt != "" && strings.Contains(request, s.killAt) {
		s.lab.Server.Kill()
		s.killAt, s.journal = "", append(s.journal, "killed")
	}
}

// crash lets begin start some work, kills the server at a change in Neutron, and starts it again.
func (s *site) crash(at string, begin func()) {
	s.t.Helper()
	s.mu.Lock()
	s.killAt = at
	s.mu.Unlock()
	begin()
	await(s.t, "the server's end", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.killAt == ""
	})
	s.start()
}

// happened checks the journal, and empties it.
func (s *site) happened(entries ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	equal(s.t, "the machine's networks", strings.Join(s.journal, ", "), strings.Join(entries, ", "))
	s.journal = nil
}

// noPorts checks that Neutron has nothing left of the machine.
func (s *site) noPorts() {
	s.t.Helper()
	equal(s.t, "ports with the machine's address", s.machinePorts().Get("ports").Raw, "[]")
	equal(s.t, "ports bound to the node", s.do("GET %s/v2.0/ports?binding:host_id=%s", neutronURL, s.uuid).Get("ports").Raw, "[]")
}

// serveDHCP stands in for Neutron's DHCP agent. It runs dnsmasq with that agent's
// flags, and gives it only what is on Neutron's ports. It starts a new one each
// time, since dnsmasq 2.90 can crash when it reads such options again.
func (s *site) serveDHCP() {
	s.stopDHCP()
	arguments := []string{
		"--no-daemon", "--conf-file=/dev/null", "--port=0", "--no-ping", "--leasefile-ro", "--dhcp-authoritative", "--dhcp-match=set:ipxe,175",
		"--interface=" + s.lab.Network.Bridge, "--except-interface=lo", "--bind-interfaces",
		"--dhcp-range=" + s.prefix + "0,static,255.255.255.0,1d", "--log-facility=" + filepath.Join(s.dir, "dnsmasq.log"),
	}
	for _, port := range s.machinePorts().Get("ports").Array() {
		if port.Get("binding:host_id").Str == "" {
			continue
		}
		arguments = append(arguments, fmt.Sprintf("--dhcp-host=%s,set:port,%s", s.MAC(), port.Get("fixed_ips.0.ip_address")))
		for _, option := range port.Get("extra_dhcp_opts").Array() {
			arguments = append(arguments, fmt.Sprintf("--dhcp-option=tag:port,%s,%s", option.Get("opt_name"), option.Get("opt_value")))
		}
	}
	dnsmasq := exec.Command("/usr/sbin/dnsmasq", arguments...)
	if err := dnsmasq.Start(); err != nil {
		s.t.Error(err)
		return
	}
	s.dnsmasq.Store(dnsmasq)
}

func (s *site) stopDHCP() {
	if dnsmasq := s.dnsmasq.Swap(nil); dnsmasq != nil {
		_, _ = dnsmasq.Process.Kill(), dnsmasq.Wait() // Being killed is how it ends.
	}
}

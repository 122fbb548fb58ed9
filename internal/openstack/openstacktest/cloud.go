// Package openstacktest simulates what Ingot uses of Keystone, Neutron and Glance,
// for the tests that must be quick or must break things. test/openstack has the real ones.
package openstacktest

import (
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
)

// Password is that of every login.
const Password = "cloud-password"

// Record is a port, an image or a token, as JSON.
type Record = map[string]any

// State is all that the cloud holds, and the faults that it has.
type State struct {
	Tokens, Ports, Images map[string]Record
	Data                  map[string][]byte
	// Calls counts requests by method and collection, as "GET ports".
	Calls map[string]int
	// Down names the collections that answer 503.
	Down []string
	// Slow keeps bound ports from becoming active.
	Slow bool
	// PageSize, if set, cuts lists of ports.
	PageSize int
	// Changed, if set, runs after each change to a port.
	Changed func(*State)
}

// Cloud serves all three APIs. A network's UUID is its name, and any exists but "missing".
type Cloud struct {
	mu    sync.Mutex
	state State
}

// New returns an empty cloud.
func New() *Cloud {
	return &Cloud{state: State{Tokens: map[string]Record{}, Ports: map[string]Record{}, Images: map[string]Record{}, Data: map[string][]byte{}, Calls: map[string]int{}}}
}

// With gives change the state.
func (c *Cloud) With(change func(*State)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.state)
}

// Login returns the options of a group that logs in to the cloud at url.
func Login(group, url string) string {
	return fmt.Sprintf("[%s]\nauth_url = %s\nusername = ingot\npassword = %s\nproject_name = service\n", group, url, Password)
}

// Token issues a token of a project or, if that is empty, of the system.
func (s *State) Token(project, role string) string {
	token, id := "token-"+uuid.NewString(), Record{
		"user": Record{"id": "id-of-" + role, "name": role}, "roles": []Record{{"name": role}}, "expires_at": time.Now().Add(time.Hour),
		"project": Record{"id": project, "name": project, "domain": Record{"id": "default"}},
	}
	if project == "" {
		delete(id, "project")
		id["system"] = Record{"all": true}
	}
	s.Tokens[token] = id
	return token
}

// Port makes a port on a network.
func (s *State) Port(network, project string) string {
	id := uuid.NewString()
	s.Ports[id] = Record{"id": id, "network_id": network, "project_id": project, "mac_address": "fa:16:" + id, "binding:host_id": "", "admin_state_up": true}
	return id
}

// Image adds a public raw image.
func (s *State) Image(data []byte) string {
	id := uuid.NewString()
	s.Data[id], s.Images[id] = data, Record{
		"status": "active", "visibility": "public", "disk_format": "raw", "container_format": "bare",
		"size": len(data), "os_hash_algo": "sha512", "os_hash_value": fmt.Sprintf("%x", sha512.Sum512(data)),
	}
	return id
}

// Networks lists those on which a port is bound to a host.
func (s *State) Networks(host string) (networks []string) {
	for _, port := range s.Ports {
		if port["binding:host_id"] == host {
			networks = append(networks, fmt.Sprint(port["network_id"]))
		}
	}
	slices.Sort(networks)
	return networks
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := append(strings.Split(strings.Trim(r.URL.Path, "/"), "/"), "", "", "")
	collection, id := path[1], path[2]
	var body struct{ Port Record }
	var sent json.RawMessage
	_ = json.NewDecoder(r.Body).Decode(&sent) // Most requests have no body.
	_ = json.Unmarshal(sent, &body)

	// The reply is made under the lock, and sent after it.
	recorder := httptest.NewRecorder()
	c.With(func(s *State) {
		s.Calls[r.Method+" "+collection]++
		status, reply := http.StatusNotFound, any(nil)
		switch {
		case slices.Contains(s.Down, collection):
			status = http.StatusServiceUnavailable
		case collection == "auth" && r.Method == http.MethodPost:
			status, reply = s.logIn(recorder, r, string(sent))
		case s.Tokens[r.Header.Get("X-Auth-Token")] == nil:
			status = http.StatusUnauthorized
		case collection == "auth" && s.Tokens[r.Header.Get("X-Subject-Token")] != nil:
			status, reply = http.StatusOK, Record{"token": s.Tokens[r.Header.Get("X-Subject-Token")]}
		case collection == "networks":
			name, found := r.FormValue("name"), []Record{}
			if name != "missing" {
				found = append(found, Record{"id": name})
			}
			status, reply = http.StatusOK, Record{"networks": found}
		case collection == "ports":
			status, reply = s.servePorts(r, id, body.Port)
		case collection == "images" && path[3] == "file":
			s.Calls["download"]++
			recorder.Body.Write(s.Data[id])
			return
		case collection == "images" && s.Images[id] != nil:
			status, reply = http.StatusOK, s.Images[id]
		}
		if recorder.WriteHeader(status); reply != nil {
			_ = json.NewEncoder(recorder).Encode(reply)
		}
	})
	maps.Copy(w.Header(), recorder.Header())
	w.WriteHeader(recorder.Code)
	_, _ = w.Write(recorder.Body.Bytes())
}

func (s *State) logIn(w http.ResponseWriter, r *http.Request, body string) (int, any) {
	if !strings.Contains(body, `"`+Password+`"`) {
		// A careless Keystone, to prove that the password gets no further.
		return http.StatusUnauthorized, Record{"error": Record{"message": "refused " + body}}
	}
	token := s.Token("service", "admin")
	w.Header().Set("X-Subject-Token", token)
	reply, endpoints := maps.Clone(s.Tokens[token]), []Record{{"interface": "public", "url": "http://" + r.Host}}
	reply["catalog"] = []Record{{"type": "network", "endpoints": endpoints}, {"type": "image", "endpoints": endpoints}}
	return http.StatusCreated, Record{"token": reply}
}

func (s *State) servePorts(r *http.Request, id string, fields Record) (int, any) {
	switch {
	case id == "" && r.Method == http.MethodGet:
		return http.StatusOK, s.listPorts(r)
	case id != "" && s.Ports[id] == nil:
		return http.StatusNotFound, nil
	case r.Method == http.MethodGet:
		return http.StatusOK, Record{"port": s.Ports[id]}
	}
	if s.Changed != nil {
		defer s.Changed(s)
	}
	if r.Method == http.MethodDelete {
		delete(s.Ports, id)
		return http.StatusNoContent, nil
	}
	port := maps.Clone(s.Ports[id])
	if id == "" {
		id = uuid.NewString()
		port = Record{"id": id, "admin_state_up": true}
	}
	wasBound, oldMAC := port["binding:vif_type"] == "other", port["mac_address"]
	maps.Copy(port, fields)
	if port["mac_address"] == nil {
		port["mac_address"] = "fa:16:" + id
	}
	for _, other := range s.Ports {
		taken := other["id"] != id && other["network_id"] == port["network_id"] && other["mac_address"] == port["mac_address"]
		if taken || (wasBound && port["mac_address"] != oldMAC) {
			return http.StatusConflict, Record{"NeutronError": Record{"message": "the address is in use, or the port is bound"}}
		}
	}
	if port["binding:vif_type"] = "other"; port["binding:host_id"] == "" {
		port["binding:vif_type"] = "unbound"
	}
	s.Ports[id] = port
	return http.StatusOK, Record{"port": port}
}

func (s *State) listPorts(r *http.Request) Record {
	ports, query := []Record{}, r.URL.Query()
	for _, id := range slices.Sorted(maps.Keys(s.Ports)) {
		port, matches := maps.Clone(s.Ports[id]), id > query.Get("marker")
		for field := range query {
			matches = matches && (field == "marker" || port[field] == query.Get(field))
		}
		if port["status"] = "DOWN"; port["binding:vif_type"] == "other" && !s.Slow {
			port["status"] = "ACTIVE"
		}
		if matches && s.PageSize > 0 && len(ports) == s.PageSize {
			return Record{"ports": ports, "ports_links": []Record{{"rel": "next"}}}
		} else if matches {
			ports = append(ports, port)
		}
	}
	return Record{"ports": ports}
}

//go:build openstack

package openstack

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/vishvananda/netlink"

	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
	"github.com/ingot-metal/ingot/test/labtest"
)

// The tests have a network namespace to themselves, so the ports can be fixed.
const (
	keystoneURL = "http://127.0.0.1:5000"
	neutronURL  = "http://127.0.0.1:9696"
	glanceURL   = "http://127.0.0.1:9292"

	password = "secret"
	switchID = "02:00:00:00:5e:01"
)

func TestMain(m *testing.M) { labtest.Main(m) }

func cloudDir() string { return filepath.Join(os.TempDir(), "cloud") }

var startCloud = sync.OnceValue(func() error {
	loopback, err := netlink.LinkByName("lo")
	if err == nil {
		err = netlink.LinkSetUp(loopback)
	}
	if err != nil {
		return err
	}
	return startServices("openstack", "5000", "9696", "9292")
})

// startServices runs one of the scripts whose services end with the namespace.
func startServices(script string, ports ...string) error {
	log := lab.Log{Path: filepath.Join(os.TempDir(), script+".log")}
	file, err := os.Create(log.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	services := exec.Command("../../scripts/peers/"+script, append([]string{cloudDir()}, ports...)...)
	services.Stdout, services.Stderr = file, file
	if err := services.Start(); err != nil {
		return err
	}
	ctx, cancel := story.Limit(context.Background())
	defer cancel()
	go func() {
		_ = services.Wait() // The log has the cause.
		cancel()
	}()
	if err := log.WaitFor(ctx, "ready\n"); err != nil {
		return fmt.Errorf("%s did not start: %w\n%s", script, err, log.Tail(60))
	}
	return nil
}

// A user makes requests with one token.
type user struct {
	t                        *testing.T
	name, id, project, token string
}

var web = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

type reply struct {
	gjson.Result
	status int
	header http.Header
	text   string
}

func (u user) send(method, url, kind string, body []byte) (reply, error) {
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Content-Type", kind)
	request.Header.Set("X-OpenStack-Ironic-API-Version", "latest")
	if u.token != "" {
		request.Header.Set("X-Auth-Token", u.token)
		request.Header.Set("X-Subject-Token", u.token)
	}
	response, err := web.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return reply{gjson.ParseBytes(data), response.StatusCode, response.Header, string(data)}, err
}

// expect takes a request as "METHOD URL BODY", and checks that the reply holds each of parts.
func (u user) expect(status int, request string, parts ...string) reply {
	u.t.Helper()
	method, rest, _ := strings.Cut(request, " ")
	url, body, _ := strings.Cut(rest, " ")
	r, err := u.send(method, url, "application/json", []byte(body))
	must(u.t, err)
	if r.status != status && (status != 0 || r.status >= 300) {
		u.t.Fatalf("%s: got %d %s", request, r.status, r.text)
	}
	contains(u.t, r.text, parts...)
	return r
}

// do makes a request that must succeed.
func (u user) do(format string, args ...any) reply {
	u.t.Helper()
	return u.expect(0, fmt.Sprintf(format, args...))
}

// in logs the user in again; scope is JSON, or empty for none.
func (u user) in(scope string) user {
	u.t.Helper()
	who := cmp.Or(u.id, `", "domain": {"id": "default"}, "name": "`+u.name)
	who = strings.TrimPrefix(`"id": "`+who+`"`, `"id": "", `)
	if scope != "" {
		scope = `, "scope": ` + scope
	}
	r := user{t: u.t}.do(`POST %s/v3/auth/tokens {"auth": {"identity": {"methods": ["password"], "password": {"user": {%s, "password": %q}}}%s}}`, keystoneURL, who, password, scope)
	u.id, u.project, u.token = r.Get("token.user.id").Str, r.Get("token.project.id").Str, r.header.Get("X-Subject-Token")
	return u
}

func project(name string) string {
	return fmt.Sprintf(`{"project": {"name": %q, "domain": {"id": "default"}}}`, name)
}

// cloud is a test's handle on the services.
type cloud struct {
	// user is the admin of the project admin, and system the same in the system.
	user
	system user
}

func newCloud(t *testing.T) cloud {
	t.Helper()
	must(t, startCloud())
	admin := user{t: t, name: "admin"}
	return cloud{admin.in(project("admin")), admin.in(`{"system": {"all": true}}`)}
}

func (c cloud) role(name string) string {
	return c.do("GET %s/v3/roles?name=%s", keystoneURL, name).Get("roles.0.id").Str
}

// member makes a project with one user of the same name, and logs that in.
func (c cloud) member(name, domain, role string) user {
	c.t.Helper()
	project := c.do(`POST %s/v3/projects {"project": {"name": %q, "domain_id": %q}}`, keystoneURL, name, domain).Get("project.id").Str
	id := c.do(`POST %s/v3/users {"user": {"name": %q, "domain_id": %q, "password": %q}}`, keystoneURL, name, domain, password).Get("user.id").Str
	c.do("PUT %s/v3/projects/%s/users/%s/roles/%s", keystoneURL, project, id, c.role(role))
	return user{t: c.t, name: name, id: id}.in(fmt.Sprintf(`{"project": {"id": %q}}`, project))
}

// network makes a VLAN on physnet1 whose addresses run from prefix+first to nine more.
func (u user) network(name, prefix string, first int) string {
	u.t.Helper()
	id := u.do(`POST %s/v2.0/networks {"network": {"name": %q}}`, neutronURL, name).Get("network.id").Str
	u.do(`POST %s/v2.0/subnets {"subnet": {"network_id": %q, "ip_version": 4, "cidr": "%s0/24", "allocation_pools": [{"start": "%[3]s%d", "end": "%[3]s%[5]d"}]}}`,
		neutronURL, id, prefix, first, first+9)
	return id
}

func (u user) port(network string) string {
	u.t.Helper()
	return u.do(`POST %s/v2.0/ports {"port": {"network_id": %q}}`, neutronURL, network).Get("port.id").Str
}

// upload puts a file into Glance; fields are more members of the image's JSON.
func (u user) upload(path, format, fields string) string {
	u.t.Helper()
	id := u.do(`POST %s/v2/images {"disk_format": %q, "container_format": "bare"%s}`, glanceURL, format, fields).Get("id").Str
	data, err := os.ReadFile(path)
	must(u.t, err)
	r, err := u.send(http.MethodPut, glanceURL+"/v2/images/"+id+"/file", "application/octet-stream", data)
	if err != nil || r.status != http.StatusNoContent {
		u.t.Fatalf("uploading %s: %d %s %v", path, r.status, r.text, err)
	}
	return id
}

// register makes a URL the catalogue's for bare metal, for the length of the test.
func (c cloud) register(url string) {
	service := c.do(`POST %s/v3/services {"service": {"type": "baremetal"}}`, keystoneURL).Get("service.id").Str
	c.do(`POST %s/v3/endpoints {"endpoint": {"service_id": %q, "interface": "public", "url": %q, "region_id": "RegionOne"}}`, keystoneURL, service, url)
	c.t.Cleanup(func() { c.do("DELETE %s/v3/services/%s", keystoneURL, service) })
}

// settings returns the manual's ironic.conf, pointed at this cloud.
func settings(t *testing.T) string {
	t.Helper()
	manual, err := os.ReadFile("../../docs/openstack.md")
	must(t, err)
	_, text, _ := strings.Cut(string(manual), "```ini\n")
	text, _, _ = strings.Cut(text, "```")
	return strings.NewReplacer("https://keystone.example.org:5000", keystoneURL, "username = ironic", "username = services", "PASSWORD", password).Replace(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from: %s", part, text)
		}
	}
}

// equal compares two values as they print.
func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	ctx, cancel := story.Limit(t.Context())
	defer cancel()
	if err := lab.Until(ctx, func() (bool, error) { return done(), nil }); err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}

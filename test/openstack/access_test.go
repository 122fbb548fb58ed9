//go:build openstack

package openstack

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/client"
	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/server/servertest"
	"github.com/ingot-metal/ingot/test/labtest"
)

func TestTempest(t *testing.T) {
	c := newCloud(t)
	server := servertest.Start(t, servertest.Options{Conf: settings(t) + "[DEFAULT]\ndefault_network_interface = flat\n"})
	c.register(server.URL)
	out := t.TempDir()
	tempest := exec.CommandContext(t.Context(), "../../scripts/peers/conformance", server.URL)
	tempest.Env = append(os.Environ(), "OS_AUTH_URL="+keystoneURL+"/v3", "CONFORMANCE_OUT="+out)
	output, err := tempest.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "\n399 passed, 0 failed, 0 skipped") {
		failures, _ := os.ReadFile(filepath.Join(out, "failures.log"))
		skipped, _ := os.ReadFile(filepath.Join(out, "skipped.txt"))
		t.Fatalf("%v\n%s\n%s\n%s", err, output, skipped, failures)
	}
}

func TestTokens(t *testing.T) {
	c, keystone := newCloud(t), newRelay(t, keystoneURL)
	server := servertest.Start(t, servertest.Options{Conf: settings(t) + "[keystone_authtoken]\ntoken_cache_time = -1\nauth_url = " + keystone.URL})
	nodes := "GET " + server.URL + "/v1/nodes"
	owner, stranger := c.member("owner", "default", "member"), c.member("stranger", "default", "admin")
	c.system.do(`POST %s/v1/nodes {"driver": "fake-hardware", "name": "owned", "owner": %q}`, server.URL, owner.project)
	sees := func(u user) bool { return u.do("%s", nodes).Get("nodes.#").Int() == 1 }

	otherDomain := c.do(`POST %s/v3/domains {"domain": {"name": "other"}}`, keystoneURL).Get("domain.id").Str
	service, impostor := user{t: t, name: "services"}.in(project("service")), c.member("service", otherDomain, "service")
	equal(t, "who sees the node", []bool{sees(c.system), sees(owner), sees(service), sees(c.user), sees(stranger), sees(impostor)}, "[true true true false false false]")
	owner.do("PUT %s/v1/nodes/owned/maintenance {}", server.URL)
	stranger.expect(http.StatusNotFound, "PUT "+server.URL+"/v1/nodes/owned/maintenance {}")

	c.do("PUT %s/v3/domains/default/users/%s/roles/%s", keystoneURL, stranger.id, c.role("admin"))
	stranger.in(`{"domain": {"id": "default"}}`).expect(http.StatusForbidden, nodes, "scoped to a project or to the system")
	stranger.in("").expect(http.StatusForbidden, nodes, "scoped to a project or to the system")
	equal(t, "the challenge", user{t: t}.expect(http.StatusUnauthorized, nodes).header.Get("WWW-Authenticate"), `Keystone uri="`+keystoneURL+`"`)
	user{t: t, token: "made-up"}.expect(http.StatusUnauthorized, nodes)
	user{t: t, token: owner.token[:len(owner.token)-9]}.expect(http.StatusUnauthorized, nodes)

	credential := func(name, rules string) user {
		made := owner.do(`POST %s/v3/users/%s/application_credentials {"application_credential": {"name": %q, "access_rules": [%s]}}`, keystoneURL, owner.id, name, rules)
		return user{t: t, token: user{t: t}.do(`POST %s/v3/auth/tokens {"auth": {"identity": {"methods": ["application_credential"], "application_credential": %s}}}`,
			keystoneURL, made.Get("application_credential.{id,secret}")).header.Get("X-Subject-Token")}
	}
	equal(t, "an application credential sees the node", sees(credential("whole", "")), true)
	credential("narrow", `{"service": "image", "method": "GET", "path": "/v2/images"}`).expect(http.StatusUnauthorized, nodes)

	keystone.down.Store(true)
	owner.expect(http.StatusServiceUnavailable, nodes, "Keystone")
	user{t: t, token: "made-up"}.expect(http.StatusServiceUnavailable, nodes)
	keystone.down.Store(false)
	equal(t, "the owner sees the node again", sees(owner), true)

	c.register(server.URL)
	contains(t, ingot(t, []string{"OS_AUTH_URL=" + keystoneURL, "OS_USERNAME=owner", "OS_PASSWORD=" + password, "OS_PROJECT_NAME=owner"}, "node", "list"), "owned")

	owner.do("DELETE %s/v3/auth/tokens", keystoneURL)
	owner.expect(http.StatusUnauthorized, nodes)
	c.do(`PATCH %s/v3/projects/%s {"project": {"enabled": false}}`, keystoneURL, stranger.project)
	stranger.expect(http.StatusUnauthorized, nodes)
}

// ingot runs the command line, and returns what it prints whether or not it succeeds.
func ingot(t *testing.T, environment []string, arguments ...string) string {
	command := exec.CommandContext(t.Context(), lab.Assets{BinDir: os.Getenv(labtest.AssetsVariable)}.Ingot(), arguments...)
	command.Env = append([]string{"HOME=" + t.TempDir()}, environment...)
	output, _ := command.CombinedOutput()
	return string(output)
}

// TestAProjectUsesOnlyWhatIsItsOwn needs no boot.
func TestAProjectUsesOnlyWhatIsItsOwn(t *testing.T) {
	s := newSite(t, lab.BIOSHost(), "")
	s.enrol(func(spec *client.NodeSpec) { spec.AutomatedClean = new(false) })
	s.set("/owner", fmt.Sprintf("%q", s.tenant.project))
	s.ask(lifecycle.Provide)()
	s.rests(lifecycle.Provide, lifecycle.Available)
	contains(t, ingot(t, nil, "doctor", "--url", s.url, "--config-file", filepath.Join(s.dir, "ironic.conf"), "-o", "json"),
		"validates its token", "it lists images", "it is "+s.networks["rescuing"])

	neighbour := s.member("neighbour", "default", "member")
	theirs := neighbour.network("theirs", "203.0.113.", 10)
	s.tenant.expect(http.StatusBadRequest, fmt.Sprintf(`POST %s/vifs {"id": %q}`, s.node(), neighbour.port(theirs)), "that this project may use")
	s.tenant.expect(http.StatusForbidden, fmt.Sprintf(`PATCH %s [{"op": "add", "path": "/driver_info/cleaning_network", "value": %q}]`, s.node(), theirs), "node:update:networks")
	elsewhere := s.do(`POST %s/v2.0/networks {"network": {"provider:network_type": "vlan", "provider:physical_network": "physnet2", "provider:segmentation_id": 7}}`, neutronURL)
	s.system.expect(http.StatusBadRequest, fmt.Sprintf(`POST %s/vifs {"id": %q}`, s.node(), s.port(elsewhere.Get("network.id").Str)), "another physical network")

	raw, deploy := s.lab.Assets.TenantImage(s.Format), "PUT "+s.node()+`/states/provision {"target": "active"}`
	use := func(image string) { s.set("/instance_info/image_source", fmt.Sprintf("%q", image)) }
	own := s.tenant.upload(raw, "raw", "")
	use(own)
	s.tenant.expect(http.StatusBadRequest, deploy, "has no VIF")
	s.tenant.do(`POST %s/vifs {"id": %q}`, s.node(), s.tenant.port(s.networks["tenant"]))
	private := neighbour.upload(raw, "raw", "")
	use(private)
	s.tenant.expect(http.StatusBadRequest, deploy, "that this project may use")
	use(s.tenant.do(`POST %s/v2/images {"disk_format": "raw", "container_format": "bare"}`, glanceURL).Get("id").Str)
	s.tenant.expect(http.StatusBadRequest, deploy, "queued", "not active")

	use(own)
	s.set("/driver_info/deploy_kernel", fmt.Sprintf("%q", private))
	s.tenant.expect(http.StatusAccepted, deploy)
	contains(t, s.rests(lifecycle.Deploy, lifecycle.DeployFailed).LastError, private, "that this project may use")
	s.happened()

	s.set("/disable_power_off", "true")
	contains(t, s.system.do("GET %s/validate", s.node()).Get("network.reason").Str, "allow_disabling_power_off")
	s.system.expect(http.StatusBadRequest, deploy, "allow_disabling_power_off")
}

package access

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store"
)

// stored returns a node as the database has it, with its secrets in clear.
func (s *site) stored(node string) *model.Node {
	s.Helper()
	m, err := s.Services.Machines.Load(s.Context(), node)
	if err != nil {
		s.Fatal(err)
	}
	m.Node.DriverInfo = m.Target.Info
	return m.Node
}

func (s *site) alter(node string, edit func(*model.Node)) {
	s.Helper()
	err := s.Services.Store.Write(s.Context(), func(tx *store.Tx) error {
		_, err := store.Nodes.Change(tx, node, func(n *model.Node) error {
			edit(n)
			return nil
		})
		return err
	})
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) hides(user, path string, parts ...string) model.Object {
	s.Helper()
	reply := s.expect(http.StatusOK, user, "GET", path, "", parts...)
	if strings.Contains(string(reply), "canary") {
		s.Errorf("%s shows %s a secret: %s", path, user, reply)
	}
	return reply
}

func TestAStoredPasswordGoesNowhereNew(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", nil)
	for _, c := range []struct{ field, secret, info, key, value string }{
		{"driver_info", "redfish_password", `"redfish_address": "bmc.invalid"`, "redfish_address", `"other.invalid"`},
		{"driver_info", "redfish_password", `"redfish_address": "bmc.invalid"`, "redfish_address", `"bmc.invalid:8443"`},
		{"driver_info", "redfish_password", `"redfish_address": "bmc.invalid"`, "redfish_address", `"http://bmc.invalid"`},
		{"driver_info", "redfish_password", `"ipmi_address": "bmc.invalid"`, "redfish_address", `"other.invalid"`},
		{"driver_info", "redfish_password", `"redfish_address": "bmc.invalid"`, "redfish_verify_ca", `false`},
		{"driver_info", "redfish_password", `"redfish_verify_ca": "/ca.pem"`, "redfish_verify_ca", `"/other.pem"`},
		{"driver_info", "redfish_password", `"redfish_address": "bmc.invalid"`, "redfish_tls_minimum_version", `"1.1"`},
		{"driver_info", "ipmi_password", `"ipmi_address": "bmc.invalid"`, "ipmi_address", `"other.invalid"`},
		{"driver_info", "ipmi_password", `"ipmi_address": "bmc.invalid"`, "ipmi_port", `6230`},
		{"driver_info", "ipmi_password", `"ipmi_address": "bmc.invalid"`, "ipmi_protocol_version", `"1.5"`},
		{"driver_info", "ipmi_password", `"ipmi_cipher_suite": 17`, "ipmi_cipher_suite", `3`},
		{"driver_info", "ilo_password", `"ilo_address": "bmc.invalid"`, "client_port", `80`},
		{"driver_info", "ilo_password", `"ilo_address": "bmc.invalid"`, "ca_file", `"/other.pem"`},
		{"driver_info", "ilo_change_password", `"ilo_address": "bmc.invalid"`, "ilo_address", `"other.invalid"`},
		{"driver_info", "irmc_password", `"irmc_address": "bmc.invalid"`, "irmc_port", `80`},
		{"driver_info", "irmc_password", `"irmc_address": "bmc.invalid"`, "irmc_verify_ca", `"False"`},
		{"driver_info", "image_pull_secret", `"image_pull_registry": "own.invalid"`, "image_pull_registry", `"other.invalid"`},
		{"instance_info", "image_pull_secret", `"image_source": "oci://own.invalid/os:1"`, "image_source", `"oci://other.invalid/os:1"`},
	} {
		node := "/v1/nodes/" + s.create("nodes", `{"driver": "fake-hardware", "`+c.field+`": {`+c.info+`, "list": [], "`+c.secret+`": "canary"}}`)
		change := `{"op": "add", "path": "/` + c.field + `/` + c.key + `", "value": ` + c.value + `}`
		secretPath := `{"op": "add", "path": "/` + c.field + `/` + c.secret + `", "value": `
		for _, patch := range []string{
			change,
			change + "," + secretPath + `"******"}`,
			change + `, {"op": "add", "path": "/` + c.field + `/list/-", "value": 1}`,
			change + `, {"op": "add", "path": "/driver", "value": "fake-hardware"}`,
			`{"op": "add", "path": "/` + c.field + `", "value": {"` + c.key + `": ` + c.value + `, "` + c.secret + `": "******"}}`,
		} {
			s.expect(http.StatusBadRequest, "admin", "PATCH", node, "["+patch+"]", "Give "+c.secret+" again")
		}
		s.expect(http.StatusBadRequest, "admin", "PATCH", node, "["+change+`, {"op": "add", "path": "/`+c.field+`/`+c.secret+`/x", "value": 1}]`)
		for _, op := range []string{"move", "copy"} {
			s.expect(http.StatusBadRequest, "admin", "PATCH", node, `[{"op": "`+op+`", "from": "/`+c.field+`/`+c.secret+`", "path": "/extra/x"}]`)
		}
		s.expect(http.StatusOK, "admin", "PATCH", node, "["+change+","+secretPath+`"canary"}]`)
	}
}

func TestHarmlessChangesKeepThePassword(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", nil)
	node := s.create("nodes", `{"driver": "redfish", "driver_info": {"redfish_address": "https://bmc.invalid", "redfish_verify_ca": false,
		"redfish_username": "admin", "redfish_password": "canary"}}`)
	for key, value := range map[string]string{
		"redfish_address": `"https://BMC.invalid/"`, "redfish_verify_ca": `"/ca.pem"`, "redfish_tls_minimum_version": `"1.3"`,
		"redfish_username": `"root"`, "provisioning_network": `"net"`, "ipmi_address": `"other.invalid"`,
	} {
		s.expect(http.StatusOK, "admin", "PATCH", "/v1/nodes/"+node, set("/driver_info/"+key, value))
	}
	if got := s.stored(node).DriverInfo.Text("redfish_password"); got != "canary" {
		t.Errorf("the password is %q", got)
	}
}

// The requests are of the form that Metal3's operator sends.
func TestMetal3CanMoveAHostAndSeeItsDeployFail(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", nil)
	info := func(address string) string {
		return `{"redfish_address": "` + address + `", "redfish_system_id": "/redfish/v1/Systems/1", "redfish_verify_ca": false,
			"redfish_username": "admin", "redfish_password": "canary"}`
	}
	node := s.create("nodes", `{"driver": "redfish", "owner": "owner", "lessee": "lessee", "driver_info": `+info("https://bmc.invalid")+`}`)
	path := "/v1/nodes/" + node
	s.expect(http.StatusOK, "admin", "PATCH", path, set("/driver_info", info("https://new.invalid")), "https://new.invalid")
	s.expect(http.StatusOK, "admin", "PATCH", path, set("/driver_info/deploy_kernel", `"http://ann:canary@images.invalid/kernel"`))

	const image = "https://ann:canary@images.invalid/os.raw?signature=canary"
	s.expect(http.StatusOK, "admin", "PATCH", path, set("/instance_info/image_source", `"`+image+`"`))
	s.hides("admin", path)
	s.alter(node, func(n *model.Node) { n.State = lifecycle.DeployFailed })
	if got := s.expect(http.StatusOK, "admin", "GET", path, "").Object("instance_info").Text("image_source"); got != image {
		t.Errorf("the operator would deploy again for ever, since it reads the image %s", got)
	}
	for _, user := range []string{"reader", "reader@owner", "admin@lessee"} {
		s.hides(user, path)
		s.hides(user, "/v1/nodes?fields=instance_info")
	}
}

func TestLoginsInURLsAreMaskedAndKept(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", nil)
	const url, shown = `"https://ann:canary@host.invalid/x"`, `"https://******@host.invalid/x"`
	node := s.create("nodes", `{"driver": "fake-hardware"}`)
	path, info := "/v1/nodes/"+node, model.Object(`{"deploy_kernel":`+url+`,"list":[`+url+`]}`)
	// This is how every release has stored them.
	s.alter(node, func(n *model.Node) { n.DriverInfo, n.InstanceInfo, n.Extra, n.Properties = info, info, info, info })
	for _, list := range []string{"/v1/nodes/detail", "/ingot/v1/nodes?fields=driver_info,instance_info,extra"} {
		s.hides("reader", list, shown)
	}
	read := s.hides("reader", path)
	for _, field := range []string{"driver_info", "instance_info", "extra", "properties"} {
		s.expect(http.StatusOK, "admin", "PATCH", path, set("/"+field, read.Text(field)))
		s.expect(http.StatusBadRequest, "admin", "PATCH", path, set("/"+field+"/deploy_kernel", `"https://******@other.invalid/x"`), "Give it in full")
	}
	if n := s.stored(node); n.DriverInfo != info || n.InstanceInfo != info || n.Extra != info || n.Properties != info {
		t.Errorf("a login was lost: %+v", n)
	}

	for collection, body := range map[string]string{
		"ports":            `{"node_uuid": "` + node + `", "address": "MAC", "extra": {"a": ` + url + `}}`,
		"runbooks":         `{"name": "NAME", "steps": [{"interface": "bios", "step": "factory_reset", "order": 1, "args": {"url": ` + url + `}}]}`,
		"inspection_rules": `{"actions": [{"op": "set-attribute", "args": ["/driver_info/deploy_kernel", ` + url + `]}]}`,
	} {
		s.hides("reader", "/v1/"+collection+"/"+s.create(collection, body), shown)
	}
}

func TestAMisspeltPasswordIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", nil)
	node := "/v1/nodes/" + s.create("nodes", `{"driver": "redfish"}`)
	for _, reply := range []model.Object{
		s.expect(http.StatusBadRequest, "admin", "POST", "/v1/nodes", `{"driver": "redfish", "driver_info": {"redfish_pasword": "canary"}}`),
		s.expect(http.StatusBadRequest, "admin", "PATCH", node, set("/driver_info/redfish_pass", `"canary"`)),
	} {
		if text := string(reply); strings.Contains(text, "canary") || !strings.Contains(text, "Did you mean") || !strings.Contains(text, "redfish_password") {
			t.Errorf("got %s", text)
		}
	}
}

func TestALesseeReadsNoErrorInTheMaintenanceReason(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", nil)
	node := s.create("nodes", `{"driver": "fake-hardware", "owner": "owner", "lessee": "lessee"}`)
	path := "/v1/nodes/" + node
	for _, fault := range []model.Fault{model.PowerFailure, ""} {
		s.expect(http.StatusAccepted, "admin", "PUT", path+"/maintenance", `{"reason": "bad DIMM"}`)
		s.hides("reader@lessee", path, "bad DIMM")
		s.hides("reader@lessee", "/v1/nodes?fields=maintenance_reason", "bad DIMM")
		s.alter(node, func(n *model.Node) {
			n.LastError = "canary error"
			n.EnterMaintenance(fault, n.LastError)
		})
		for _, view := range []string{
			path, path + "/states", "/ingot" + path + "/actions", "/v1/nodes/detail", "/v1/nodes?fields=maintenance_reason",
			"/ingot/v1/nodes?fields=maintenance_reason,last_error",
		} {
			s.hides("admin@lessee", view)
		}
		s.hides("admin@lessee", "/ingot/v1/nodes?q=canary", `"total":0`)
		for _, view := range []string{path + "/history", "/ingot" + path + "/why", "/v1/nodes?sort_key=maintenance_reason"} {
			s.expect(http.StatusForbidden, "admin@lessee", "GET", view, "")
		}
		s.expect(http.StatusOK, "reader@owner", "GET", path+"?fields=maintenance_reason", "", "canary error")
	}
}
